"""Runs a generator in a second process, so that producing and consuming its items use two cores."""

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
    """Run the generator `items` in a child process, and yield, return and raise what it does.

    The child is a fork, so `items` must not use the database, and its side effects on memory are
    lost. The child stays about a megabyte ahead. Close this generator to end it early. If the
    parent dies, the broken pipe ends the child. If the child is killed, raise UnavailableError.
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
    """Pickle each of the `items` to the pipe `writing`, and then exit the process.

    The last thing written is the exception that ended the items, which may be `StopIteration`.
    """
    try:
        with os.fdopen(writing, "wb", _BUFFER_BYTES) as pipe:
            try:
                while True:
                    pickle.dump(next(items), pipe)
            except Exception as end:
                pickle.dump(end, pipe)
    finally:
        # A normal exit would close the database connection, which the parent still uses.
        os._exit(0)
