"""Whether there is anybody to play, which decides whether a form is offered."""

from django.db.models import Count

from registry.models import Engine, EngineQuerySet, Pool


def of(pool: Pool | None, *, rated: bool) -> EngineQuerySet:
    """Without a pool, those of all pools."""
    return (pool.engines if pool else Engine.objects).eligible(rated=rated)


def are_enough(pool: Pool | None, *, rated: bool) -> bool:
    sizes = of(pool, rated=rated).order_by().values("pool").annotate(size=Count("pk"))
    return sizes.filter(size__gte=2).exists()


def pool_of(row: object, otherwise: Pool | None) -> Pool | None:
    if isinstance(row, Engine):
        return row.pool
    return row if isinstance(row, Pool) else otherwise
