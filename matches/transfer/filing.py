"""Decides which rating list each imported game goes to, and reports where the games went.

A pool has one rating list for each set of conditions, such as a time control. A match stores its
list as a key. The key `lists.UNSTATED` stands for the pool's own list.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from matches.models import Match, bulk
from matches.services.ledger import lists, repeats, tallies
from registry.errors import Notice, Remedy
from registry.formats import pgn, pgn_records, time_tags
from registry.inputs.text import count
from registry.models import Pool


class Filing:
    """Assigns the games of one import to rating lists, and counts them to tell the user.

    A game normally goes to the list of the time control and board that its tags state. With
    `one_list`, every game goes to the pool's own list.
    """

    def __init__(self, pool: Pool, *, one_list: bool) -> None:
        self._pool, self.one_list = pool, one_list
        self._own = lists.own_key(pool)
        self._has_controller = pool.spec.has_controller
        self._sizes: Counter[str] = Counter()
        self.moved = 0
        """The number of games of earlier imports that `refile` has moved to another list."""

    def stated_key(self, game: pgn.Game | None) -> str:
        """Return the list key for the time control and the board that the tags of `game` state.

        Return `lists.UNSTATED` if they state neither, or if `game` is None.
        """
        if game is None:
            return lists.UNSTATED
        board = None if self._has_controller else pgn_records.stated_board(game)
        return lists.imported_key(self._own, time_tags.stated_limit(game.tags), board)

    def file(self, stated: str) -> str:
        """Count a game whose tags give the key `stated`, and return the key to store it with."""
        key = lists.UNSTATED if self.one_list else stated
        self._sizes[key] += 1
        return key

    def refile(self, stated: Mapping[int, str]) -> None:
        """Move games that an earlier import stored, if this import would file them differently.

        With `one_list` they move into the pool's own list, and without it to the lists of their
        tags. `stated` maps each game's `Match.origin` to the key that its tags give. The caller
        holds the pool's lock.
        """
        misfiled = [
            pk
            for some in bulk.parts(stated)
            for pk, pool, key in Match.objects.filter(origin__in=some).values_list(
                "pk", "pool", "rating_list"
            )
            if pool == self._pool.pk and (key != lists.UNSTATED) == self.one_list
        ]
        for some in bulk.parts(misfiled):
            matches = Match.objects.filter(pk__in=some).locked()
            self.move(matches, [stated[match.origin or 0] for match in matches])
        self.moved += len(misfiled)

    def move(self, matches: list[Match], stated: list[str]) -> None:
        """File stored `matches` again, and update the tallies and the repeats.

        `stated` has the key that each match's tags give, in the same order. The caller holds the
        pool's lock.
        """
        with tallies.updating(matches):
            for match, key in zip(matches, stated, strict=True):
                match.rating_list = self.file(key)
            bulk.update(matches, "rating_list")
        repeats.review(self._pool, repeats.fingerprints(matches))

    def sentences(self) -> Iterable[str | Notice]:
        """Yield the lines of the import's summary that say which lists the games went to."""
        if self.moved:
            where = "into the pool's own list" if self.one_list else "to the lists of their tags"
            yield f"Moved {count(self.moved, 'game')} of an earlier import {where}."
        filled = [found for found in lists.of_pool(self._pool, self._sizes) if found.games]
        if len(filled) == 1:
            yield f"The games count in the rating list at {filled[0]}."
        elif filled:
            yield f"The games count in {len(filled):,} rating lists: {lists.name_some(filled)}."
        if self.one_list:
            return
        stated = sum(size for key, size in self._sizes.items() if lists.is_stated(key))
        if stated and (unstated := self._sizes.total() - stated):
            yield f"The pool's limit is assumed for {count(unstated, 'game')} with no time control."
        if stated and any(not found.own for found in filled):
            yield Notice(
                "Games of different lists are not rated together.",
                (
                    Remedy(
                        "to count all in the pool's own list, import again",
                        "field",
                        name="one_list",
                    ),
                ),
            )
