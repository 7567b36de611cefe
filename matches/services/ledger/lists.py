"""Rating lists: a pool has one for each set of conditions that decide how games come out.

A match stores its list as a key, the JSON of those conditions. A game whose conditions nobody
stated has the empty key, and counts in whichever list is the pool's own. A game of which only the
board is known has just that in its key, and counts under the pool's conditions on that board.
"""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.db.models import F, Sum

from matches.models import Import, Ledger, Match, ResultTally
from registry.conditions import (
    CONDITIONS,
    SEARCH_LIMITS,
    Conditions,
    Given,
    as_flags,
    merge,
    search_limit,
)
from registry.errors import NotFoundError
from registry.formats import pgn, pgn_records, time_tags
from registry.formats.pgn_records import STANDARD_BOARD
from registry.inputs.text import count
from registry.models import Pool
from registry.programs import commandline
from registry.services import books

UNSTATED = ""
_BOARD_ONLY = '{"board":'
_ADJUDICATION = {
    "draw_score": ("draw_moves", "draw_after"),
    "resign_score": ("resign_moves", "resign_twosided"),
}
DECIDING = (
    *SEARCH_LIMITS,
    "max_actions",
    "chess960",
    "variant",
    "syzygy_pieces",
    *(name for rule, details in _ADJUDICATION.items() for name in (rule, *details)),
)
"""With `board`, which a 5D game takes from its opening."""
MOST_NAMED = 10


@dataclass(frozen=True)
class RatingList:
    key: str
    games: int
    own: bool
    """It has the pool's conditions."""
    board_key: str | None = None
    """The key of games that state only this list's board, if they count in it."""

    def __str__(self) -> str:
        return flags_of(self.key)

    @property
    def conditions(self) -> dict[str, Any]:
        return dict(json.loads(self.key))

    @property
    def keys(self) -> tuple[str, ...]:
        """The stored keys of its games."""
        keys = (self.key, UNSTATED) if self.own else (self.key,)
        return (*keys, self.board_key) if self.board_key else keys

    def describe(self) -> str:
        return f"{self} ({count(self.games, 'game')})"


@dataclass(frozen=True)
class Choice:
    shown: RatingList
    others: list[RatingList]
    """Those with games, the largest first."""


def key_of(match: Match, record: str = "") -> str:
    """Return the key for a match that gets its result now, with this record."""
    if (stored := match.conditions) is None:
        return key_with_record(match, record)
    board = match.pool.spec.variant_in(match.opening)
    return _key(match.pool, Conditions.from_stored(stored), board, stored)


def key_with_record(match: Match, record: str) -> str:
    """Return the key for a match that is reported with this record, or gets it later.

    The record matters only if nobody stated the match's conditions, in a pool whose imported games
    are filed by board. A match with neither a record nor an opening is then taken to be on the
    board of most of those games.
    """
    if is_stated(match.rating_list):
        return match.rating_list
    pool = match.pool
    if pgn.FIVE_D not in pool.spec.variants or not Import.objects.filter(pool=pool).exists():
        return UNSTATED
    if not (commonest := commonest_board_key(pool)):
        return UNSTATED
    if board := pgn_records.stated_board(pgn_records.only_game(record)):
        return _as_key({"board": board})
    return UNSTATED if match.opening else commonest


def commonest_board_key(pool: Pool) -> str:
    """Of the keys that state only a board, return the one with the most fitted games, if any."""
    sizes = (
        ResultTally.objects.filter(ledger=Ledger.FIT, white__pool=pool)
        .filter(rating_list__startswith=_BOARD_ONLY)
        .values("rating_list")
        .annotate(games=Sum(F("white_wins") + F("draws") + F("black_wins")))
    )
    keys = sizes.order_by("-games", "rating_list").values_list("rating_list", flat=True)
    return keys.first() or UNSTATED


def key_for(pool: Pool, conditions: Conditions) -> str:
    """The list of games under these conditions. Of a book's boards, the first one counts."""
    return _key(pool, conditions, _first_board(pool, conditions), pool.conditions)


def own_key(pool: Pool) -> str:
    return key_for(pool, Conditions.resolve(pool.conditions, {}))


def of_pool(pool: Pool, sizes: Mapping[str, int]) -> list[RatingList]:
    """The pool's own list, then the others from the largest. `sizes` has the games by key."""
    own = own_key(pool)
    games = Counter({own: 0})
    for key, size in sizes.items():
        games[counted_in(key, own)] += size
    ordered = sorted(games, key=lambda key: (key != own, -games[key], key))
    return [with_key(key, own, games[key]) for key in ordered]


