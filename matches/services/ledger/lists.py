"""Rating lists: a pool has one for each set of conditions that decide how games come out.

A match stores its list as a key, the JSON of those conditions. A game whose conditions nobody
stated has the empty key, and counts in whichever list is the pool's own.
"""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matches.models import Match
from registry import commandline
from registry.conditions import CONDITIONS, SEARCH_LIMITS, Conditions, Given, as_flags, merge
from registry.errors import NotFoundError
from registry.formats.pgn_records import STANDARD_BOARD
from registry.models import Pool
from registry.services import books
from registry.text import count

UNSTATED = ""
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

    def __str__(self) -> str:
        return flags_of(self.key)

    @property
    def conditions(self) -> dict[str, Any]:
        return dict(json.loads(self.key))

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.key, UNSTATED) if self.own else (self.key,)

    def describe(self) -> str:
        return f"{self} ({count(self.games, 'game')})"


@dataclass(frozen=True)
class Choice:
    shown: RatingList
    others: list[RatingList]
    """Those with games, the largest first."""


def key_of(match: Match) -> str:
    """The list of a match that gets its result now."""
    if match.batch.conditions is None:
        return UNSTATED
    board = match.pool.spec.variant_in(match.opening)
    stored = match.batch.conditions
    return _key(match.pool, Conditions.from_stored(stored), board, stored)


def key_for(pool: Pool, conditions: Conditions) -> str:
    """The list of games under these conditions. Of a book's boards, the first one counts."""
    return _key(pool, conditions, _first_board(pool, conditions), pool.conditions)


def own_key(pool: Pool) -> str:
    return key_for(pool, Conditions.resolve(pool.conditions, {}))


def of_pool(pool: Pool, sizes: Mapping[str, int]) -> list[RatingList]:
    """The pool's own list, then the others from the largest. `sizes` has the games by key."""
    own, games = own_key(pool), Counter(sizes)
    found = [RatingList(own, games.pop(own, 0) + games.pop(UNSTATED, 0), own=True)]
    others = sorted(games.items(), key=lambda item: (-item[1], item[0]))
    return found + [RatingList(key, size, own=False) for key, size in others]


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
    named = merge({}, {name: value for name, value in given.items() if name != "board"})
    asked = {**given, **named}
    usual = Conditions.resolve(pool.conditions, {})
    as_in_a_run = Conditions.from_stored(merge(usual.stored(), named))
    board = given.get("board") or _first_board(pool, usual)
    run_key = _key(pool, as_in_a_run, board, pool.conditions)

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
    return json.dumps(deciding | unknown_in(stored), separators=(",", ":"))


def _first_board(pool: Pool, conditions: Conditions) -> str:
    book = books.for_conditions(conditions, pool.game) if conditions.book else None
    return pool.spec.variant_in(books.openings_at(book, [0])[0]) if book else ""
