"""Finding the row that the audit log or a remedy names, as in `run 7` or `pool blitz`."""

from contextlib import suppress

from django.apps import apps
from django.db import models

from matches.selectors import events

_APPS = {
    **dict.fromkeys(("engine", "pool", "book", "event", "source", "preset"), "registry"),
    **dict.fromkeys(("recipient", "bookorder"), "registry"),
    **dict.fromkeys(("run", "batch", "match"), "matches"),
    "worker": "runner",
    "authtoken": "knox",
    "test": "arena",
    "user": "auth",
}
_NAMED_BY = dict.fromkeys(("pool", "source", "preset", "worker"), "name") | {"user": "username"}
"""Rows of every other kind are named by their primary key."""


def model(kind: str) -> type[models.Model]:
    return apps.get_model(_APPS[kind], kind)


def row_named(subject: str) -> models.Model | None:
    """Return the row that `subject` names, if that is one row and it still exists."""
    kind, _, name = events.other_names(subject)[0].partition(" ")
    with suppress(KeyError, ValueError):
        return model(kind)._default_manager.filter(**{_NAMED_BY.get(kind, "pk"): name}).first()
    return None
