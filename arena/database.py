"""Gets the database ready for a command, or says why it cannot be used."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from arena.home import PROGRAM, make_database_private
from matches.transfer import old_database
from registry.errors import ConflictError, UnavailableError

MIGRATION_LOCK = 0x4172656E61


def check_file() -> None:
    """Call it before Django connects, because connecting alone changes an SQLite file."""
    path = Path(connection.settings_dict["NAME"])
    if connection.vendor != "sqlite" or connection.connection or str(path) == ":memory:":
        return
    if path.is_file() and old_database.is_one(path):
        raise ConflictError(
            f"{path} is a database of the old 5D chess Elo tool, and it is left untouched. Bring "
            f"it in once with `{PROGRAM} import {path}`, and then leave out --database."
        )
    _keep_private(path)


def prepare() -> None:
    """Create a new database and upgrade an SQLite one. Refuse any other mismatch of schemas."""
    check_file()
    if not _pending():
        return
    with _exclusively():
        if (pending := _pending()) and _applied() and connection.vendor != "sqlite":
            raise ConflictError(
                f"This code is newer than the database, which lacks {min(pending)}. Stop the "
                f"workers on all hosts, upgrade them, and run `{PROGRAM} migrate` once."
            )
        if pending:
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _pending() -> set[str]:
    """Compares file names with the applied migrations; Django's own check imports every one."""
    applied, labels = _applied(), {app.label for app in apps.get_app_configs()}
    known = {
        f"{app.label}.{file.stem}"
        for app in apps.get_app_configs()
        for file in Path(app.path, "migrations").glob("[0-9]*.py")
    }
    ours = labels & {"arena", "registry", "matches", "runner"}
    if unknown := {name for name in applied - known if name.partition(".")[0] in ours}:
        raise ConflictError(
            f"The database is newer than this code: it has {min(unknown)}. Upgrade Engine Arena "
            "on this host."
        )
    return known - applied


def _applied() -> set[str]:
    with connection.cursor() as cursor:
        if "django_migrations" not in connection.introspection.table_names(cursor):
            return set()
        cursor.execute("SELECT app, name FROM django_migrations")
        return {f"{app}.{name}" for app, name in cursor.fetchall()}


def _keep_private(path: Path) -> None:
    """An SQLite file holds password hashes, so a new one is for its owner alone.

    One that exists outside the data directory keeps the mode that its owner gave it.
    """
    if path.is_file() and path.resolve().is_relative_to(settings.ARENA_HOME.resolve()):
        make_database_private(path)
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        if not path.stat().st_size:
            # Switching to WAL does not wait for a lock, so commands starting together take turns.
            with _exclusively():
                connection.ensure_connection()
    except OSError as error:
        raise UnavailableError(f"Cannot create the database {path}: {error.strerror}.") from None


@contextmanager
def _exclusively() -> Iterator[None]:
    if connection.vendor == "sqlite":
        folder = os.open(Path(connection.settings_dict["NAME"]).parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
