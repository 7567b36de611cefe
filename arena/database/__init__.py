"""Prepares the database for a command, or raises an error that says why it cannot be used."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from arena.config.home import PROGRAM, make_database_private
from matches.transfer import old_database
from registry.errors import ConflictError, NotFoundError, UnavailableError
from runner.services import schema

MIGRATION_LOCK = 0x4172656E61
"""The key of the PostgreSQL advisory lock that is held while migrating."""


def check_file() -> None:
    """Refuse an SQLite file of the old 5D chess Elo tool, or else make sure that the file exists.

    Call this before Django connects, because connecting alone changes an SQLite file. It does
    nothing for PostgreSQL, or once Django has connected.
    """
    path = Path(connection.settings_dict["NAME"])
    if connection.vendor != "sqlite" or connection.connection or str(path) == ":memory:":
        return
    if path.is_file() and old_database.is_old_database(path):
        raise ConflictError(
            f"{path} is a database of the old 5D chess Elo tool, and it is left untouched. Bring "
            f"it in once with `{PROGRAM} import {path}`, and then leave out --database."
        )
    _keep_private(path)


def prepare() -> None:
    """Migrate the database if it is new, or if it is an outdated SQLite database.

    An outdated database is copied first, and ConflictError is raised while workers still use it.
    Also raise ConflictError for an outdated PostgreSQL database, which needs an explicit `migrate`.
    """
    check_file()
    done = applied()
    if not (pending := schema.known() - done):
        return
    if done and connection.vendor != "sqlite":
        raise ConflictError(
            f"This code is newer than the database, which lacks {'.'.join(min(pending))}. Stop "
            f"the workers on all hosts, upgrade them, and run `{PROGRAM} migrate` once."
        )
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def open_unchanged() -> None:
    """Connect to the database without migrating it, so it may be an earlier release's.

    Raise NotFoundError if the database is empty.
    """
    check_file()
    if connection.vendor == "sqlite" and not connection.connection and _lacks_room_to_connect():
        # In exclusive locking mode, SQLite needs no shared-memory file.
        connection.settings_dict["OPTIONS"]["init_command"] = "PRAGMA locking_mode=EXCLUSIVE"
    if not applied():
        raise NotFoundError(
            f"The database {connection.settings_dict['NAME']} is empty. Name the arena's with "
            "--database, DATABASE_URL or ARENA_HOME."
        )


def _lacks_room_to_connect() -> bool:
    """Return whether the disk is too full for SQLite's shared-memory file."""
    try:
        with closing(sqlite3.connect(connection.settings_dict["NAME"])) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_IOERR_SHMSIZE
    return False


def applied() -> set[schema.Migration]:
    """Return the migrations that are applied to the database. A new database has none."""
    return schema.applied() if MigrationRecorder(connection).has_table() else set()


def _keep_private(path: Path) -> None:
    """Create the SQLite file at `path` if needed, and keep it closed to other users.

    The file holds password hashes. An existing file outside the data directory keeps the
    permissions that its owner gave it.
    """
    if path.is_file() and path.resolve().is_relative_to(settings.ARENA_HOME.resolve()):
        make_database_private(path)
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        if not path.stat().st_size:
            # Switching to WAL does not wait for a lock, so commands starting together take turns.
            with exclusively():
                connection.ensure_connection()
    except OSError as error:
        raise UnavailableError(f"Cannot create the database {path}: {error.strerror}.") from None


@contextmanager
def exclusively() -> Iterator[None]:
    """Keep other processes from creating or migrating the database during this block."""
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
