"""Giving a group, which is a batch or a stage, its conditions and the opening book they select."""

from typing import Any

from matches.models import Batch, Match, Run, Stage, bulk
from matches.services.ledger import lists, openings
from registry.conditions import Conditions, Given
from registry.models import Pool
from registry.services import books


def resolve(pool: Pool, given: Given) -> dict[str, Any]:
    """Return the pool's conditions overridden by `given`, in the form that is stored.

    The pool's keys that only a newer release knows are kept.
    """
    return lists.unknown_in(pool.conditions) | Conditions.resolve(pool.conditions, given).stored()


class GroupConditions:
    """The stored conditions for a batch or a stage, with the opening book that they select.

    Create it outside any transaction, because a built-in book may have to be loaded.

    A stage that names no book may get the default book for tests. `stored` then names that book,
    because stored conditions without a book always mean the game's usual one.
    """

    def __init__(self, pool: Pool, stored: dict[str, Any], *, of_stage: bool = False) -> None:
        self.pool, self.asked, self.stored = pool, stored, stored
        conditions = Conditions.from_stored(stored)
        if of_stage and (book := books.for_tests(conditions, pool.game)):
            self.stored = stored | {"book": book.pk}
        self.book = books.for_conditions(Conditions.from_stored(self.stored), pool.game)
        # Openings wait while the pool's game is unknown, because it may have a built-in book.
        self.has_openings = bool(self.book or pool.game)

    @property
    def fields(self) -> dict[str, Any]:
        """The field values for a new `Batch` that is played under these conditions."""
        return {
            "pool": self.pool,
            "conditions": self.stored,
            "book": self.book,
            "has_openings": self.has_openings,
        }

    def apply(self, group: Batch | Stage) -> None:
        """Save these conditions on the locked `group`, and assign openings if it needs them.

        Its scheduled matches get openings if they have none, or have them from another book. A
        stage's conditions are saved on its run too. Nothing changes if the group has been given
        other conditions meanwhile.
        """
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
            openings.assign(group, matches)
            bulk.update(matches, "opening", "opening_number", "setup")
        group.save(update_fields=["conditions", "book", "has_openings"])
