"""Cache the SQL of queries that are repeated with the same arguments, such as at each claim.

Django takes five times as long to build and compile such a query as to run it and read its rows.
"""

from collections.abc import Callable, Hashable
from functools import cache, lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)
QUERIES_KEPT = 512


def compiled(build: Callable[Arguments, QuerySet[Any, Row]]) -> Callable[Arguments, list[Row]]:
    """Turn a function that builds a queryset into one that returns the queryset's rows.

    Each call reads the rows afresh, but the SQL is cached by the arguments. So the arguments must
    be hashable, and the query may depend on nothing else: for the current time, use `Now()`.
    """

    # Each thread has its own connection, so no two threads share a compiler.
    @lru_cache(QUERIES_KEPT, typed=True)
    def prepared(connection: Any, *args: Any, **kwargs: Any) -> QuerySet[Any, Row]:
        rows = build(*args, **kwargs)
        query: Any = rows.query
        compiler = query.get_compiler(connection=connection)
        compiler.as_sql = cache(compiler.as_sql)
        query.get_compiler = lambda *_, **__: compiler
        # A copy of the queryset would otherwise get a copy of the query, with a new compiler.
        query.chain = lambda: query
        return rows

    @wraps(build)
    def read(*args: Hashable, **kwargs: Hashable) -> list[Row]:
        return list(prepared(connections[DEFAULT_DB_ALIAS], *args, **kwargs).all())

    return read  # type: ignore[return-value]


def matching(model: type[Stored], **lookups: Hashable) -> list[Stored]:
    """Return `list(model.objects.filter(**lookups))`, with the SQL cached.

    The values must be hashable, so give an `__in` lookup a frozenset.
    """
    return _filtered(model, **lookups)


@compiled
def _filtered(model: type[Model], **lookups: Hashable) -> QuerySet[Any]:
    return model._default_manager.filter(**lookups)