def with_key(key: str, own: str, games: int = 0) -> RatingList:
    """Return the list with this key, in a pool whose own list has the key `own`."""
    board_key = imported_key(own, None, json.loads(key).get("board", STANDARD_BOARD))
    return RatingList(
        key, games, key == own, board_key if counted_in(board_key, own) == key else None
    )


def is_stated(key: str) -> bool:
    """Return whether a stored key is a list's own, and not one that follows the pool."""
    return key != UNSTATED and not key.startswith(_BOARD_ONLY)


def counted_in(key: str, own: str) -> str:
    """Return the key of the list that a game with this stored key counts in."""
    if is_stated(key):
        return key
    return _changed(own, {}, json.loads(key)["board"]) if key else own


@lru_cache(maxsize=1024)
def imported_key(own: str, limit: time_tags.Limit | None, board: str | None) -> str:
    """Return the key for an imported game's limit and board. The rest is taken from `own`."""
    if limit:
        return _changed(own, dict([limit]), board)
    return _as_key({"board": board}) if board else UNSTATED


def _changed(key: str, limit: Given, board: str | None) -> str:
    """Return this key with another search limit or board, where one is given."""
    values = json.loads(key)
    if limit:
        values = {**limit} | {n: value for n, value in values.items() if n not in SEARCH_LIMITS}
    if board == STANDARD_BOARD:
        values.pop("board", None)
    elif board:
        values["board"] = board
    return _as_key(values)


def _as_key(conditions: Given) -> str:
    return json.dumps(conditions, separators=(",", ":"))


def choose(pool: Pool, sizes: Mapping[str, int], given: Given | None = None) -> Choice:
    """The list with these conditions; without any, the pool's own or else the largest."""
    known = of_pool(pool, sizes)
    if given:
        shown = _select(pool, known, given)
    else:
        shown = next((found for found in known if found.games), known[0])
    return Choice(shown, [found for found in known if found.games and found != shown])


def flags_of(key: str) -> str:
    """The flags that select a list."""
    return as_flags(json.loads(key)) or "the controller's own settings"


def name_some(found: list[RatingList]) -> str:
    more = f"; and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    return "; ".join(one.describe() for one in found[:MOST_NAMED]) + more


def _select(pool: Pool, known: list[RatingList], given: Given) -> RatingList:
    """A list's own name comes first, then where a run with these flags would go, and last the
    only list that has these conditions among others."""
    # An imported list may have a clock that no run could have, such as 40/7200:3600.
    is_listed = "tc" in given and any(one.conditions.get("tc") == given["tc"] for one in known)
    clock = {"tc": given["tc"]} if is_listed and len(search_limit(given)) == 1 else {}
    named = merge({}, {n: value for n, value in given.items() if n not in ("board", *clock)})
    asked = {**given, **named}
    usual = Conditions.resolve(pool.conditions, {})
    as_in_a_run = Conditions.from_stored(merge(usual.stored(), named))
    board = given.get("board") or _first_board(pool, usual)
    run_key = _changed(_key(pool, as_in_a_run, board, pool.conditions), clock, None)

    defaults = {name: getattr(Conditions, name) for name in DECIDING} | {"board": STANDARD_BOARD}
    for fitting in (
        [one for one in known if one.conditions == asked],
        [one for one in known if one.key == run_key],
        [one for one in known if asked.items() <= (defaults | one.conditions).items()],
    ):
        if len(fitting) == 1:
            return fitting[0]
    problem = "several rating lists" if fitting else "no rating list"
    raise NotFoundError(
        f"Pool {pool} has {problem} with {as_flags(asked)}. It has: {name_some(fitting or known)}."
    )


def unknown_in(stored: Given) -> dict[str, Any]:
    """The conditions that a newer release stored."""
    return {name: value for name, value in stored.items() if name not in CONDITIONS}


def _key(pool: Pool, conditions: Conditions, board: str, stored: Given) -> str:
    """Defaults are left out, and so is whatever is known to have no effect."""
    values = {name: getattr(conditions, name) for name in DECIDING}
    for rule, details in _ADJUDICATION.items():
        if values[rule] is None:
            values = {name: value for name, value in values.items() if name not in details}
    if pool.spec.has_controller:
        seen = commandline.placeholders(pool.controller)
        values = {name: value for name, value in values.items() if name in seen}
    deciding = {name: value for name, value in values.items() if value != getattr(Conditions, name)}
    if board not in ("", STANDARD_BOARD):
        deciding["board"] = board
    return _as_key(deciding | unknown_in(stored))


def _first_board(pool: Pool, conditions: Conditions) -> str:
    book = books.for_conditions(conditions, pool.game) if conditions.book else None
    return pool.spec.variant_in(books.openings_at(book, [0])[0]) if book else ""
