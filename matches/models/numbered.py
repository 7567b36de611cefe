"""Fetching and locking a match, batch, run or worker by its ID, with a helpful error if missing."""

from typing import Any, TypeVar

from django.db import connection, models

from registry.errors import NotFoundError, Remedy
from registry.models import Pool
from registry.models.compiled import compiled

Row = TypeVar("Row", bound=models.Model)
_LISTED_BY = {
    "match": "list_matches",
    "batch": "list_pending",
    "run": "list_runs",
    "worker": "list_workers",
}
"""For each model, the name of the remedy that lists its rows."""


class NumberedQuerySet(models.QuerySet[Row]):
    """A queryset for models whose rows users refer to by number, as in "run 7"."""

    def numbered(self, number: int) -> Row:
        """Return the row whose ID is `number`. Raise NotFoundError if there is none."""
        try:
            return self.get(pk=number)
        except self.model.DoesNotExist:  # type: ignore[attr-defined]
            raise self._missing(number) from None

    def lock(self, number: int) -> Row:
        """Lock the row with ID `number` and its pool, and return it with the pool loaded.

        Call it in a transaction. The pool's lock covers the pool's whole ledger. The queryset's
        filters are ignored. Raise NotFoundError if there is no such row.
        """
        # Only PostgreSQL needs row locks. SQLite's transactions exclude each other.
        if connection.features.has_select_for_update:
            _lock_pool_of(self.model, number)
        if not (found := _lock_with_pool(self.model, number)):
            raise self._missing(number)
        row: Row = found[0]
        return row

    def _missing(self, number: int) -> NotFoundError:
        name = str(self.model._meta.verbose_name)
        return NotFoundError(
            f"There is no {name} {number}.", Remedy("see what there is", _LISTED_BY[name])
        )


@compiled
def _lock_pool_of(model: type[models.Model], number: int) -> models.QuerySet[Pool, Any]:
    pool_id = model._default_manager.filter(pk=number).values("pool")
    return Pool.objects.filter(pk__in=pool_id).select_for_update(no_key=True).values("pk")


@compiled
def _lock_with_pool(model: type[models.Model], number: int) -> models.QuerySet[Any]:
    rows = model._default_manager.filter(pk=number).select_related("pool").order_by()
    return rows.select_for_update(no_key=True, of=("self",))
