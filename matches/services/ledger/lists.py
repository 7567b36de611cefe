"""Rating lists: a pool has one for each set of deciding conditions, such as the search limit.

A match stores its list as a key, which is the JSON of those conditions. A game whose conditions
nobody stated has the empty key, and counts in the pool's own list: the one with the pool's current
conditions. If only a game's board is known, its key holds just the board, and the game counts under
the pool's conditions on that board.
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
"""The key of a game whose conditions nobody stated."""
_BOARD_ONLY = '{"board":'
"""How a key begins if it states only a board."""
_ADJUDICATION = {
    "draw_score": ("draw_moves", "draw_after"),
    "resign_score": ("resign_moves", "resign_twosided"),
}
"""For each adjudication rule, the conditions that matter only while the rule is on."""
DECIDING = (
    *SEARCH_LIMITS,
    "max_actions",
    "chess960",
    "variant",
    "syzygy_pieces",
    *(name for rule, details in _ADJUDICATION.items() for name in (rule, *details)),
)
"""The conditions that decide a game's list. So does `board`, which a 5D game gets from its
opening."""
MOST_NAMED = 10
"""The most lists that a message names."""


@dataclass(frozen=True)
class RatingList:
    """One of a pool's rating lists, with its key and its number of games."""

    key: str
    games: int
    own: bool
    """Whether this is the pool's own list, which has the pool's current conditions."""
    board_key: str | None = None
    """The key of the games that state only this list's board, if they count in this list."""

    def __str__(self) -> str:
        return flags_of(self.key)

    @property
    def conditions(self) -> dict[str, Any]:
        return dict(json.loads(self.key))

    @property
    def keys(self) -> tuple[str, ...]:
        """All values of `Match.rating_list` whose games count in this list."""
        keys = (self.key, UNSTATED) if self.own else (self.key,)
        return (*keys, self.board_key) if self.board_key else keys

    def describe(self) -> str:
        """Return the flags that select the list, followed by its number of games."""
        return f"{self} ({count(self.games, 'game')})"


@dataclass(frozen=True)
class Choice:
    """The rating list to show, and the other lists that a user could choose."""

    shown: RatingList
    others: list[RatingList]
    """The other lists that have games: the pool's own first, and then the largest."""


def key_of(match: Match, record: str = "") -> str:
    """Return the list key to store on `match`, which is getting its result with this `record`."""
    if (stored := match.conditions) is None:
        return key_with_record(match, record)
    board = match.pool.spec.variant_in(match.opening)
    return _key(match.pool, Conditions.from_stored(stored), board, stored)


def key_with_record(match: Match, record: str) -> str:
    """Return the list key for `match`, given the `record` that comes with or after its result.

    A key that states conditions is kept. Otherwise the record matters only in a 5D pool whose
    imported games are listed by board: the key is then the record's board. A match with neither a
    stated board nor an opening is taken to be on the board of most of those games.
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
    """Return the board-only key with the most games in the pool's fit, or `UNSTATED` if none."""
    sizes = (
        ResultTally.objects.filter(ledger=Ledger.FIT, white__pool=pool)
        .filter(rating_list__startswith=_BOARD_ONLY)
        .values("rating_list")
        .annotate(games=Sum(F("white_wins") + F("draws") + F("black_wins")))
    )
    keys = sizes.order_by("-games", "rating_list").values_list("rating_list", flat=True)
    return keys.first() or UNSTATED


def key_for(pool: Pool, conditions: Conditions) -> str:
    """Return the key of the list that games under `conditions` count in.

    If the book has several boards, that of its first opening is used.
    """
    return _key(pool, conditions, _first_board(pool, conditions), pool.conditions)


def own_key(pool: Pool) -> str:
    """Return the key of the pool's own list, which has the pool's current conditions."""
    return key_for(pool, Conditions.resolve(pool.conditions, {}))


