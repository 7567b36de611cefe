"""Claim, play, report, and again. Every lease is settled, whatever happens."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from registry.errors import ArenaError, ConflictError, LostLeaseError
from registry.outcomes import BLACK, SIDES, VOID, WHITE, Termination
from runner.games import engine_pool, protocols, referee
from runner.games.errors import EngineError, MissingError, RefereeError, StoppedError
from runner.games.process.poller import ProcessPoller, Stop
from runner.job import Job, Outcome, Played, Seat, UnknownJobError
from runner.sources import JobSource, Lease, SourceDownError

from . import builds, files
from .watcher import Watcher

LINGER_SECONDS = 2
log = logging.getLogger(__name__)


class WorkerLoop:
    """There is one for each worker process, and its idle engines outlast a call to `play_for`."""

    def __init__(
        self, source: JobSource, home: Path, stopping: Callable[[], bool], syzygy: str = ""
    ) -> None:
        self.source, self.home, self.stopping, self.syzygy = source, home, stopping, syzygy
        self.poller = ProcessPoller(self._stop)
        self.engines = engine_pool.EnginePool(self.poller)
        self.watcher = Watcher(source, lambda: self.poller.position())  # noqa: PLW0108 (rebound)

    def play_for(self, seconds: float) -> None:
        """Claim games for this long, or until there are none or the source is down."""
        started = busy = time.monotonic()
        with self.watcher, suppress(StoppedError, SourceDownError):
            while not self.stopping() and time.monotonic() < started + seconds:
                if lease := self.source.claim():
                    self._play(lease)
                    self.close_idle_engines()
                    busy = time.monotonic()
                elif (idle := time.monotonic() - busy) < LINGER_SECONDS:
                    # The next wave usually follows within moments, so look often at first.
                    self.poller.pause(min(0.002 + idle / 10, 0.05))
                else:
                    return

    def close_idle_engines(self) -> None:
        """Those that have waited too long for a game; all of them once the worker is stopping."""
        self.engines.close_idle(0 if self.stopping() else engine_pool.IDLE_SECONDS)

    def _stop(self) -> Stop:
        if self.watcher.lost():
            return Stop.NOW
        return Stop.SOON if self.stopping() else Stop.NO

    def _play(self, lease: Lease) -> None:
        with self.watcher.watching(lease):
            settle = self._attempt(lease)
            try:
                with suppress(LostLeaseError):
                    settle()
            except ArenaError as error:
                self.source.fail(lease, str(error))

    def _attempt(self, lease: Lease) -> Callable[[], None]:
        """Play, and return the one call that tells the source how it went."""
        source = self.source
        try:
            job = Job.from_json(lease.job, protocols.PROTOCOLS)
            if job.white.capped or job.black.capped:
                self.watcher.end_with_lease()
            return partial(source.report, lease, self._referee(job))
        except UnknownJobError as error:
            return partial(source.decline, lease, str(error))
        except MissingError as error:
            return partial(source.decline, lease, str(error), error.side)
        except StoppedError:
            cause = "Its lease could not be renewed."
        except (RefereeError, SourceDownError) as error:
            cause = str(error)
        except Exception as error:
            log.exception("Match %s failed in the worker.", lease.match)
            return partial(source.fail, lease, f"Worker {source.worker} failed: {error!r}")
        if self._stop() is Stop.SOON:
            return partial(source.release, lease)
        return partial(source.fail, lease, cause)

    def _referee(self, job: Job) -> Played:
        seats = {side: files.pinned(job.seat(side), self.source) for side in SIDES}
        if job.checks_files:
            for side, seat in seats.items():
                try:
                    files.require_unchanged(seat)
                except ConflictError as error:
                    return Played(Outcome(VOID, Termination.ARTIFACT_CHANGED, str(error), side))
        for side in SIDES:
            try:
                seats[side] = self._installed(seats[side])
            except MissingError as error:
                error.side = side
                raise
            except builds.BuildError as error:
                outcome = Outcome(VOID, Termination.BUILD_FAILURE, error.reason, side)
                tail = {"stderr": error.log[-builds.QUOTED_LINES :]}
                return Played(
                    outcome, log="\n".join([*error.log, error.reason, ""]), diagnostics=tail
                )
        job = replace(job, white=seats[WHITE], black=seats[BLACK], syzygy=self.syzygy)
        try:
            job.conditions.require_playable(job.game)
        except ArenaError as error:
            return Played(Outcome(VOID, Termination.START_FAILURE, str(error)))
        for side in SIDES:
            if self._ignores_node_limit(seat := job.seat(side), job):
                reason = f"{seat.engine} ignores --nodes, which would be unfair to the others."
                return Played(Outcome(VOID, Termination.START_FAILURE, reason, side))
        return referee.play(job, self.engines)

    def _installed(self, seat: Seat) -> Seat:
        source = self.source
        seat = builds.built_seat(seat, self.home, source.fetch, source.agree_on_bench, self._stop)
        return files.installed(seat, self.home, source.fetch)

    def _ignores_node_limit(self, seat: Seat, job: Job) -> bool:
        """One that cannot start stays untried, and its game will tell why."""
        if not seat.limit.nodes or not seat.protocol:
            return False
        if seat.honours_nodes is not None:
            return not seat.honours_nodes
        try:
            problem = protocols.node_limit_problem(seat, job, self.poller)
        except (EngineError, MissingError):
            return False
        self.source.note_node_limit(seat.engine, honoured=not problem)
        return bool(problem)
