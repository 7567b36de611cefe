"""Exports games as PGN or CSV, a page at a time so that any number of games fits in memory."""

import csv
import io
import re
from array import array
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from django.db.models import BooleanField, Case, ExpressionWrapper, Q, TextField, Value, When
from django.db.models.functions import Concat

from matches.models import Match, Stage
from matches.models.match import IN_FIT, WHITE_SCORE, MatchQuerySet, pgn_site
from matches.selectors import standings
from matches.services.ledger import lists
from registry import games
from registry.conditions import Given
from registry.errors import InvalidError
from registry.formats import move_comments, pgn
from registry.games.outcomes import PGN_RESULT
from registry.inputs.text import cell
from registry.models import Pool

FORMATS = ("pgn", "csv")
PAGE = 1000
"""The number of games that one query reads. `PAGE_WITH_LOGS` applies if it reads their logs too."""
PAGE_WITH_LOGS = 100
MARK = "NotInFit"
"""The name of the PGN tag that says why the fitted ratings leave a game out."""
EXCLUDED = "excluded"
"""How that tag's value begins for a game that a user has excluded."""
_WHY_NOT_IN_FIT = Case(
    When(
        exclusion__gt="", then=Concat(Value(f"{EXCLUDED}: "), "exclusion", output_field=TextField())
    ),
    When(IN_FIT, then=Value("")),
    When(status__in=(*Match.UNFINISHED, *Match.TAKEN_OUT), then=Value("no result")),
    When(altered=True, then=Value("experiment")),
    When(kind=Match.Kind.UNRATED, then=Value("unrated")),
    When(
        Q(status=Match.Status.REPORTED) | Q(stage__status=Stage.Status.OPEN),
        then=Value("not finalized"),
    ),
    When(repeat=True, then=Value("repeat")),
    When(evidence=False, then=Value("between merged players")),
    default=Value("passed test"),
    output_field=TextField(),
)
"""An SQL expression for why a match is not in the fit. It gives "" for a match that is."""
_TAG_LINES = re.compile(
    r"""
    (?: ^ \[ \w+ [ ] " .* "\] [ \r]* \n )+      # [White "a"], on lines of their own
    """,
    re.VERBOSE | re.MULTILINE,
)
_CSV_COLUMNS: dict[str, Any] = {
    **{name: name for name in ("id", "batch_id", "ordinal", "white_id", "black_id")},
    "white_name": "white__name",
    "black_name": "black__name",
    "pool": "pool__name",
    "rated": ExpressionWrapper(Q(kind=Match.Kind.RATED), BooleanField()),
    **{name: name for name in ("status", "result", "termination", "reason", "repeat", "exclusion")},
    **{name: name for name in ("white_rating_before", "black_rating_before", "white_delta")},
    **{name: name for name in ("opening", "worker", "started_at", "reported_at")},
    "not_in_fit": _WHY_NOT_IN_FIT,
}
_PGN_COLUMNS = (
    "id",
    "result",
    "pool__game",
    "white__name",
    "black__name",
    "batch_id",
    "run_id",
    "ordinal",
    "reported_at",
)


def fitted(matches: MatchQuerySet, conditions: Given) -> MatchQuerySet:
    """Return the `matches` that count in their pool's leaderboard at these `conditions`.

    Raise NotFoundError if, in any of their pools, the conditions match no rating list or several.
    """
    in_list = Q(pk__in=[])
    for pool in Pool.objects.filter(pk__in=matches.values("pool")):
        sizes = {found.key: found.games for found in standings.rating_lists(pool)}
        in_list |= Q(pool=pool, rating_list__in=lists.choose(pool, sizes, conditions).shown.keys)
    return matches.filter(in_list, IN_FIT)


def export(
    matches: MatchQuerySet,
    format: str,
    *,
    include_excluded: bool = False,
    by_id: bool = False,
    comments: Collection[str] = (),
) -> Iterator[str]:
    """Return the `matches` as pieces of text in `format`, which is "pgn" or "csv".

    PGN has only the games with a valid result, whereas CSV also has those without. Both say why a
    game is not in the fit, if it is not. Excluded games are left out unless `include_excluded`.

    `by_id` replaces the players' names in PGN with the engines' IDs, because a rating tool tells
    players apart only by those tags. `comments` names what to add to each move in PGN, from
    `move_comments.CHOICES`. Asking for comments in CSV raises InvalidError.
    """
    if not include_excluded:
        matches = matches.filter(exclusion="")
    if format == "pgn":
        return _as_pgn(matches.filter(result__in=WHITE_SCORE), comments, by_id=by_id)
    if comments:
        raise InvalidError("Only PGN has comments on its moves.", fields=["comments", "format"])
    return _as_csv(matches)


