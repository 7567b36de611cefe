"""How long an engine was kept from a CPU, as Linux tells in /proc/PID/task/*/schedstat."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .child import Process

# Every move waits a little for its wake-up. Only on an overloaded machine does that add up to this.
OVERLOADED_SHARE = 0.2
# A reading costs as much as an instant move. So a move begins with the last one, if that is no
# older than this part of the move time, and an engine's processes are listed once a second.
TOLERATED_SHARE = 0.02
LIST_SECONDS = 1
IS_AVAILABLE = Path("/proc/self/schedstat").exists()
_Times = dict[str, tuple[int, int]]
"""For each thread, the nanoseconds that it has run, and those that it has waited to."""


class CpuWait:
    """Measures one engine's waits for a CPU, over all the games that its process plays."""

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
        """`used_before` is the time of its earlier moves."""
        self._used_before, self._began = used_before, time.monotonic()
        if self._began - self._read_at > self._tolerance:
            self._latest |= _read(self._pids)
            self._at_move, self._referee = dict(self._latest), _read([os.getpid()])
            self._read_at = self._began

    def seconds(self) -> float:
        """What the machine has cost it: in this move, and in those before if that was much.

        Ask often while it searches, because a thread that ends takes its figures with it.
        """
        self._latest |= _read(self._pids)
        # An answer also lies in the pipe while the referee waits for a CPU.
        _, unread = _between(self._referee, _read([os.getpid()]))
        ran, waited = _between(self._at_move, self._latest)
        now = self._kept_out(waited + unread, ran, time.monotonic() - self._began)
        ran, waited = _between(self._at_start, self._at_move)
        before = self._kept_out(waited, ran, self._used_before)
        return now + (before if before > OVERLOADED_SHARE * self._used_before else 0)

    def _kept_out(self, waited: float, ran: float, elapsed: float) -> float:
        """An engine with more threads than it declares waits for itself, which is no excuse."""
        return max(min(waited, elapsed - ran / self._threads), 0)


def _between(before: _Times, after: _Times) -> tuple[float, float]:
    """The seconds run and waited."""
    ran = waited = 0
    for thread, times in after.items():
        ran_before, waited_before = before.get(thread, (0, 0))
        ran, waited = ran + times[0] - ran_before, waited + times[1] - waited_before
    return ran / 1e9, waited / 1e9


def _read(pids: Iterable[int]) -> _Times:
    """It runs before every timed move, where `pathlib` would take several times as long."""
    found = {}
    for pid in pids:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208
                path = f"/proc/{pid}/task/{thread}/schedstat"
                with suppress(OSError), open(path, "rb", 0) as file:  # noqa: PTH123
                    ran, waited, _ = file.read(100).split()
                    found[thread] = int(ran), int(waited)
    return found
