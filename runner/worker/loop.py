"""Claim, play, report, and again. Every lease is settled, whatever happens."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from registry.errors import ArenaError, ConflictError, LostLeaseError
from registry.games.outcomes import BLACK, SIDES, VOID, WHITE, Termination
from runner.games import engine_pool, protocols, referee
from runner.games.errors import EngineError, MissingError, RefereeError, StoppedError
from runner.games.process.poller import ProcessPoller, Stop
from runner.job import File, Job, Outcome, Played, Seat, UnknownJobError
from runner.messages import (
    Declined,
    Failed,
    Game,
    GameFinding,
    Lease,
    NodeLimitFinding,
    Question,
    Report,
    SelfPlayLease,
)
from runner.sources import JobSource, SourceDownError

from . import builds, chunk, files, probe, pruning, speed
from .chunk import Chunk
from .machine import Machine
from .selfplay import SelfPlayer
from .speed_test import SpeedTester
from .watcher import Watcher

LINGER_SECONDS = 2
SLOT_POLL_SECONDS = (0.001, 0.05)
SAME_NEED_SECONDS = 2
AFTER_TROUBLE_SECONDS = 5
SPEED_TEST_POLL_SECONDS = 5
log = logging.getLogger(__name__)


class _UnbuiltError(MissingError):
    """This host could not build one side of a game, or either."""

    def __init__(self, failures: Mapping[str, builds.BuildError]) -> None:
        reasons = dict.fromkeys(failure.reason for failure in failures.values())
        super().__init__(" ".join(reasons), side=next(iter(failures)) if len(failures) == 1 else "")
        self.build_log = tuple(
            line for one in failures.values() for line in one.log or [one.reason]
        )


class WorkerLoop:
    """There is one for each worker process, and its idle engines outlast a call to `play_for`."""

    def __init__(self, source: JobSource, machine: Machine, stopping: Callable[[], bool]) -> None:
        self.source, self.machine, self.stopping = source, machine, stopping
        self.poller = ProcessPoller(self._stop, fetch=source.fetch)
        self.engines = engine_pool.EnginePool(self.poller)
        self.watcher = Watcher(source, lambda: self.poller.position())  # noqa: PLW0108 (rebound)
        self.self_player = SelfPlayer(source, self.poller, self._attempt_in_turn, self._ready)
        self._last_job: Job | None = None
        self._has_waited = False
        self._chunk_size = 1

    def play_for(self, seconds: float) -> None:
        """Claim games for this long, or until there are none or the source is down."""
        until = time.monotonic() + seconds
        try:
            with self.watcher:
                work = self.source.poll(insist=True)
                self._answer(work.questions)
                if work.has_speed_test:
                    self._test_speed()
                self._play_until(until)
        except SourceDownError as error:
            log.warning("%s", error)
            self.machine.give_back()
            with suppress(StoppedError):
                self.poller.pause(AFTER_TROUBLE_SECONDS)
        except (StoppedError, LostLeaseError):
            pass
        finally:
            self.machine.give_back()

    def close_idle_engines(self) -> None:
        """Those that have waited too long for a game; all of them once the worker is stopping."""
        self.engines.close_idle(0 if self.stopping() else engine_pool.IDLE_SECONDS)

    def _stop(self) -> Stop:
        if self.watcher.lost() or self.self_player.order == SelfPlayLease.REPORT_NOW:
            return Stop.NOW
        return Stop.SOON if self.stopping() else Stop.NO

    def _answer(self, questions: list[Question]) -> None:
        for question in questions:
            answers = probe.ask_game(question.seats, self._ready, self.poller, question.seconds)
            self.source.tell(GameFinding(question.run, answers))

    def _test_speed(self) -> None:
        """Measure a speed test, if it is this worker's turn for one."""
        if job := self.source.claim_speed_test():
            self.machine.give_back()
            self.engines.close_idle()
            SpeedTester(job, self.source, self.machine, self.stopping).run()

    def _play_until(self, until: float) -> None:
        """The next game is likely to need the slots of the last, so they are taken first. A match
        is never held while its slots are waited for, when another worker could play it."""
        busy = looked = time.monotonic()
        while not self.stopping() and time.monotonic() < until:
            idle = time.monotonic() - busy
            if time.monotonic() - looked > SPEED_TEST_POLL_SECONDS:
                if (work := self.source.poll(insist=True)).has_speed_test:
                    self._test_speed()
                elif not work.has_games and idle > LINGER_SECONDS:
                    # Waiting for slots without need would only disturb whoever has them.
                    return
                looked = time.monotonic()
            self.machine.host_slots.make_way()
            if not self.machine.take(self._last_job):
                if idle > SAME_NEED_SECONDS:
                    self._keep_waiting()
                self._pause(idle, *SLOT_POLL_SECONDS)
            elif lease := self.source.claim(self._chunk_size):
                if isinstance(lease, SelfPlayLease):
                    self.self_player.play(lease)
                else:
                    self._play(lease)
                busy = time.monotonic()
            elif idle < LINGER_SECONDS:
                self.machine.give_back()
                self._pause(idle, *self.source.poll_seconds)
            else:
                return
            self.close_idle_engines()

    def _keep_waiting(self) -> None:
        if not (own_slots := self.machine.slots.held):
            # The queue may hold other games by now, for which there is room.
            self._last_job = None
        elif 1 in own_slots and not self._has_waited:
            # Of the worker's processes, only the one with the first slot says so.
            self._has_waited = True
            log.warning("This worker takes turns with other games on this machine's cores.")

    def _pause(self, idle: float, shortest: float, longest: float) -> None:
        """What is waited for usually comes within moments, so look often at first."""
        self.poller.pause(min(shortest + idle / 10, longest))

    def _play(self, lease: Lease) -> None:
        games, jobs = Chunk(lease, self.source), dict[int, Job]()
        self._chunk_size, played, seconds = 1, 0, 0.0
        with self.watcher.watching(games):
            while game := games.next_game():
                began, read = time.monotonic(), partial(self._job_of, lease, game, jobs)
                try:
                    ending = self._attempt(f"Match {game.match}", read)
                except SourceDownError as error:
                    games.end(None)
                    games.give_back()
                    games.send()
                    raise SourceDownError(f"{error} Match {game.match} is handed back.") from None
                taken = time.monotonic() - began
                # A game that has the lease to itself began with the lease.
                own_time = taken if len(lease.games) > 1 else None
                games.end(Report.of(ending, own_time) if isinstance(ending, Played) else ending)
                if not isinstance(ending, Played) or ending.outcome.result == VOID:
                    # What has gone wrong may change what is to be played, so the source decides.
                    games.give_back()
                    played = 0
                    break
                # A forfeit says nothing about how long the next games take.
                if not ending.outcome.fault:
                    played, seconds = played + 1, seconds + taken
                if self.stopping():
                    games.give_back()
                games.give_back_if_late()
                # A clock has no grace for the delay that a report from the watcher would cause.
                if games.seconds_to_report() < taken or jobs[game.job].has_clock:
                    games.send()
            games.send()
        self._chunk_size = chunk.next_size(played, seconds)

    def _job_of(self, lease: Lease, game: Game, jobs: dict[int, Job]) -> Job:
        """Return a game's job. `jobs` has those of the lease's jobs that have been read."""
        if game.job not in jobs:
            jobs[game.job] = Job.from_json(lease.jobs[game.job], protocols.PROTOCOLS)
        job = game.fill(jobs[game.job])
        if job.white.capped or job.black.capped:
            self.watcher.end_with_lease()
        return job

    def _attempt_in_turn(
        self, name: str, read: Callable[[], Job]
    ) -> Played | Failed | Declined | None:
        """Play a game of a long lease, unless another process waits for this one's cores."""
        self.machine.host_slots.make_way()
        return self._attempt(name, read)

    def _attempt(self, name: str, read: Callable[[], Job]) -> Played | Failed | Declined | None:
        """Play the game whose job `read` returns. Its `name` is for the worker's log."""
        try:
            if not self._make_room(job := read()):
                return None
            played = self._referee(job)
            if played.outcome.termination is Termination.WORKER_FAILURE:
                log.warning("%s is played again. %s", name, played.outcome.reason)
                return Failed(played.outcome.reason)
            return played
        except SourceDownError:
            raise
        except UnknownJobError as error:
            return Declined(str(error))
        except MissingError as error:
            return Declined(str(error), error.side, error.build_log)
        except (StoppedError, LostLeaseError):
            cause = "Its lease could not be renewed."
        except RefereeError as error:
            cause = str(error)
        except Exception as error:
            log.exception("%s failed in the worker.", name)
            return Failed(f"Worker {self.source.worker} failed: {error!r}")
        return None if self._stop() is Stop.SOON else Failed(cause)

    def _make_room(self, job: Job) -> bool:
        """Take the job's slots, and measure the machine if that is due. False if they are busy."""
        machine = self.machine
        machine.require_cores(job)
        self._last_job = job
        if not machine.take(job):
            return False
        if machine.host_slots.pin():
            self.engines.close_idle()
        if job.bench and machine.speeds.is_due(job.bench):
            try:
                bench = self._installed(job.bench)
            except builds.BuildError as error:
                raise MissingError(f"its bench cannot be built: {error.reason}") from None
            nps = speed.measure(bench, machine.slots.for_timed, self.poller)
            machine.speeds.note(job.bench, nps)
            log.warning("This worker runs `%s` at %s nodes a second.", bench.name, f"{nps:,.0f}")
            return self._make_room(job)
        return True

    def _referee(self, job: Job) -> Played:
        seats = {}
        for side in SIDES:
            with files.lacking_for(side):
                seats[side] = files.pinned(job.seat(side), self.source)
        if job.checks_files:
            for side, seat in seats.items():
                try:
                    files.require_unchanged(seat)
                except ConflictError as error:
                    return Played(Outcome(VOID, Termination.ARTIFACT_CHANGED, str(error), side))
        unbuilt = {}
        for side in SIDES:
            try:
                with files.lacking_for(side):
                    seats[side] = self._installed(seats[side])
            except builds.BuildError as error:
                # The other side is tried too, which tells a broken commit from a broken host.
                unbuilt[side] = error
        if unbuilt:
            raise _UnbuiltError(unbuilt)
        job = replace(job, white=seats[WHITE], black=seats[BLACK], syzygy=self.machine.syzygy)
        try:
            job.conditions.require_playable(job.game)
        except ArenaError as error:
            return Played(Outcome(VOID, Termination.START_FAILURE, str(error)))
        for side in SIDES:
            if self._ignores_node_limit(seat := job.seat(side), job):
                reason = f"{seat.engine} ignores --nodes, which would be unfair to the others."
                return Played(Outcome(VOID, Termination.START_FAILURE, reason, side))
        factor = None
        if job.bench:
            factor = speed.factor(job, self.machine.speeds.of(job.bench))
            job = speed.scaled(job, factor)
        with pruning.using(self.machine.home, map(str, self._paths(job))):
            played = replace(referee.play(job, self.engines), time_factor=factor)
        return files.after_agents(played, job, self.engines.reports, self.source)

    def _paths(self, job: Job) -> Iterator[object]:
        """A built program may remember where the files of its build were."""
        for seat in (job.white, job.black):
            yield from (seat.workdir, *(file.path for file in seat.files))
            if seat.recipe:
                for name, sha256 in seat.recipe.files.items():
                    yield files.local_path(File(name, sha256), self.source.fetch)

    def _ready(self, seat: Seat) -> Seat:
        """Return the seat as this host starts it outside a game."""
        return self._installed(files.pinned(seat, self.source))

    def _installed(self, seat: Seat) -> Seat:
        source, home = self.source, self.machine.home
        try:
            seat = builds.built_seat(
                seat, home, source.fetch, source.tell, self._stop, self.machine.host_slots
            )
        except (MissingError, OSError) as error:
            raise builds.BuildError(f"The build of {seat.built_as} failed: {error}.", []) from None
        return files.installed(seat, home, source.fetch)

    def _ignores_node_limit(self, seat: Seat, job: Job) -> bool:
        """Try the engine if nobody has. The site takes one that ignores nodes out of its runs."""
        if not seat.limit.nodes or not seat.protocol or seat.honours_nodes:
            return False
        try:
            ignores = seat.honours_nodes is False or bool(
                probe.node_limit_problem(seat, job, self.poller)
            )
        except (EngineError, MissingError):
            # An engine that cannot start stays untried, and its game will tell why.
            return False
        self.source.tell(NodeLimitFinding(seat.engine, honoured=not ignores))
        return ignores
