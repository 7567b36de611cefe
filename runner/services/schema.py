"""Compare the migrations that the database has with those that this code has."""

from functools import cache
from pathlib import Path

from django.apps import apps
from django.db.migrations.recorder import MigrationRecorder

from registry.errors import ConflictError

OWN_APPS = ("arena", "registry", "matches", "runner")
Migration = tuple[str, str]
"""An app's label and a migration's name."""


class NewerDatabaseError(ConflictError):
    """A later release has migrated the database."""


@cache
def known() -> frozenset[Migration]:
    """Return the migrations that this code has.

    They are found by file name, because Django's loader would import every one. The result is
    cached, because an upgrade may replace the files under a running process.
    """
    return frozenset(
        (app.label, file.stem)
        for app in apps.get_app_configs()
        for file in Path(app.path, "migrations").glob("[0-9]*.py")
    )


def applied() -> set[Migration]:
    """Return the migrations that have been applied to the database.

    Raise NewerDatabaseError if one of `OWN_APPS` has a migration that this code lacks.
    """
    found = set(MigrationRecorder.Migration.objects.values_list("app", "name"))
    if unknown := [f"{app}.{name}" for app, name in found - known() if app in OWN_APPS]:
        raise NewerDatabaseError(
            f"The database is newer than this code: it has {min(unknown)}. Upgrade Engine Arena "
            "on this host, and start it again."
        )
    return found
