"""What the processes of one worker have in common."""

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
    return len(cpus())


@dataclass(frozen=True)
class Machine:
    home: Path
    slots: Slots
    host_slots: Slots
    """A game holds these as well. Other workers on the host take from them too."""
    cores: int
    """The most threads that timed games may have together."""
    syzygy: str = ""
    speeds: Speeds = field(default_factory=Speeds)
    pins_cpus: bool = False
    oversubscribes: bool = False

    def take(self, job: Job | None) -> bool:
        """Hold the worker's slots and the host's for a job, as `Slots.take` does."""
        need = self.need(job)
        if not self.slots.take(need):
            self.host_slots.give_back()
            return False
        width = min(need.slots, self.slots.for_timed if need.timed else self.slots.count)
        own_cores = self.pins_cpus or (need.timed and not self.oversubscribes)
        self.host_slots.pass_over_suspended()
        is_taken = self.host_slots.take(Need(width, own_cores))
        # A timed game that still waits is announced too, so that a build makes room for it.
        return self.host_slots.announce(timed=need.timed) and is_taken

    def take_host(self, poller: ProcessPoller) -> None:
        """Wait until no game or build of this or any other worker runs here, and keep it so."""
        everything = Need(self.host_slots.for_timed, timed=True)
        self.host_slots.wait_for(everything, poller, "A speed test waits for other games to end.")
        self.host_slots.pin()

    def give_back(self) -> None:
        self.host_slots.give_back()
        self.slots.give_back()

    def need(self, job: Job | None) -> Need:
        """The sides think in turn, so the wider one counts. A bench has the machine to itself."""
        if not job:
            return Need()
        if job.bench and self.speeds.is_due(job.bench):
            return Need(self.slots.count, timed=True)
        return Need(max(job.white.threads, job.black.threads), job.is_timed)

    def require_cores(self, job: Job) -> None:
        """Raises MissingError."""
        for side, seat in (("white", job.white), ("black", job.black)):
            if job.is_timed and seat.threads > self.cores:
                raise MissingError(
                    f"its {seat.threads} threads need as many cores in a timed game, and the "
                    f"worker has {self.cores} and was not told to oversubscribe them",
                    side=side,
                )
