"""One module for each kind of list and its detail page. Importing them registers them."""

from . import access, batches, engines, matches, pools, runs, workers

__all__ = ["access", "batches", "engines", "matches", "pools", "runs", "workers"]
