"""The admin site: a ModelAdmin for each model, registered by importing its module here.

Users change the arena's data through actions, which call the same services as the commands.
"""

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
