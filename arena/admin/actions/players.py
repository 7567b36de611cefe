"""Find the engines that can play. Actions use this to decide whether to show their buttons."""

from django.db.models import Count

from registry.models import Engine, EngineQuerySet, Pool


def of(pool: Pool | None, *, rated: bool) -> EngineQuerySet:
    """Return the engines of `pool`, or of all pools if it is None, that can get new games.

    With `rated`, return only those that can play rated games.
    """
    return (pool.engines if pool else Engine.objects).eligible(rated=rated)


def are_enough(pool: Pool | None, *, rated: bool) -> bool:
    """Return whether `pool`, or any one pool if it is None, has two engines that can play."""
    sizes = of(pool, rated=rated).order_by().values("pool").annotate(size=Count("pk"))
    return sizes.filter(size__gte=2).exists()


def pool_of(row: object, otherwise: Pool | None) -> Pool | None:
    """Return `row` if it is a pool, its pool if it is an engine, and else `otherwise`."""
    if isinstance(row, Engine):
        return row.pool
    return row if isinstance(row, Pool) else otherwise
