"""Finds the row that the audit log or a remedy names by a subject, like `run 7` or `pool blitz`."""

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
"""The field by which a subject names each kind of row. Other kinds use the primary key."""


def model(kind: str) -> type[models.Model]:
    """Return the model class for a subject's `kind`, such as `run`. Raise KeyError if unknown."""
    return apps.get_model(_APPS[kind], kind)


def row_named(subject: str) -> models.Model | None:
    """Return the row that `subject` names, or None if it names no single, existing row."""
    kind, _, name = events.other_names(subject)[0].partition(" ")
    with suppress(KeyError, ValueError):
        return model(kind)._default_manager.filter(**{_NAMED_BY.get(kind, "pk"): name}).first()
    return None
