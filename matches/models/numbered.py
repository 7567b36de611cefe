"""Looking rows up by the number that a user typed."""

from typing import TypeVar

from django.db import connection, models

from registry.errors import NotFoundError, Remedy
from registry.models import Pool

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
        rows = self.select_related("pool")
        # Only PostgreSQL needs row locks. SQLite's transactions exclude each other.
        if connection.features.has_select_for_update:
            its_pool = Pool.objects.filter(pk__in=self.filter(pk=number).values("pool"))
            list(its_pool.select_for_update(no_key=True).values("pk"))
            rows = rows.select_for_update(no_key=True, of=("self",))
        return rows.numbered(number)

    def _missing(self, number: int) -> NotFoundError:
        name = str(self.model._meta.verbose_name)
        return NotFoundError(
            f"There is no {name} {number}.", Remedy("see what there is", _LISTED_BY[name])
        )