def _as_pgn(matches: MatchQuerySet, comments: Collection[str], *, by_id: bool) -> Iterator[str]:
    needs_log = move_comments.PV in comments
    record = ("record__given_pgn", "record__sheet", "record__log" if needs_log else Value(""))
    columns = (*record, _WHY_NOT_IN_FIT, "white", "black", *_PGN_COLUMNS)
    merged: dict[str, str] = {}
    if by_id:
        for pool in Pool.objects.filter(engines__merged_into__gt="").distinct():
            merged |= pool.merged_players()
    for page in _pages(matches, columns, PAGE_WITH_LOGS if needs_log else PAGE):
        yield "".join(
            _tagged_pgn(
                move_comments.pgn_of(given, sheet, log, comments), *rest, by_id=by_id, merged=merged
            )
            for given, sheet, log, *rest in page
        )


def _as_csv(matches: MatchQuerySet) -> Iterator[str]:
    yield ",".join(_CSV_COLUMNS) + "\r\n"
    for page in _pages(matches, tuple(_CSV_COLUMNS.values()), PAGE):
        text = io.StringIO()
        csv.writer(text).writerows(map(cell, row) for row in page)
        yield text.getvalue()


def take_mark(game: pgn.Game) -> str:
    """Remove an export's `MARK` tag from `game`, and return its value, or "" if it has none."""
    if MARK in game.tags:
        game.header = [line for line in game.header if not line.startswith(f"[{MARK} ")]
    return game.tags.pop(MARK, "")


def _tagged_pgn(
    record: str,
    why: str,
    white: str,
    black: str,
    id: int,
    *rest: Any,
    by_id: bool,
    merged: dict[str, str],
) -> str:
    """Return one game's PGN for the export, with a `MARK` tag if there is a reason `why`.

    With `by_id`, the players are named by the IDs `white` and `black`, or by the IDs that `merged`
    maps those to. `rest` holds the values of `_PGN_COLUMNS` after the ID.
    """
    text = _pgn(record, id, *rest)
    if by_id:
        white, black = merged.get(white, white), merged.get(black, black)
        # The Matchid tag lets an import recognize the game although its names have changed.
        for name, value in {"White": white, "Black": black, "Matchid": str(id)}.items():
            text = _with_tag(text, name, value)
    return _with_tag(text, MARK, " ".join(why.split())[:200]) if why else text


def _with_tag(text: str, name: str, value: str) -> str:
    """Return the PGN `text` with the tag `name` set to `value`. A new tag goes after the others."""
    line = pgn.write_tags({name: value})
    if existing := re.search(rf'\[{name} ".*?"\]', text):
        return text[: existing.start()] + line.rstrip() + text[existing.end() :]
    tags = _TAG_LINES.search(text)
    end = tags.end() if tags else 0
    return text[:end] + line + text[end:]


def _pages(
    matches: MatchQuerySet, columns: tuple[Any, ...], size: int
) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the `columns` of the `matches` in lists of up to `size` rows, ordered by ID.

    Each page is a separate query, so that a slow download keeps no transaction open. The IDs are
    read first, so matches that are added meanwhile are left out.
    """
    ids = iter(array("q", matches.order_by("id").values_list("pk", flat=True).iterator()))
    while page := list(islice(ids, size)):
        yield list(Match.objects.filter(pk__in=page).order_by("id").values_list(*columns))


def _pgn(record: str, id: int, result: str, game: str, *known: Any) -> str:
    """Return a stored `record` as PGN.

    Unless the record names both players and ends with `result`, add tags from the database. The
    arguments after `record` are the rest of one row of `_PGN_COLUMNS`.
    """
    text, score = record.strip(), PGN_RESULT[result]
    if (
        text.endswith(score)
        and all(f'[{t} "' in text for t in ("White", "Black"))
        and f'[Result "{score}"]' in text
    ):
        return text + "\n\n"
    white, black, batch, run, ordinal, at = known
    tags = {
        "Event": "?",
        "Site": pgn_site(batch, run),
        "Date": f"{at:%Y.%m.%d}" if at else "????.??.??",
        "Round": str(ordinal),
        "White": white,
        "Black": black,
        "Result": score,
        "Matchid": str(id),
    }
    return games.spec(game).export(text, tags)
