"""A ModelAdmin for each model. Every change is an action, which calls what its command calls."""

from . import batches, books, engines, events, matches, pools, runs, tokens, users, workers  # noqa: F401
