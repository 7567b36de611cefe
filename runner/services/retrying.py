"""Riding out a database that is busy or restarting."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection

# PostgreSQL ends the transaction of a process that was frozen in it with an InternalError.
DATABASE_ERRORS = (OperationalError, InterfaceError, InternalError)
PAUSE = 0.5
WARN_EVERY_SECONDS = 30
T = TypeVar("T")
log = logging.getLogger(__name__)
_warned_at: dict[type[Exception], float] = {}


def recover(error: Exception) -> None:
    """Drop this thread's connection, so that the next query makes a new one."""
    now, last = time.monotonic(), _warned_at.get(type(error))
    if last is None or now - last > WARN_EVERY_SECONDS:
        _warned_at[type(error)] = now
        log.warning("The database failed; trying again. %s", str(error).partition("\n")[0])
    connection.close()


def retry_on_db_error(
    action: Callable[[], T], stopping: Callable[[], bool] = lambda: True, patience: float = 10
) -> T:
    """Repeat an idempotent action until it works, or for `patience` seconds once `stopping`."""
    give_up = None
    while True:
        try:
            return action()
        except DATABASE_ERRORS as error:
            if give_up is None and stopping():
                give_up = time.monotonic() + patience
            if give_up is not None and time.monotonic() > give_up:
                raise
            recover(error)
            time.sleep(PAUSE)
