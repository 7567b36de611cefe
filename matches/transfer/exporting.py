"""Games as PGN or CSV, streamed."""

import csv
import io
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import Any

from matches.models import Match
from matches.models.match import WHITE_SCORE, MatchQuerySet
from registry import games
from registry.outcomes import PGN_RESULT
from registry.text import cell

FORMATS = ("pgn", "csv")
PAGE = 1000
_CSV_COLUMNS = {
    **{name: name for name in ("id", "batch_id", "ordinal", "white_id", "black_id")},
    "white_name": "white__name",
    "black_name": "black__name",
    "pool": "pool__name",
    "rated": "batch__rated",
    **{name: name for name in ("status", "result", "termination", "reason", "repeat", "exclusion")},
    **{name: name for name in ("white_rating_before", "black_rating_before", "white_delta")},
    **{name: name for name in ("opening", "worker", "started_at", "reported_at")},
}
_PGN_COLUMNS = (
    "id",
    "result",
    "record__pgn",
    "pool__game",
    "white__name",
    "black__name",
    "batch_id",
    "ordinal",
    "reported_at",
)


def export(matches: MatchQuerySet, format: str) -> Iterator[str]:
    """PGN holds the games that have a valid result; CSV has a row for every match."""
    if format == "pgn":
        for page in _pages(matches, _PGN_COLUMNS):
            yield "".join(_pgn(*row) for row in page if row[1] in WHITE_SCORE)
        return
    yield ",".join(_CSV_COLUMNS) + "\r\n"
    for page in _pages(matches, tuple(_CSV_COLUMNS.values())):
        text = io.StringIO()
        csv.writer(text).writerows(map(cell, row) for row in page)
        yield text.getvalue()


def _pages(matches: MatchQuerySet, columns: tuple[str, ...]) -> Iterator[list[tuple[Any, ...]]]:
    """A query for each page, so that a slow reader keeps no transaction open."""
    ids = iter(array("q", matches.order_by("id").values_list("pk", flat=True).iterator()))
    while page := list(islice(ids, PAGE)):
        yield list(Match.objects.filter(pk__in=page).order_by("id").values_list(*columns))


def _pgn(id: int, result: str, record: str | None, game: str, *known: Any) -> str:
    """The stored record, completed where a reader would not find the players or the result."""
    text, score = (record or "").strip(), PGN_RESULT[result]
    if (
        text.endswith(score)
        and all(f'[{t} "' in text for t in ("White", "Black"))
        and f'[Result "{score}"]' in text
    ):
        return text + "\n\n"
    white, black, batch, ordinal, at = known
    tags = {
        "Event": "?",
        "Site": f"Local/Batch {batch}",
        "Date": f"{at:%Y.%m.%d}" if at else "????.??.??",
        "Round": str(ordinal),
        "White": white,
        "Black": black,
        "Result": score,
        "Matchid": str(id),
    }
    return games.spec(game).export(text, tags)
