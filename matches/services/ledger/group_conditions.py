"""What a batch or a stage is played under: its stored conditions, and the book that they mean."""

from typing import Any

from matches.models import Batch, Match, Run, Stage, bulk
from matches.services.ledger import lists, openings
from registry.conditions import Conditions, Given
from registry.models import Pool
from registry.services import books


def resolve(pool: Pool, given: Given) -> dict[str, Any]:
    """`given` over the pool's, to be stored. Keys that only a newer release knows stay."""
    return lists.unknown_in(pool.conditions) | Conditions.resolve(pool.conditions, given).stored()


class GroupConditions:
    """Make it outside any transaction, because a built-in book may have to be loaded.

    A stage that names no book may get the one for tests. `stored` then names that book, because
    stored conditions without one always mean the game's usual book.
    """

    def __init__(self, pool: Pool, stored: dict[str, Any], *, of_stage: bool = False) -> None:
        self.pool, self.asked, self.stored = pool, stored, stored
        conditions = Conditions.from_stored(stored)
        if of_stage and (book := books.for_tests(conditions, pool.game)):
            self.stored = stored | {"book": book.pk}
        self.book = books.for_conditions(Conditions.from_stored(self.stored), pool.game)
        # A game that is still unknown may turn out to have a book of its own.
        self.has_openings = bool(self.book or pool.game)

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of a new batch that is played under these conditions."""
        return {
            "pool": self.pool,
            "conditions": self.stored,
            "book": self.book,
            "has_openings": self.has_openings,
        }

    def apply(self, group: Batch | Stage) -> None:
        """Give a locked group what it lacks of them, unless it has got others meanwhile."""
        if group.conditions not in (None, self.asked):
            return
        if isinstance(group, Stage):
            Run.objects.filter(pk=group.run_id).update(conditions=self.stored)
        group.conditions = self.stored
        if self.has_openings and not (
            group.has_openings and group.book_id == (self.book and self.book.pk)
        ):
            matches = group.matches.filter(status=Match.Status.SCHEDULED).locked()
            openings.give_back(matches)
            group.matches.exclude(opening_number=None).update(opening_number=None)
            group.book, group.has_openings = self.book, True
            openings.deal(group, matches)
            bulk.update(matches, "opening", "opening_number", "setup")
        group.save(update_fields=["conditions", "book", "has_openings"])