def of_pool(pool: Pool, sizes: Mapping[str, int]) -> list[RatingList]:
    """Return the pool's own list, and then its other lists from the largest to the smallest.

    `sizes` maps each stored key to its number of games.
    """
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
    """Return whether a stored key states its conditions, and so is not empty or board-only."""
    return key != UNSTATED and not key.startswith(_BOARD_ONLY)


def counted_in(key: str, own: str) -> str:
    """Return the key of the list in which a game with the stored `key` counts.

    `own` is the key of the pool's own list.
    """
    if is_stated(key):
        return key
    return _changed(own, {}, json.loads(key)["board"]) if key else own


@lru_cache(maxsize=1024)
def imported_key(own: str, limit: time_tags.Limit | None, board: str | None) -> str:
    """Return the key to store for an imported game with this search `limit` and `board`.

    With a limit, the other conditions come from `own`, the key of the pool's own list. Without one,
    the key is board-only or empty.
    """
    if limit:
        return _changed(own, dict([limit]), board)
    return _as_key({"board": board}) if board else UNSTATED


def _changed(key: str, limit: Given, board: str | None) -> str:
    """Return `key` with its search limit and its board replaced, where new ones are given."""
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
    """Choose the pool's list that has the `given` conditions. `sizes` has the games by key.

    Without conditions, choose the pool's own list if it has games, and otherwise the largest. Raise
    NotFoundError if `given` matches no list, or several.
    """
    known = of_pool(pool, sizes)
    if given:
        shown = _select(pool, known, given)
    else:
        shown = next((found for found in known if found.games), known[0])
    return Choice(shown, [found for found in known if found.games and found != shown])


def flags_of(key: str) -> str:
    """Return the command-line flags that select the list with this key, for use as its name."""
    return as_flags(json.loads(key)) or "the controller's own settings"


def name_some(found: list[RatingList]) -> str:
    """Describe up to `MOST_NAMED` of the lists in one line, and say how many more there are."""
    more = f"; and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    return "; ".join(listed.describe() for listed in found[:MOST_NAMED]) + more


def _select(pool: Pool, known: list[RatingList], given: Given) -> RatingList:
    """Return the one list among `known` that the `given` conditions select.

    The first choice is the list with exactly these conditions. The second is the list that a run
    with these flags would play into. The last is the only list whose conditions include them. Raise
    NotFoundError if none of these gives exactly one list.
    """
    # An imported list may have a clock that no run could have, such as 40/7200:3600.
    is_listed = "tc" in given and any(each.conditions.get("tc") == given["tc"] for each in known)
    clock = {"tc": given["tc"]} if is_listed and len(search_limit(given)) == 1 else {}
    named = merge({}, {n: value for n, value in given.items() if n not in ("board", *clock)})
    asked = {**given, **named}
    usual = Conditions.resolve(pool.conditions, {})
    as_in_a_run = Conditions.from_stored(merge(usual.stored(), named))
    board = given.get("board") or _first_board(pool, usual)
    run_key = _changed(_key(pool, as_in_a_run, board, pool.conditions), clock, None)

    defaults = {name: getattr(Conditions, name) for name in DECIDING} | {"board": STANDARD_BOARD}
    for fitting in (
        [each for each in known if each.conditions == asked],
        [each for each in known if each.key == run_key],
        [each for each in known if asked.items() <= (defaults | each.conditions).items()],
    ):
        if len(fitting) == 1:
            return fitting[0]
    problem = "several rating lists" if fitting else "no rating list"
    raise NotFoundError(
        f"Pool {pool} has {problem} with {as_flags(asked)}. It has: {name_some(fitting or known)}."
    )


def unknown_in(stored: Given) -> dict[str, Any]:
    """Return the `stored` conditions that this release does not know, from a newer release."""
    return {name: value for name, value in stored.items() if name not in CONDITIONS}


def _key(pool: Pool, conditions: Conditions, board: str, stored: Given) -> str:
    """Return the list key for `conditions` on `board`, with any unknown conditions of `stored`.

    Default values are left out, and so are conditions that are known to have no effect.
    """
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
