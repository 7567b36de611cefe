"""Where a worker's jobs come from, and where all that it learns goes."""

import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

from runner.job import File
from runner.messages import (
    Death,
    Declined,
    Ending,
    Failed,
    Finding,
    Lease,
    SelfPlayLease,
    ShardReport,
    SpeedJob,
    SpeedRound,
    Work,
)

FIRST_PAUSE = 0.1
PATIENCE_WHEN_STOPPING = 10
F = TypeVar("F", bound=Finding)
log = logging.getLogger(__name__)


class SourceDownError(Exception):
    """The source cannot be reached for now."""


class TurnedAwayError(SourceDownError):
    """The source will not have this worker until somebody acts, so waiting is of no use."""


def _new_token() -> str:
    """The worker chooses a lease's token, so a claim whose reply was lost finds its work again.

    The token begins with the process's ID, so a dead process's work can be found too.
    """
    return f"{os.getpid()}-{uuid4().hex}"


class JobSource(ABC):
    """One process's way to `runner.services.dispatch`, which has a function for each call.

    Any call may raise SourceDownError, and all are safe to repeat.
    """

    worker: str
    stopping: Callable[[], bool]
    look_seconds: float
    """How often the source may be asked whether a lease still holds."""
    poll_seconds: tuple[float, float]
    """The shortest and the longest pause between claims that find nothing."""
    retry_seconds: float
    """The longest pause before a call that failed is repeated."""
    _turn: object = None
    """What this process has been playing. Only the queue reads it."""

    @abstractmethod
    def sign_on(self) -> None: ...

    def heartbeat(self, death: Death | None = None) -> str:
        """Return why the worker gets no games, if it is drained or paused."""
        return str(self._ask("heartbeat", death=death))

    def sign_off(self) -> None:
        """Give back what the worker's processes held. Call it once they have ended."""
        self._insist("sign-off")

    def poll(self, *, insist: bool = False) -> Work:
        return cast("Work", self._insist("poll") if insist else self._ask("poll"))

    def claim(self, games: int = 1) -> Lease | SelfPlayLease | None:
        """Return the next games, or None if there is none for this worker now.

        There are up to `games` matches if they are of the last lease's run, and otherwise one.
        """
        asked = {"token": _new_token(), "turn": self._turn, "games": games}
        try:
            lease, self._turn = self._ask("claim", **asked, again=False)
        except SourceDownError:
            lease, self._turn = self._insist("claim", **asked, again=True)
        return cast("Lease | SelfPlayLease | None", lease)

    def renew(self, lease: Lease, matches: list[int], position: str | None = "") -> list[int]:
        """Return those of the matches that the lease still holds. The first is in `position`.

        With None for a position, the lease is not renewed, and nothing is written.
        """
        return list(self._ask("renew", token=lease.token, matches=matches, position=position))

    def settle(
        self,
        lease: Lease,
        endings: Mapping[int, Ending],
        *,
        goes_on: bool = False,
        insist: bool = True,
    ) -> None:
        """End these games, by their match IDs. Those that the lease has lost are passed over.

        If the lease `goes_on` with further games, the results are only stored for now.
        """
        call, own = self._insist if insist else self._ask, {"run": lease.run, "token": lease.token}
        if warning := call("settle", **own, endings=[*endings.items()], goes_on=goes_on):
            log.warning("%s", warning)

    def tell(self, finding: F) -> F:
        """Store a finding, and return the one that stands, which may be an earlier one."""
        return cast("F", self._insist("tell", finding=finding))

    def renew_selfplay(self, lease: SelfPlayLease) -> str:
        """Keep a self-play lease, and return whether to go on with it or when to report."""
        return str(self._ask("renew-selfplay", token=lease.token))

    def report_shard(
        self, lease: SelfPlayLease, shard: ShardReport, problem: Declined | None
    ) -> None:
        """End a self-play lease with the games that were played of it."""
        self._insist("report-shard", run=lease.run, token=lease.token, shard=shard, problem=problem)

    def claim_speed_test(self) -> SpeedJob | None:
        return cast("SpeedJob | None", self._insist("claim-speed", token=_new_token()))

    def report_speed(self, job: SpeedJob, measured: SpeedRound | None) -> bool:
        """Renew a speed test's lease and store any round. Return whether more are wanted."""
        call = self._insist if measured else self._ask
        return bool(call("report-speed", run=job.run, token=job.token, measured=measured))

    def release_speed_test(self, job: SpeedJob, problem: Failed | Declined | None) -> None:
        self._insist("release-speed", token=job.token, problem=problem)

    @abstractmethod
    def fetch(self, file: File) -> Path:
        """Return an intact copy of a stored file on this host. Raise ArenaError if none exists."""

    def close(self) -> None:  # noqa: B027 (only a database has a connection for each thread)
        """Close the calling thread's connection."""

    @abstractmethod
    def _ask(self, call: str, **arguments: object) -> Any:
        """Try a call once."""

    def _insist(self, call: str, **arguments: object) -> Any:
        """Repeat a call until it gets through, or for a few seconds once the worker is stopping."""
        pause, give_up = FIRST_PAUSE, None
        while True:
            try:
                return self._ask(call, **arguments)
            except TurnedAwayError:
                raise
            except SourceDownError:
                if give_up is None and self.stopping():
                    give_up = time.monotonic() + PATIENCE_WHEN_STOPPING
                if give_up is not None and time.monotonic() > give_up:
                    raise
            time.sleep(min(pause, self.retry_seconds))
            pause = min(2 * pause, self.retry_seconds)
