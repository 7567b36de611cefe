"""Reads the SQLite database of the old tool, a 5D chess Elo tool whose data can be imported."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from registry.errors import InvalidError, Remedy

TABLES = ("engines", "artifacts", "batches", "matches")


def is_old_database(path: Path) -> bool:
    """Return whether `path` is a readable SQLite database with the old tool's tables."""
    try:
        with closing(_connect(path)) as database:
            return _has_tables(database)
    except sqlite3.Error:
        return False


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the old tool's database at `path` as one consistent, read-only snapshot.

    Raise InvalidError if the file is not such a database. Errors that damaged data causes inside
    the `with` block become InvalidError too.
    """
    try:
        with closing(_connect(path)) as database:
            if not _has_tables(database):
                raise InvalidError(
                    f"{path} is an SQLite file, but not a database of the 5D chess Elo tool.",
                    Remedy("move an arena by its backup,", "command", words="restore"),
                )
            database.row_factory = sqlite3.Row
            database.execute("BEGIN")
            yield database
    except (sqlite3.Error, IndexError, KeyError, ValueError) as error:
        raise InvalidError(f"{path} is damaged or of an unknown version ({error}).") from None


def rows(database: sqlite3.Connection, table: str) -> sqlite3.Cursor:
    """Return all rows of `table` in the order of their row IDs.

    The name must not come from a user.
    """
    return database.execute(f"SELECT * FROM {table} ORDER BY rowid")  # noqa: S608 (our own names)


def identity(database: sqlite3.Connection) -> str:
    """Return a hash of the database's rows, which copying or vacuuming the file does not change.

    An import stores it, to recognize a database that was imported before.
    """
    digest = hashlib.blake2b(digest_size=16)
    for table in TABLES:
        for row in rows(database, table):
            digest.update(repr(tuple(row)).encode())
    return digest.hexdigest()


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def matches_of(database: sqlite3.Connection, batch_id: int) -> list[sqlite3.Row]:
    query = "SELECT * FROM matches WHERE batch_id = ? ORDER BY ordinal"
    return database.execute(query, [batch_id]).fetchall()


def _has_tables(database: sqlite3.Connection) -> bool:
    names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    return names.issuperset(TABLES)
