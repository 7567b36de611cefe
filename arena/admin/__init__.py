"""A ModelAdmin for each model. Every change is an action, which calls what its command calls."""

from . import (  # noqa: F401
    batches,
    books,
    engines,
    events,
    matches,
    notifications,
    pools,
    runs,
    sources,
    tests,
    tokens,
    users,
    workers,
)
