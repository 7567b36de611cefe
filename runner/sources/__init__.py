"""The `JobSource` interface, through which a worker gets its jobs and reports its results."""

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
"""The seconds before the first retry of a call. Each further pause is twice as long."""
PATIENCE_WHEN_STOPPING = 10
"""The seconds for which a stopping worker still retries a call."""
F = TypeVar("F", bound=Finding)
log = logging.getLogger(__name__)


class SourceDownError(Exception):
    """The database or the site cannot be reached at the moment, so the call may work later."""


class TurnedAwayError(SourceDownError):
    """The source refuses this worker until a person intervenes, so retrying is useless."""


def _new_token() -> str:
    """Return a token for a new lease.

    The worker chooses the token, so that a claim whose reply was lost can find its lease again. The
    token begins with the process's ID, so that a dead process's leases can be found too.
    """
    return f"{os.getpid()}-{uuid4().hex}"


class JobSource(ABC):
    """One worker process's client for the calls in `runner.services.dispatch`.

    A subclass provides the transport, by implementing `sign_on`, `fetch` and `_ask`. Any call may
    raise SourceDownError, and all calls are safe to repeat.
    """

    worker: str
    """The worker's name."""
    stopping: Callable[[], bool]
    """A function that returns whether the worker is shutting down."""
    look_seconds: float
    """The shortest interval between checks of whether a lease still holds."""
    poll_seconds: tuple[float, float]
    """The shortest and the longest pause between claims that find nothing."""
    retry_seconds: float
    """The longest pause before a failed call is retried."""
    _turn: object = None
    """Which run this process has been playing. It is only passed back to the next claim."""

    @abstractmethod
    def sign_on(self) -> None:
        """Create or reset the worker's row. The cluster calls this before it starts any process."""

    def heartbeat(self, death: Death | None = None) -> str:
        """Report that the worker is alive, and the `death` of one of its processes if there is one.

        Return why the worker gets no games if it is drained or paused, and otherwise "".
        """
        return str(self._ask("heartbeat", death=death))

    def sign_off(self) -> None:
        """Mark the worker as stopped and release its leases. Call this after its processes end.

        A foreground command's run is interrupted too.
        """
        self._insist("sign-off")

    def poll(self, *, insist: bool = False) -> Work:
        """Return the work that is waiting. With `insist`, retry while the source is down."""
        return cast("Work", self._insist("poll") if insist else self._ask("poll"))

    def claim(self, games: int = 1) -> Lease | SelfPlayLease | None:
        """Lease the next games, or return None if there are none for this worker at the moment.

        The lease has up to `games` matches if they belong to the same run as the last lease, and
        otherwise one. While the source is down, this call waits and retries.
        """
        asked = {"token": _new_token(), "turn": self._turn, "games": games}
        try:
            lease, self._turn = self._ask("claim", **asked, again=False)
        except SourceDownError:
            lease, self._turn = self._insist("claim", **asked, again=True)
        return cast("Lease | SelfPlayLease | None", lease)

    def renew(self, lease: Lease, matches: list[int], position: str | None = "") -> list[int]:
        """Renew `lease`, and return the IDs among `matches` that it still holds.

        `position` is the current position of the first match, which is stored for spectators. If it
        is None, the lease is only checked and nothing is written.
        """
        return list(self._ask("renew", token=lease.token, matches=matches, position=position))

    def settle(
        self,
        lease: Lease,
        endings: Mapping[int, Ending],
        *,
        more_to_come: bool = False,
        insist: bool = True,
    ) -> None:
        """Report how each leased match ended. Matches that `lease` has lost are skipped.

        `more_to_come` means that the lease has more games, so the results are stored but the run
        is not advanced yet. If the site or database is down, raise SourceDownError. With
        `insist`, retry instead, until shortly after the worker is told to stop.
        """
        call, lease_ids = (
            self._insist if insist else self._ask,
            {"run": lease.run, "token": lease.token},
        )
        if warning := call(
            "settle", **lease_ids, endings=[*endings.items()], more_to_come=more_to_come
        ):
            log.warning("%s", warning)

    def tell(self, finding: F) -> F:
        """Report `finding`, and return the finding that applies, which may be an earlier one.

        Raise LostLeaseError if this worker is no longer using the engine that `finding` is about.
        """
        return cast("F", self._insist("tell", finding=finding))

    def renew_selfplay(self, lease: SelfPlayLease) -> str:
        """Renew a self-play lease, and return `GO_ON`, `REPORT_AFTER_GAME` or `REPORT_NOW`."""
        return str(self._ask("renew-selfplay", token=lease.token))

    def report_shard(
        self, lease: SelfPlayLease, shard: ShardReport, problem: Declined | None
    ) -> None:
        """Report the games in `shard`, and end the self-play lease.

        `problem` says why this worker cannot continue the run, if it cannot.
        """
        self._insist("report-shard", run=lease.run, token=lease.token, shard=shard, problem=problem)

    def claim_speed_test(self) -> SpeedJob | None:
        """Lease a speed test, or return None if none is waiting for this worker."""
        return cast("SpeedJob | None", self._insist("claim-speed", token=_new_token()))

    def report_speed(self, job: SpeedJob, measured: SpeedRound | None) -> bool:
        """Renew a speed test's lease, and report the round `measured` unless it is None.

        Return whether the worker is to continue measuring.
        """
        call = self._insist if measured else self._ask
        return bool(call("report-speed", run=job.run, token=job.token, measured=measured))

    def release_speed_test(self, job: SpeedJob, problem: Failed | Declined | None) -> None:
        """End the lease on a speed test. `problem` says why it could not be measured, if so."""
        self._insist("release-speed", token=job.token, problem=problem)

    @abstractmethod
    def fetch(self, file: File) -> Path:
        """Return the path of an intact copy of a stored `file` on this host, fetching it if needed.

        The worker calls this for each stored artifact or tree that it uses. Raise ArenaError if no
        intact copy can be had, and SourceDownError if one may be available later.
        """

    def close(self) -> None:  # noqa: B027 (only a database has a connection for each thread)
        """Close the calling thread's connection, if any.

        Each helper thread calls this as it ends.
        """

    @abstractmethod
    def _ask(self, call: str, **arguments: object) -> Any:
        """Make the call named `call` in `dispatch.CALLS` once, and return its result.

        Raise SourceDownError if a retry may work, and TurnedAwayError if it cannot.
        """

    def _insist(self, call: str, **arguments: object) -> Any:
        """Make a call and return its result, retrying for as long as the source is down.

        Once the worker is stopping, raise SourceDownError after `PATIENCE_WHEN_STOPPING` seconds.
        TurnedAwayError is raised at once.
        """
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
