"""One module for each kind of object. Importing them declares their routes."""

from . import batches, controller, engines, files, matches, pools, runs, site

__all__ = ["batches", "controller", "engines", "files", "matches", "pools", "runs", "site"]
