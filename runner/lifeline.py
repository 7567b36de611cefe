"""How each process of a cluster learns that it must stop.

The command alone holds the write end of a pipe, so its death, however it comes, reaches every
process as the end of that pipe. Unlike a shared lock, a pipe cannot be left wedged by a kill.
"""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Lifeline:
    """One process's view. It has the `is_set` and `wait` that django-q2 expects of an event."""

    def __init__(self) -> None:
        self._pipe = self._woken = self._wake = -1
        self._cut = False
        self.working = threading.Lock()
        """Held while there is a game to be settled before the process may end."""

    def attach(self, pipe: int) -> None:
        """Call it first in a forked process, whose signals are still blocked."""
        for inherited in {self._woken, self._wake} - {-1}:
            os.close(inherited)
        self._pipe, self._cut = pipe, False
        self._woken, self._wake = os.pipe()
        # Handlers, not SIG_IGN, which engines would inherit. A terminal's signals reach the
        # command too, and it decides.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGHUP, lambda *_: None)
        signal.signal(signal.SIGTERM, self._terminated)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def exit_when_cut(self, tidy: Callable[[], None]) -> None:
        """`tidy` is called every second that the process is not working, and before it ends."""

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
        return self._cut

    def wait(self, timeout: float | None = None) -> bool:
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        poll.register(self._woken, select.POLLIN)
        if poll.poll(None if timeout is None else timeout * 1000):
            self._cut = True
        return self._cut

    def _terminated(self, *_: object) -> None:
        self._cut = True
        os.write(self._wake, b".")


lifeline = Lifeline()


@contextmanager
def forking() -> Iterator[None]:
    """Keep signals from a child until it has handlers of its own."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
