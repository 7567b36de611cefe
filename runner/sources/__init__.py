"""Where a worker's jobs come from, and where all that it learns goes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from registry.services.file_checks import Pinned
from runner.job import Answer, File, Greeting, Played


class SourceDownError(Exception):
    """The source cannot be reached for now."""


class TurnedAwayError(SourceDownError):
    """The source will not have this worker until somebody acts, so waiting is of no use."""


@dataclass(frozen=True)
class Lease:
    """The right to play one match, for `seconds` from each renewal."""

    match: int
    token: str
    seconds: float
    job: Mapping[str, Any]
    """As JSON, because the worker may not understand it."""


def new_token() -> str:
    """For a lease. It begins with the process's ID, so that a dead one's match can be found."""
    return f"{os.getpid()}-{uuid4().hex}"


class JobSource(ABC):
    """One process's view. Any call may raise SourceDownError, but those that settle a
    lease or store a finding first wait for as long as the worker is not stopping."""

    worker: str
    look_seconds: float
    """How often it may be asked whether a lease still holds."""
    poll_seconds: tuple[float, float]
    """The shortest and the longest pause between claims that find nothing."""

    @abstractmethod
    def sign_on(self) -> None: ...

    @abstractmethod
    def heartbeat(self) -> str:
        """Returns why the worker gets no games, if it is drained or paused."""

    @abstractmethod
    def sign_off(self) -> None:
        """After its processes have ended: give back what they held. Idempotent."""

    @abstractmethod
    def has_work(self) -> bool:
        """Whether there is a match to claim or an engine to greet."""

    @abstractmethod
    def note_death(self, pid: int, cause: str) -> None:
        """Fail the match of one of the worker's processes, without waiting for its lease."""

    @abstractmethod
    def greetings(self) -> list[Greeting]: ...

    @abstractmethod
    def answer(self, greeting: Greeting, answers: list[Answer]) -> None:
        """Set the pool's game, leave that to another worker, or fail the run."""

    @abstractmethod
    def claim(self) -> Lease | None:
        """None if there is nothing for this worker now."""

    @abstractmethod
    def renew(self, lease: Lease, position: str = "") -> None:
        """Raises LostLeaseError when the game must stop."""

    @abstractmethod
    def is_held(self, lease: Lease) -> bool:
        """It writes nothing."""

    @abstractmethod
    def report(self, lease: Lease, played: Played) -> None:
        """A repeat changes nothing. Raises LostLeaseError if the result is not wanted."""

    @abstractmethod
    def release(self, lease: Lease) -> None:
        """Give the match back unplayed, which is no failure. Raises LostLeaseError."""

    @abstractmethod
    def fail(self, lease: Lease, cause: str) -> None:
        """No engine is at fault: the match is played again, or is void the third time."""

    @abstractmethod
    def decline(
        self, lease: Lease, cause: str, side: str = "", build_log: Sequence[str] = ()
    ) -> None:
        """This worker cannot play one side, or the game at all. The match is left to another
        worker, and is void if there is none. `build_log` says that a build failed.
        Raises LostLeaseError."""

    @abstractmethod
    def fetch(self, file: File) -> Path:
        """An intact copy of a stored file on this host. Raises ArenaError if there is none, and
        SourceDownError if it may come at another try."""

    @abstractmethod
    def pin(self, engine: str, files: Pinned, *, anew: bool = False) -> Pinned:
        """Add files at an engine's first use on this host. Returns the pin that stands.

        `anew` replaces the pin of a host other than the engine's first. Raises MissingError if
        this host's copy may not play.
        """

    @abstractmethod
    def note_node_limit(self, engine: str, *, honoured: bool) -> None: ...

    @abstractmethod
    def agree_on_bench(self, engine: str, nodes: int) -> tuple[int, str]:
        """The count that every host must get, which is this one if it is the first, and whose
        it is."""

    @abstractmethod
    def disconnect(self) -> None:
        """The calling thread has finished with the source."""
