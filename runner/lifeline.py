"""Signal each process of a cluster that it must stop.

The lifeline is a pipe whose write end only the command holds. When the command closes it or dies,
every process reads end-of-file, and the lifeline is "cut". Unlike a shared lock, a pipe cannot be
left blocked by a killed process.
"""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def on_stop_signals(handler: Callable[..., None]) -> dict[int, Any]:
    """Make `handler` receive the stop signals, and return the handlers that it replaces, by signal.

    SIGHUP stays ignored if the command was started with `nohup`.
    """
    return {
        number: signal.signal(number, handler)
        for number in SIGNALS
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    }


class Lifeline:
    """One process's end of the lifeline, with the `is_set` and `wait` of an event for django-q2."""

    def __init__(self) -> None:
        self._pipe = self._woken = self._wake = -1
        self._cut = False
        self.working = threading.Lock()
        """The lock that a process holds while it has a game or task to finish before it may exit.
        """

    def attach(self, pipe: int) -> None:
        """Watch the read end `pipe`, install this process's signal handlers, and unblock signals.

        Call this first in a process that was forked under `forking`. A stop signal then cuts the
        lifeline for this process alone. It must not wait for the command to cut it, because the
        same signal may have killed its engines, which would meanwhile be taken to have crashed.
        """
        for inherited in {self._woken, self._wake} - {-1}:
            os.close(inherited)
        self._pipe, self._cut = pipe, False
        self._woken, self._wake = os.pipe()
        on_stop_signals(self._cut_now)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def exit_when_cut(self, tidy: Callable[[], None]) -> None:
        """Start a thread that exits the process once the lifeline is cut and `working` is free.

        The thread calls `tidy` every second while the process is idle, and once before the exit.
        """

        def wait_and_exit() -> None:
            try:
                while not self.wait(1):
                    if self.working.acquire(blocking=False):
                        tidy()
                        self.working.release()
                self.working.acquire()
                tidy()
            finally:
                os._exit(0)

        threading.Thread(target=wait_and_exit, daemon=True).start()

    def is_set(self) -> bool:
        """Return whether the process must stop, as far as `wait` or a signal has shown."""
        return self._cut

    def wait(self, timeout: float | None = None) -> bool:
        """Wait up to `timeout` seconds for the lifeline to be cut, and return whether it is."""
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        poll.register(self._woken, select.POLLIN)
        if poll.poll(None if timeout is None else timeout * 1000):
            self._cut = True
        return self._cut

    def _cut_now(self, *_: object) -> None:
        self._cut = True
        os.write(self._wake, b".")


lifeline = Lifeline()


@contextmanager
def forking() -> Iterator[None]:
    """Block the stop signals during a fork, so that the child gets none before its `attach`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
