"""Measures how long an engine has waited for a CPU, from Linux's /proc/PID/task/*/schedstat."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .child import Process

# Every move waits a little for its wake-up, so the waits of earlier moves excuse an engine only if
# they exceed this share of those moves' time. That takes an overloaded machine.
OVERLOADED_SHARE = 0.2
# Reading /proc takes as long as a very quick move. So a move reuses the previous reading if that is
# no older than this share of the move time. For the same reason, games with a move time list an
# engine's processes at most once in `LIST_SECONDS`.
TOLERATED_SHARE = 0.02
LIST_SECONDS = 1
IS_AVAILABLE = Path("/proc/self/schedstat").exists()
_Times = dict[str, tuple[int, int]]
"""The nanoseconds that each thread has run and has waited for a CPU, by thread ID."""


class CpuWait:
    """Measures one engine's waits for a CPU, over all the games that its process plays.

    The referee uses them to tell an overloaded machine from an engine that oversteps its time.
    """

    def __init__(self, process: Process, threads: int) -> None:
        self._process, self._threads = process, threads
        self._listed = self._read_at = -math.inf
        self._latest: _Times = {}

    def begin_game(self, movetime_ms: int | None) -> None:
        self._tolerance = TOLERATED_SHARE * (movetime_ms or 0) / 1000
        if time.monotonic() - self._listed > LIST_SECONDS or not movetime_ms:
            self._pids, self._listed = self._process.family(), time.monotonic()
        self.begin_move(0)
        self._at_start = dict(self._at_move)

    def begin_move(self, used_before: float) -> None:
        """Take the reading at the start of a move. The earlier moves took `used_before` seconds."""
        self._used_before, self._began = used_before, time.monotonic()
        if self._began - self._read_at > self._tolerance:
            self._latest |= _read(self._pids)
            self._at_move, self._referee = dict(self._latest), _read([os.getpid()])
            self._read_at = self._began

    def seconds(self) -> float:
        """Return the seconds that the engine has lost by waiting for a CPU.

        The current move always counts. The game's earlier moves count if their waits exceed
        `OVERLOADED_SHARE`. Call this often during a search, because a thread's figures vanish from
        /proc when the thread ends.
        """
        self._latest |= _read(self._pids)
        # The referee's own wait counts too, because the answer stays unread in the pipe meanwhile.
        _, unread = _between(self._referee, _read([os.getpid()]))
        ran, waited = _between(self._at_move, self._latest)
        now = self._excusable_wait(waited + unread, ran, time.monotonic() - self._began)
        ran, waited = _between(self._at_start, self._at_move)
        before = self._excusable_wait(waited, ran, self._used_before)
        return now + (before if before > OVERLOADED_SHARE * self._used_before else 0)

    def _excusable_wait(self, waited: float, ran: float, elapsed: float) -> float:
        """Return `waited`, capped at the time in which the declared threads were not running.

        An engine that runs more threads than it declares competes with itself, which is no excuse.
        """
        return max(min(waited, elapsed - ran / self._threads), 0)


def _between(before: _Times, after: _Times) -> tuple[float, float]:
    """Return the seconds that all threads together ran and waited between two readings."""
    ran = waited = 0
    for thread, times in after.items():
        ran_before, waited_before = before.get(thread, (0, 0))
        ran, waited = ran + times[0] - ran_before, waited + times[1] - waited_before
    return ran / 1e9, waited / 1e9


def _read(pids: Iterable[int]) -> _Times:
    """Return the current figures for all threads of the processes `pids`.

    This runs before timed moves, so it avoids `pathlib`, which would take several times as long.
    """
    found = {}
    for pid in pids:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208
                path = f"/proc/{pid}/task/{thread}/schedstat"
                with suppress(OSError), open(path, "rb", 0) as file:  # noqa: PTH123
                    ran, waited, _ = file.read(100).split()
                    found[thread] = int(ran), int(waited)
    return found
