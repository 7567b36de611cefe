"""The layout of a backup's ZIP archive.

    manifest.json         the format's number and the last migration of each app
    tables/LABEL.jsonl    a line with the column names, then a line for each row
    store/SHA256          each stored artifact

Rows are read and written through the models as the manifest's migrations describe them, so a
later release restores them as they were and then migrates them like any database.
"""

import base64
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from django.apps.registry import Apps
from django.db import models
from django.utils.duration import duration_iso_string

from registry import games

FORMAT = 1
MANIFEST = "manifest.json"
_WHOLE_APPS = ("registry", "matches", "runner", "arena", "knox")


def tables(apps: Apps) -> Iterator[type[models.Model]]:
    """Yield the models in `apps` whose rows a backup holds.

    Sessions, login attempts and the rows that migrations create by themselves are left out.
    """
    user = apps.get_model("auth", "User")
    yield from (apps.get_model("auth", "Group"), user, user.groups.through)
    for app in apps.get_app_configs():
        if app.label in _WHOLE_APPS:
            yield from (model for model in app.get_models() if not model._meta.proxy)


def needed_files(apps: Apps) -> dict[str, str]:
    """Return the stored files that engines, pools and sources rely on, as {hash: description}.

    `apps` may hold the models of an earlier release.
    """
    registry = apps.get_app_config("registry").get_models()
    rows: dict[str, Any] = {model.__name__: model._base_manager for model in registry}
    stored = rows["Artifact"].filter(path="")
    found = {file.sha256: f"{file.name} of {file.engine_id}" for file in stored}
    for name, game in rows["Pool"].values_list("name", "game"):
        if sha256 := games.code_of(game):
            found[sha256] = f"the game's code of pool {name}"
    # The first release has no sources.
    if "Source" in rows:
        for source in rows["Source"].all():
            found |= {sha256: f"{name} of {source.name}" for name, sha256 in source.files.items()}
        if "Network" in rows:
            found |= {
                network.sha256: f"the network {network.name}" for network in rows["Network"].all()
            }
        used = ~models.Q(engines=None)
        if hasattr(rows["Build"].model, "merges"):
            # A screen that has ended without a verdict can be extended.
            kept = ("active", "paused", "interrupted", "failed", "finished")
            used |= models.Q(
                merges__run__status__in=kept, merges__run__verdict__in=("", "inconclusive")
            )
        for build in rows["Build"].filter(used):
            commit_name = f"{build.source}@{build.commit}"
            found |= {sha256: f"{name} of {commit_name}" for name, sha256 in build.files.items()}
            found[build.tree] = f"the tree of {commit_name}"
    return found


def member(model: type[models.Model]) -> str:
    """Return the name of the archive member that holds the rows of `model`."""
    return f"tables/{model._meta.label_lower}.jsonl"


def rows_at_once(model: type[models.Model]) -> int:
    """Return how many rows of `model` to hold in memory at once.

    A model with binary data gets few, because a self-play shard may have megabytes.
    """
    has_files = any(isinstance(field, models.BinaryField) for field in model._meta.concrete_fields)
    return 5 if has_files else 500


def encode(value: object) -> str:
    """Return a date, a duration or bytes as a string that the model field reads back exactly.

    This is the `default` hook of `json.dumps`, so it raises TypeError for any other type.
    """
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    raise TypeError(f"A backup cannot hold {type(value).__name__}.")
