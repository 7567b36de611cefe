"""The two questions that every claim asks: which batches have games, and which could get some."""

from typing import Any, NamedTuple

from registry.models import sql


class Reach(NamedTuple):
    """The batches that a claimant may play from."""

    controller: bool = False
    """It also gets what workers leave alone."""
    owner: str = ""
    run: int | None = None
    pools: tuple[str, ...] = ()
    batch: int | None = None


class Waiting(NamedTuple):
    """A batch that has scheduled matches."""

    batch: int
    pool: int
    rated: bool
    run: int | None
    priority: int | None
    seconds_used: float | None
    manual: bool | None
    guarded: bool
    """Its pool has engines that may have to wait."""


_COLUMNS = """b.id, b.pool_id, b.rated, b.run_id, r.priority, r.seconds_used, r.manual,
    b.pool_id IN (SELECT pool_id FROM registry_engine WHERE max_parallel > 0 OR training)"""
_HAS_GAMES = "EXISTS (SELECT 1 FROM matches_match WHERE batch_id = b.id AND status = 'scheduled')"
_OUTRANKED = "EXISTS (SELECT 1 FROM matches_run WHERE status = 'active' AND priority > r.priority)"


def waiting(reach: Reach, *, of_first_run: int | None = None) -> list[Waiting]:
    """Oldest first. With a run, its own, and none if an active run has a higher priority."""
    where = f"b.status IN ('open', 'queued') AND {_HAS_GAMES}"
    if of_first_run:
        where += f" AND b.run_id = {of_first_run:d} AND NOT {_OUTRANKED}"
    return [Waiting(*row) for row in _batches(_COLUMNS, where, reach)]


def overlapping(reach: Reach) -> list[tuple[int, int]]:
    """The pool and the run of each open rated batch whose run may play ahead."""
    where = "b.status = 'open' AND b.rated AND r.overlap AND r.booked < r.games"
    return _batches("b.pool_id, b.run_id", where, reach)


def games_in_play() -> dict[int | None, int]:
    """By run."""
    statement = """
        SELECT b.run_id, COUNT(*)
        FROM matches_match AS m JOIN matches_batch AS b ON b.id = m.batch_id
        WHERE m.id IN (SELECT id FROM matches_match WHERE lease_until IS NOT NULL) GROUP BY 1"""
    return dict(sql.fetch(statement))


def _batches(columns: str, where: str, reach: Reach) -> list[Any]:
    allowed = "r.status = 'active' AND r.owner = %s"
    if reach.run:
        allowed += f" AND b.run_id = {reach.run:d}"
    if reach.controller:
        allowed = f"({allowed} OR b.run_id IS NULL)"
    else:
        allowed += " AND NOT r.manual AND p.game <> ''"
    if reach.pools:
        allowed += f" AND p.name IN ({sql.marks(len(reach.pools))})"
    if reach.batch is not None:
        allowed += f" AND b.id = {reach.batch:d}"
    # CROSS JOIN keeps SQLite from beginning with the pools or the runs.
    statement = f"""
        SELECT {columns} FROM matches_batch AS b CROSS JOIN registry_pool AS p
        LEFT JOIN matches_run AS r ON r.id = b.run_id
        WHERE p.id = b.pool_id AND {where} AND {allowed} ORDER BY b.id + 0"""
    return sql.fetch(statement, [reach.owner, *reach.pools])
