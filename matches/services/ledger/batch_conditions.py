"""What a batch is played under: its stored conditions, and the book that they mean."""

from typing import Any

from matches.models import Batch, Match
from matches.services.ledger import lists, openings
from registry.conditions import Conditions, Given
from registry.models import Pool
from registry.services import books


def resolve(pool: Pool, given: Given) -> dict[str, Any]:
    """`given` over the pool's, to be stored. Keys that only a newer release knows stay."""
    return lists.unknown_in(pool.conditions) | Conditions.resolve(pool.conditions, given).stored()


class BatchConditions:
    """Make it outside any transaction, because a built-in book may have to be loaded."""

    def __init__(self, pool: Pool, stored: dict[str, Any]) -> None:
        self.pool, self.stored = pool, stored
        self.book = books.for_conditions(Conditions.from_stored(stored), pool.game)
        # A game that is still unknown may turn out to have a book of its own.
        self.dealt = bool(self.book or pool.game)

    def new_batch(self, **fields: Any) -> Batch:
        return Batch(
            pool=self.pool, conditions=self.stored, book=self.book, dealt=self.dealt, **fields
        )

    def apply(self, batch: Batch) -> None:
        """Give a locked batch what it lacks of them, unless it has got others meanwhile."""
        if batch.conditions not in (None, self.stored):
            return
        batch.conditions = self.stored
        if self.dealt and not (batch.dealt and batch.book_id == (self.book and self.book.pk)):
            matches = batch.matches.filter(status=Match.Status.SCHEDULED).locked()
            openings.give_back(batch, matches)
            batch.matches.update(opening_number=None)
            batch.book, batch.dealt = self.book, True
            openings.deal(batch, matches)
            Match.objects.update_rows(matches, "opening", "opening_number", "setup")
        Batch.objects.update_rows([batch], "conditions", "book", "dealt")
