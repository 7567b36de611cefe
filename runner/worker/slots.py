"""CPU slots, which limit how many games a worker's processes, or a host's workers, play at once.

A game takes one slot for each engine thread. Each slot is one byte of a shared file, and is held
with a POSIX lock. So a killed process frees its slots, and no slot can stay blocked.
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

_GATE = 0
"""The byte that a process locks while it collects slots, so that two never deadlock."""
_HOST_SLOTS = 1024
"""A host's slots beyond its cores: ample, since only their worker's slots limit untimed games."""
_HOLDER = struct.Struct("=I")
"""The format in which the file records, for each slot, the ID of the process that took it last."""
_LOOK_SECONDS = 0.25
"""How often a process that has its slots checks for suspended holders of other slots."""
_TIMED_BYTES = 2**32
"""The length of a range, far behind the slots, on which all timed games hold a shared lock.

It has one byte for each process ID. A process tests the lock on its own byte, so that two tests
never mistake each other for a timed game.
"""
_WAIT_SECONDS, _SILENT_WAITS = 0.05, 40
log = logging.getLogger(__name__)


class Need(NamedTuple):
    """How many slots a game needs, and whether it is timed and so needs cores to itself."""

    slots: int = 1
    timed: bool = False


class Slots:
    """A set of `count` slots that several processes share, and this process's hold on them.

    Create it before the processes are forked, or give them the same `file`. Timed games use only
    the first `cores` slots, and while one is played the slots after those stay empty. With `pin`,
    each of the first slots stands for one CPU.
    """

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
        """Try to hold exactly the slots for `need`, without waiting. Return whether they are held.

        A need for more slots than it may use is met by all the usable ones. After False, this
        process may be first in line and keep the slots that it has collected. So call this again
        soon, or call `give_back`.
        """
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
        """Wait until the slots for `need` are held. Log the message `if_slow` after two seconds."""
        for waits in itertools.count():
            self.skip_suspended_set()
            if self.take(need):
                return
            if waits == _SILENT_WAITS:
                log.warning("%s", if_slow)
            poller.pause(_WAIT_SECONDS)

    def announce(self, *, timed: bool) -> bool:
        """Signal to the builds on this host whether this process is playing a `timed` game.

        Return False if the signal could not be set yet, and the caller must try again soon.
        """
        how = fcntl.LOCK_SH if timed else fcntl.LOCK_UN
        if timed != self.announces_timed and self._lock_bytes(how, self._timed_start, _TIMED_BYTES):
            self.announces_timed = timed
        return timed == self.announces_timed

    def others_play_timed(self) -> bool:
        """Return whether another process has announced a timed game."""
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
        """The need for which this process holds its slots, or None until it has all of them."""
        return self._met

    @property
    def held(self) -> list[int]:
        """The numbers of this process's slots, from 1.

        The list is empty until it has all of them.
        """
        return self._held if self._met else []

    def give_back(self) -> None:
        """Release this process's slots, its place in line, and its announcement of a timed game."""
        self._lock(fcntl.LOCK_UN, _GATE, self.count + 1)
        self._held, self._met, self._was_timed = [], None, False
        self.announce(timed=False)

    def close(self) -> None:
        self._file.close()

    def release_if_wanted(self) -> None:
        """Release this process's slots if another process is waiting. Call this between games."""
        if self._met and self._is_first():
            self._lock(fcntl.LOCK_UN, _GATE)

    def pin(self) -> bool:
        """Bind this process to the CPUs of its slots if pinning is on.

        Return whether those CPUs have changed. Engines that already run stay on the old ones.
        """
        if not self._cpus or sorted(self._held) == self._pinned:
            return False
        self._pinned = sorted(self._held)
        os.sched_setaffinity(0, {self._cpus[slot - 1] for slot in self._held})
        return True

    def skip_suspended_set(self) -> None:
        """Switch to the first set of slots in which no slot is held by a suspended process.

        After Ctrl+Z a command keeps its locks indefinitely, although it uses no core. So the file
        has further sets of slots, and all other processes move to the same one.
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
        """Return whether a suspended process holds a slot in the set starting at `first_byte`."""
        size = _HOLDER.size
        written = os.pread(self._file.fileno(), size * (self.count + 1), size * first_byte)
        for byte, (pid,) in enumerate(_HOLDER.iter_unpack(written), first_byte):
            if pid and pid != os.getpid() and _is_suspended(pid):
                if not self._lock_bytes(fcntl.LOCK_EX, byte):
                    return True
                self._lock_bytes(fcntl.LOCK_UN, byte)
        return False

    def _is_first(self) -> bool:
        """Try to become first in line by locking `_GATE`, and return whether that worked.

        If another process is first, release all slots so that it can take them.
        """
        if not (has_gate := self._lock(fcntl.LOCK_EX, _GATE)):
            self.give_back()
        return has_gate

    def _lock(self, how: int, slot: int, length: int = 1) -> bool:
        return self._lock_bytes(how, self._first_byte + slot, length)

    def _lock_bytes(self, how: int, start: int, length: int = 1) -> bool:
        """Lock or unlock `length` bytes from `start` without waiting.

        Return False if they are taken.
        """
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
    """Return whether Linux lists the process `pid` as stopped, as it is after Ctrl+Z."""
    try:
        # The state is the first field after the process's name, which is in parentheses.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"T"
    except OSError:
        return False


def of_host(cpus: Collection[int], *, pin: bool) -> Slots:
    """Return the slots that all of this user's workers on `cpus` share, even across arenas."""
    name = f"engine-arena-{os.getuid()}-{zlib.crc32(repr(sorted(cpus)).encode()):08x}.lock"
    path = Path(tempfile.gettempdir(), name)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    return Slots(_HOST_SLOTS + len(cpus), len(cpus), pin=pin, file=os.fdopen(descriptor, "r+b"))
