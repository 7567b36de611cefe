"""Looking rows up by the number that a user typed."""

from registry.errors import NotFoundError, Remedy
from registry.models import Pool, sql

_LISTED_BY = {
    "match": "list_matches",
    "batch": "list_pending",
    "run": "list_runs",
    "worker": "list_workers",
}


class NumberedQuerySet(sql.BulkQuerySet[sql.Row]):
    def numbered(self, number: int) -> sql.Row:
        try:
            return self.get(pk=number)
        except self.model.DoesNotExist:  # type: ignore[attr-defined]
            raise self._missing(number) from None

    def with_pool(self, number: int, *, lock: bool = False) -> sql.Row:
        """With `lock`, it is read under its pool's lock, which covers the pool's whole ledger."""
        its_pool = f"id = (SELECT pool_id FROM {self.model._meta.db_table} WHERE id = %s)"
        locking = sql.LOCK if lock else ""
        pools = sql.select(Pool, its_pool, number, lock=locking) if abs(number) < 2**63 else []
        if not pools:
            raise self._missing(number)
        [row] = sql.select(self.model, "id = %s", number, lock=locking)
        [row.pool] = pools  # type: ignore[attr-defined]
        return row

    def lock(self, number: int) -> sql.Row:
        return self.with_pool(number, lock=True)

    def _missing(self, number: int) -> NotFoundError:
        name = str(self.model._meta.verbose_name)
        return NotFoundError(
            f"There is no {name} {number}.", Remedy("see what there is", _LISTED_BY[name])
        )
