"""The resources that the processes of one worker share: CPU slots, folders and measured speeds."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from runner.games.errors import MissingError
from runner.games.process.poller import ProcessPoller
from runner.job import Job

from .slots import Need, Slots
from .speed import Speeds


def cpus() -> set[int]:
    """Return the numbers of the CPUs that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def cores() -> int:
    """Return how many CPUs this process may use."""
    return len(cpus())


@dataclass(frozen=True)
class Machine:
    """One worker's view of its host. It is created before the worker's processes are forked."""

    home: Path
    slots: Slots
    """The worker's own slots, one for each of its `--jobs`."""
    host_slots: Slots
    """The slots that all workers on the host share. A game holds both kinds."""
    cores: int
    """The most engine threads that timed games may use together."""
    syzygy: str = ""
    speeds: Speeds = field(default_factory=Speeds)
    pins_cpus: bool = False
    oversubscribes: bool = False

    def take(self, job: Job | None) -> bool:
        """Try to take the worker's and the host's slots for `job`, or one slot for None.

        Return whether they are all held. This does not wait: after False, call it again soon or
        call `give_back`.
        """
        need = self.need(job)
        if not self.slots.take(need):
            self.host_slots.give_back()
            return False
        width = min(need.slots, self.slots.for_timed if need.timed else self.slots.count)
        own_cores = self.pins_cpus or (need.timed and not self.oversubscribes)
        self.host_slots.skip_suspended_set()
        is_taken = self.host_slots.take(Need(width, own_cores))
        # A timed game that still waits is announced too, so that a build makes room for it.
        return self.host_slots.announce(timed=need.timed) and is_taken

    def take_host(self, poller: ProcessPoller) -> None:
        """Wait until no game or build runs on the host, and hold its cores until `give_back`."""
        everything = Need(self.host_slots.for_timed, timed=True)
        self.host_slots.wait_for(everything, poller, "A speed test waits for other games to end.")
        self.host_slots.pin()

    def give_back(self) -> None:
        """Release all slots that this process holds."""
        self.host_slots.give_back()
        self.slots.give_back()

    def need(self, job: Job | None) -> Need:
        """Return the slots that `job` needs, or one untimed slot for None.

        The sides think in turn, so a game needs the threads of the side that has more. If the job's
        bench is due, it needs all of the worker's slots.
        """
        if not job:
            return Need()
        if job.bench and self.speeds.is_due(job.bench):
            return Need(self.slots.count, timed=True)
        return Need(max(job.white.threads, job.black.threads), job.is_timed)

    def require_cores(self, job: Job) -> None:
        """Raise MissingError if `job` is timed and a side has more threads than there are cores."""
        for side, seat in (("white", job.white), ("black", job.black)):
            if job.is_timed and seat.threads > self.cores:
                raise MissingError(
                    f"its {seat.threads} threads need as many cores in a timed game, and the "
                    f"worker has {self.cores} and was not told to oversubscribe them",
                    side=side,
                )
