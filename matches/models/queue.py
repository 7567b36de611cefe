"""The two questions that every claim asks: which runs have games, and which could get some."""

from typing import Any, NamedTuple

from registry.models import sql


class Reach(NamedTuple):
    """The matches that a claimant may play."""

    controller: bool = False
    """It also gets what workers leave alone."""
    owner: str = ""
    run: int | None = None
    pools: tuple[str, ...] = ()
    batch: int | None = None


class Waiting(NamedTuple):
    """A run that has scheduled matches, or such a batch that has no run."""

    run: int | None
    batch: int | None
    """Set if only this batch's matches are meant."""
    pool: int
    rated: bool
    priority: int | None
    seconds_used: float | None
    manual: bool | None
    guarded: bool
    """Its pool has engines that may have to wait."""


_GUARDED = "p.id IN (SELECT pool_id FROM registry_engine WHERE max_parallel > 0 OR training)"
_HAS_GAMES = "EXISTS (SELECT 1 FROM matches_match WHERE {} AND status = 'scheduled')"
_OUTRANKED = "EXISTS (SELECT 1 FROM matches_run WHERE status = 'active' AND priority > r.priority)"


def waiting(reach: Reach, *, of_first_run: int | None = None) -> list[Waiting]:
    """Return them oldest first. With a run, return it alone, or nothing if it is outranked."""
    batch = "NULL" if reach.batch is None else f"{reach.batch:d}"
    where = _HAS_GAMES.format("run_id = r.id")
    if reach.batch is not None:
        where += f" AND r.id = (SELECT run_id FROM matches_batch WHERE id = {batch})"
    if of_first_run:
        where += f" AND r.id = {of_first_run:d} AND NOT {_OUTRANKED}"
    columns = f"r.created_at, r.id, {batch}, p.id, r.rated, r.priority, r.seconds_used, r.manual"
    rows = _runs(f"{columns}, {_GUARDED}", where, reach)
    if reach.controller and not reach.run:
        statement = f"""
            SELECT b.created_at, NULL, b.id, p.id, b.rated, NULL, NULL, NULL, {_GUARDED}
            FROM matches_batch AS b CROSS JOIN registry_pool AS p
            WHERE p.id = b.pool_id AND b.status IN ('open', 'queued') AND b.run_id + 0 IS NULL
                AND b.id = COALESCE({batch}, b.id) AND {_HAS_GAMES.format("batch_id = b.id")}
                {_in_pools(reach)} ORDER BY b.id + 0"""
        rows = sorted([*rows, *sql.fetch(statement, reach.pools)], key=lambda row: row[0])
    return [Waiting(*row[1:]) for row in rows]


def overlapping(reach: Reach) -> list[tuple[int, int]]:
    """Return the pool and the ID of each run that holds the rated lock and may play ahead."""
    batch = "" if reach.batch is None else f"AND id = {reach.batch:d}"
    where = f"""r.rated AND r.overlap AND r.booked < r.games AND EXISTS (
        SELECT 1 FROM matches_batch WHERE run_id = r.id AND status = 'open' {batch})"""
    return _runs("p.id, r.id", where, reach)


def games_in_play() -> dict[int | None, int]:
    """Return how many games each run has in play."""
    statement = """
        SELECT run_id + 0, COUNT(*) FROM matches_match WHERE lease_until IS NOT NULL GROUP BY 1"""
    return dict(sql.fetch(statement))


def _runs(columns: str, where: str, reach: Reach) -> list[Any]:
    if reach.run:
        where += f" AND r.id = {reach.run:d}"
    if not reach.controller:
        where += " AND NOT r.manual AND p.game <> ''"
    # CROSS JOIN keeps SQLite from beginning with the pools.
    statement = f"""
        SELECT {columns} FROM matches_run AS r CROSS JOIN registry_pool AS p
        WHERE p.id = r.pool_id AND r.status = 'active' AND r.owner = %s AND {where}
            {_in_pools(reach)} ORDER BY r.id + 0"""
    return sql.fetch(statement, [reach.owner, *reach.pools])


def _in_pools(reach: Reach) -> str:
    return f"AND p.name IN ({sql.marks(len(reach.pools))})" if reach.pools else ""
