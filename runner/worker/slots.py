"""A worker's slots, which its processes take for their games.

Each slot is one byte of a file that they share, held by a POSIX lock. So a killed process frees
its slots, and nothing can stay wedged.
"""

import fcntl
import itertools
import logging
import os
import struct
import tempfile
import time
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from runner.games.process.poller import ProcessPoller

# Whoever gathers slots holds this byte, so that two never wait for each other's.
_GATE = 0
# Untimed games are limited by their worker's slots, so a host has more than they can take.
_HOST_SLOTS = 1024
# For each slot, the file has the ID of the process that took it last.
_HOLDER = struct.Struct("=I")
# A process that has its slots looks no more often than this for suspended ones.
_LOOK_SECONDS = 0.25
# Whoever plays a timed game shares a lock on this many bytes, far behind the slots. There is one
# for each process ID, so that two processes that test the lock never meet each other's test.
_TIMED_BYTES = 2**32
_WAIT_SECONDS, _SILENT_WAITS = 0.05, 40
log = logging.getLogger(__name__)


class Need(NamedTuple):
    slots: int = 1
    timed: bool = False


class Slots:
    """Make it before the processes are forked. Timed games keep to the first `cores` slots, and
    while one is played the others stay empty."""

    def __init__(
        self, count: int, cores: int, *, pin: bool = False, file: IO[bytes] | None = None
    ) -> None:
        self.count, self.for_timed = count, min(count, cores)
        self._cpus = sorted(os.sched_getaffinity(0), reverse=True) if pin else []
        self._file = file or tempfile.TemporaryFile()  # noqa: SIM115 (it lasts with the worker)
        self._held: list[int] = []
        self._pinned: list[int] = []
        self._met: Need | None = None
        self._was_timed = self.announces_timed = False
        self._first_byte, self._next_look = 0, 0.0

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

    def wait_for(self, need: Need, poller: ProcessPoller, if_slow: str) -> None:
        """Take what is needed, however long that takes. `if_slow` is logged if it does."""
        for waits in itertools.count():
            self.pass_over_suspended()
            if self.take(need):
                return
            if waits == _SILENT_WAITS:
                log.warning("%s", if_slow)
            poller.pause(_WAIT_SECONDS)

    def announce(self, *, timed: bool) -> bool:
        """Tell builds whether this process plays a timed game. If False, ask again soon."""
        how = fcntl.LOCK_SH if timed else fcntl.LOCK_UN
        if timed != self.announces_timed and self._lock_bytes(how, self._timed_start, _TIMED_BYTES):
            self.announces_timed = timed
        return timed == self.announces_timed

    def others_play_timed(self) -> bool:
        own_byte = self._timed_start + os.getpid()
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, own_byte)
        except (BlockingIOError, PermissionError):
            return True
        self._lock_bytes(fcntl.LOCK_UN, own_byte)
        return False

    @property
    def _timed_start(self) -> int:
        return (self._first_byte + 1) * _TIMED_BYTES

    @property
    def met(self) -> Need | None:
        """The need for which it holds its slots. None until it has all of them."""
        return self._met

    @property
    def held(self) -> list[int]:
        """The numbers of its slots, from 1. Empty until it has all that it needs."""
        return self._held if self._met else []

    def give_back(self) -> None:
        self._lock(fcntl.LOCK_UN, _GATE, self.count + 1)
        self._held, self._met, self._was_timed = [], None, False
        self.announce(timed=False)

    def close(self) -> None:
        self._file.close()

    def make_way(self) -> None:
        """Between games, give back what it holds if another process is waiting for slots."""
        if self._met and self._is_first():
            self._lock(fcntl.LOCK_UN, _GATE)

    def pin(self) -> bool:
        """Move to the cores of its slots, if it is to. True if they are others than before."""
        if not self._cpus or sorted(self._held) == self._pinned:
            return False
        self._pinned = sorted(self._held)
        os.sched_setaffinity(0, {self._cpus[slot - 1] for slot in self._held})
        return True

    def pass_over_suspended(self) -> None:
        """Use the first set of slots in which none is held by a suspended process.

        A command keeps its locks after Ctrl+Z, for any length of time, although it uses no core.
        So the file has further sets of slots, and all other processes move on to the same one.
        """
        if self._met and time.monotonic() < self._next_look:
            return
        first_byte, self._next_look = 0, time.monotonic() + _LOOK_SECONDS
        while self._has_suspended_holder(first_byte):
            first_byte += self.count + 1
        if first_byte != self._first_byte:
            self.give_back()
            self._first_byte = first_byte

    def _has_suspended_holder(self, first_byte: int) -> bool:
        size = _HOLDER.size
        written = os.pread(self._file.fileno(), size * (self.count + 1), size * first_byte)
        for byte, (pid,) in enumerate(_HOLDER.iter_unpack(written), first_byte):
            if pid and pid != os.getpid() and _is_suspended(pid):
                if not self._lock_bytes(fcntl.LOCK_EX, byte):
                    return True
                self._lock_bytes(fcntl.LOCK_UN, byte)
        return False

    def _is_first(self) -> bool:
        """Take the gate, or else make way for whoever has it."""
        if not (has_gate := self._lock(fcntl.LOCK_EX, _GATE)):
            self.give_back()
        return has_gate

    def _lock(self, how: int, slot: int, length: int = 1) -> bool:
        return self._lock_bytes(how, self._first_byte + slot, length)

    def _lock_bytes(self, how: int, start: int, length: int = 1) -> bool:
        try:
            fcntl.lockf(
                self._file, how if how == fcntl.LOCK_UN else how | fcntl.LOCK_NB, length, start
            )
        except (BlockingIOError, PermissionError):
            return False
        if how == fcntl.LOCK_EX:
            # A full disk must not stop the games.
            with suppress(OSError):
                os.pwrite(self._file.fileno(), _HOLDER.pack(os.getpid()), _HOLDER.size * start)
        return True


def _is_suspended(pid: int) -> bool:
    """Return whether Linux lists the process as stopped. Its state follows its name."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"T"
    except OSError:
        return False


def of_host(cpus: Collection[int], *, pin: bool) -> Slots:
    """Return the slots that this user's workers on these CPUs share, whatever their arena."""
    name = f"engine-arena-{os.getuid()}-{zlib.crc32(repr(sorted(cpus)).encode()):08x}.lock"
    path = Path(tempfile.gettempdir(), name)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    return Slots(_HOST_SLOTS + len(cpus), len(cpus), pin=pin, file=os.fdopen(descriptor, "r+b"))
