"""What the processes of one worker have in common."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from runner.games.errors import MissingError
from runner.job import Job

from .slots import Need, Slots
from .speed import Speeds


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Machine:
    home: Path
    slots: Slots
    cores: int
    """The most threads that timed games may have together."""
    syzygy: str = ""
    speeds: Speeds = field(default_factory=Speeds)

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
