"""Runs a generator in a second process, so that making its items and using them take two cores."""

import fcntl
import os
import pickle
import signal
from collections.abc import Generator
from contextlib import suppress
from typing import NoReturn, TypeVar

from registry.errors import UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")

_BUFFER_BYTES, _PIPE_BYTES = 64 * 1024, 1024**2


def in_second_process(items: Generator[Item, None, Result]) -> Generator[Item, None, Result]:
    """Yield, return and raise what `items` does. Close this generator to end the process early.

    The process is a fork, so `items` must not use the database, and whatever it changes is lost.
    It stays about a megabyte ahead. If this process dies, the pipe breaks and ends the other one.
    """
    reading, writing = os.pipe()
    # With a larger pipe, which only Linux offers, the processes wait less for each other.
    with suppress(AttributeError, OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    if not (child := os.fork()):
        os.close(reading)
        _send(items, writing)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb", _BUFFER_BYTES) as pipe:
            while not isinstance(item := pickle.load(pipe), Exception):  # noqa: S301 (its own pipe)
                yield item
    except (EOFError, pickle.UnpicklingError):
        raise UnavailableError("The process that read the file was killed. Try again.") from None
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(item, StopIteration):
        result: Result = item.value
        return result
    raise item


def _send(items: Generator[Item, None, Result], writing: int) -> NoReturn:
    """Write each item to the pipe, and then the exception or `StopIteration` that ends them."""
    try:
        with os.fdopen(writing, "wb", _BUFFER_BYTES) as pipe:
            try:
                while True:
                    pickle.dump(next(items), pipe)
            except Exception as end:
                pickle.dump(end, pipe)
    finally:
        # A usual exit would close the database connection, which the parent still uses.
        os._exit(0)
