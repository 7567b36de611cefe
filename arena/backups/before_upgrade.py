"""Keeps a copy of the database before it is migrated."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.utils import timezone

from arena import __version__
from arena.backups import writing
from registry.errors import UnavailableError


def keep_copy() -> Path:
    """Copy a consistent snapshot of the database, and return the new file's path.

    An SQLite file is copied into its own directory. PostgreSQL's tables go into a backup in the
    data directory. That backup leaves out the artifact store, which no migration changes. Raise
    UnavailableError if the copy cannot be written.
    """
    name = f"before-{__version__}-{timezone.localtime():%Y%m%d-%H%M%S}"
    is_file = connection.vendor == "sqlite"
    database = Path(connection.settings_dict["NAME"])
    path = Path(f"{database}.{name}") if is_file else Path(settings.ARENA_HOME, f"{name}.zip")
    # Only one process migrates at a time, so an existing draft was left by a killed process.
    draft = path.with_name(f".{database.name}.copying")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        if is_file:
            with closing(sqlite3.connect(draft)) as copy:
                copy.execute("PRAGMA journal_mode=OFF")
                connection.connection.backup(copy)
        else:
            writing.write_archive(draft, before_upgrade=True)
        return draft.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise UnavailableError(
            f"The database is not upgraded, because a copy of it cannot be kept in {path.parent} "
            f"first: {error}. Make room there, and try again."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
