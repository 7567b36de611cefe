"""What a backup holds.

    manifest.json         the format's number and the last migration of each app
    tables/LABEL.jsonl    a line with the column names, then a line for each row
    store/SHA256          each stored artifact

Rows are read and written through the models as the manifest's migrations describe them, so a
later release restores them as they were and then migrates them like any database.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.apps.registry import Apps
from django.db import models
from django.utils.duration import duration_iso_string

FORMAT = 1
MANIFEST = "manifest.json"
_WHOLE_APPS = ("registry", "matches", "runner", "arena", "knox")


def tables(apps: Apps) -> Iterator[type[models.Model]]:
    """Sessions, login attempts and what migrations make by themselves are left out."""
    user = apps.get_model("auth", "User")
    yield from (apps.get_model("auth", "Group"), user, user.groups.through)
    for app in apps.get_app_configs():
        if app.label in _WHOLE_APPS:
            yield from (model for model in app.get_models() if not model._meta.proxy)


def member(model: type[models.Model]) -> str:
    return f"tables/{model._meta.label_lower}.jsonl"


def encode(value: object) -> str:
    """For what JSON lacks, in forms that the model fields read back exactly."""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    raise TypeError(f"A backup cannot hold {type(value).__name__}.")
