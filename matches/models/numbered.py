"""Looking rows up by the number that a user typed."""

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


class NumberedQuerySet(models.QuerySet[Row]):
    def numbered(self, number: int) -> Row:
        try:
            return self.get(pk=number)
        except self.model.DoesNotExist:  # type: ignore[attr-defined]
            raise self._missing(number) from None

    def lock(self, number: int) -> Row:
        """Return the row with its pool, under the pool's lock, which covers its whole ledger."""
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
