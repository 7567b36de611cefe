"""A worker's slots, which its processes take for their games.

Each slot is one byte of a file that they share, held by a POSIX lock. So a killed process frees
its slots, and nothing can stay wedged.
"""

import fcntl
import os
import tempfile
from typing import NamedTuple

# Whoever gathers slots holds this byte, so that two never wait for each other's.
_GATE = 0


class Need(NamedTuple):
    slots: int = 1
    timed: bool = False


class Slots:
    """Make it before the processes are forked. Timed games keep to the first `cores` slots, and
    while one is played the others stay empty."""

    def __init__(self, count: int, cores: int, *, pin: bool = False) -> None:
        self.count, self.for_timed = count, min(count, cores)
        self._cpus = sorted(os.sched_getaffinity(0), reverse=True) if pin else []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the worker)
        self._held: list[int] = []
        self._pinned: list[int] = []
        self._met: Need | None = None
        self._was_timed = False

    def take(self, need: Need) -> bool:
        """Hold what is needed and no more, without waiting. False leaves this process first in
        line with what it has gathered: ask again soon, or `give_back`."""
        if need == self._met:
            return True
        usable = self.for_timed if need.timed else self.count
        wanted, self._met = min(need.slots, usable), None
        kept = [slot for slot in self._held if slot <= usable][:wanted]
        for slot in set(self._held).difference(kept):
            self._lock(fcntl.LOCK_UN, slot)
        if self._was_timed and self.count > self.for_timed:
            self._lock(fcntl.LOCK_UN, self.for_timed + 1, self.count - self.for_timed)
        self._held, self._was_timed = kept, need.timed
        if len(kept) < wanted:
            if not self._is_first():
                return False
            for slot in sorted(range(1, usable + 1), key=lambda slot: slot not in self._pinned):
                if len(kept) < wanted and slot not in kept and self._lock(fcntl.LOCK_EX, slot):
                    kept.append(slot)
        beyond = self.count - usable
        if len(kept) < wanted or (beyond and not self._lock(fcntl.LOCK_SH, usable + 1, beyond)):
            self._is_first()
            return False
        self._lock(fcntl.LOCK_UN, _GATE)
        self._met = need
        return True

    def give_back(self) -> None:
        self._lock(fcntl.LOCK_UN, _GATE, self.count + 1)
        self._held, self._met, self._was_timed = [], None, False

    def pin(self) -> bool:
        """Move to the cores of its slots, if it is to. True if they are others than before."""
        if not self._cpus or sorted(self._held) == self._pinned:
            return False
        self._pinned = sorted(self._held)
        os.sched_setaffinity(0, {self._cpus[slot - 1] for slot in self._held})
        return True

    def _is_first(self) -> bool:
        """Take the gate, or else make way for whoever has it."""
        if not (has_gate := self._lock(fcntl.LOCK_EX, _GATE)):
            self.give_back()
        return has_gate

    def _lock(self, how: int, start: int, length: int = 1) -> bool:
        try:
            fcntl.lockf(
                self._file, how if how == fcntl.LOCK_UN else how | fcntl.LOCK_NB, length, start
            )
        except (BlockingIOError, PermissionError):
            return False
        return True
