"""Retry while the database is busy or restarting, and give up when it is broken for good."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django import db

DATABASE_ERRORS = (db.Error,)
BAD_VALUES = (db.IntegrityError, db.DataError)
"""The errors that come from one statement's values, and say nothing about the database."""
# A full or failing disk counts as temporary, because a result is worth keeping until somebody has
# freed some space.
_TEMPORARY_IN_SQLITE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_SCHEMA,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
)
_TEMPORARY_IN_POSTGRESQL = (
    "08",  # The connection failed.
    "25",  # A frozen process's transaction was ended, or the server is a standby for now.
    "40",  # A deadlock or a conflict rolled the transaction back.
    "53",  # The server is out of disk, memory or connections.
    "55P03",  # A lock was not granted in time.
    "57",  # The server is stopping or starting, or the statement was cancelled.
    "58",  # The server's disk failed.
)
PAUSE = 0.5
WARN_EVERY_SECONDS = 30
T = TypeVar("T")
log = logging.getLogger(__name__)
_warned_at: dict[type[Exception], float] = {}
_listeners: list[Callable[[str], None]] = []


def is_transient(error: BaseException | None) -> bool:
    """Return whether `error` is temporary, so that the same statement may succeed later."""
    if not isinstance(error, db.Error):
        # A rollback that fails hides the error that led to it, so earlier errors count too.
        return error is not None and is_transient(error.__context__)
    if code := getattr(error.__cause__, "sqlite_errorcode", None):
        is_temporary = (code & 0xFF) in _TEMPORARY_IN_SQLITE  # The low byte is the primary code.
    elif state := getattr(error.__cause__, "sqlstate", None):
        is_temporary = state.startswith(_TEMPORARY_IN_POSTGRESQL)
    else:
        # A connection that is refused or lost brings no code from the server.
        is_temporary = isinstance(error, db.OperationalError | db.InterfaceError)
    return is_temporary or is_transient(error.__context__)


def describe(error: Exception) -> str:
    """Return a one-line message for the user about the database error `error`."""
    return f"The database cannot be used: {' '.join(str(error).split())}"


@contextmanager
def on_giving_up(listener: Callable[[str], None]) -> Iterator[None]:
    """Register `listener` for the `with` block, so that `give_up` calls it with the reason.

    Processes that are forked during the block inherit the listener.
    """
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def give_up(reason: str) -> None:
    """Stop the cluster that this process belongs to, because retrying is useless.

    This only passes `reason` to the listeners of `on_giving_up`, and then returns.
    """
    for listener in _listeners:
        listener(reason)


def recover(error: db.Error) -> None:
    """Handle a database `error` by closing this thread's connection, so the next query reconnects.

    A temporary error is logged now and then, and a permanent one stops the cluster. An error in
    `BAD_VALUES` is raised again.
    """
    if isinstance(error, BAD_VALUES):
        raise error
    now, last = time.monotonic(), _warned_at.get(type(error))
    if not is_transient(error):
        give_up(describe(error))
    elif last is None or now - last > WARN_EVERY_SECONDS:
        _warned_at[type(error)] = now
        log.warning("The database failed; trying again. %s", str(error).partition("\n")[0])
    db.connection.close()


def retry_on_db_error(
    action: Callable[[], T], stopping: Callable[[], bool] = lambda: True, patience: float = 10
) -> T:
    """Call the idempotent `action` until it succeeds, and return its result.

    Once `stopping` returns True, as it does by default, the retries end after `patience` seconds
    and the error is raised. An error that is not temporary is raised at once.
    """
    deadline = None
    while True:
        try:
            return action()
        except DATABASE_ERRORS as error:
            if deadline is None and stopping():
                deadline = time.monotonic() + patience
            if not is_transient(error) or (deadline is not None and time.monotonic() > deadline):
                raise
            recover(error)
            time.sleep(PAUSE)
