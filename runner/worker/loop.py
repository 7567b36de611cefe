"""The main loop of a worker process: claim games, play them, and report how they ended.

For each lease, which is the right to play some games, the loop does the following:

- It takes CPU slots from the `Machine`, and claims the lease from the `JobSource`.
- It prepares each game's engines on this host, and has `referee.play` play the game.
- It settles each game through a `Chunk`, whatever happens: with a result, as failed, as declined,
  or handed back unplayed.

Meanwhile the `Watcher` thread renews the lease.
"""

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
"""How long an idle process keeps trying to claim games before its task ends."""
SLOT_POLL_SECONDS = (0.001, 0.05)
"""The shortest and the longest pause between attempts to take slots."""
SAME_NEED_SECONDS = 2
"""How long a process waits for as many of its worker's slots as its last game needed."""
SOURCE_DOWN_PAUSE_SECONDS = 5
SPEED_TEST_POLL_SECONDS = 5
log = logging.getLogger(__name__)


class _UnbuiltError(MissingError):
    """The error for a game of which this host could not build one side, or both sides."""

    def __init__(self, failures: Mapping[str, builds.BuildError]) -> None:
        reasons = dict.fromkeys(failure.reason for failure in failures.values())
        super().__init__(" ".join(reasons), side=next(iter(failures)) if len(failures) == 1 else "")
        self.build_log = tuple(
            line for failure in failures.values() for line in failure.log or [failure.reason]
        )


class WorkerLoop:
    """The claim, play and report loop of one worker process.

    Its idle engines keep running between calls to `play_for`, so that later games can reuse them.
    `stopping` returns whether the worker is shutting down.
    """

    def __init__(self, source: JobSource, machine: Machine, stopping: Callable[[], bool]) -> None:
        self.source, self.machine, self.stopping = source, machine, stopping
        self.poller = ProcessPoller(self._stop, fetch=source.fetch)
        self.engines = engine_pool.EnginePool(self.poller)
        self.watcher = Watcher(source, lambda: self.poller.position())  # noqa: PLW0108 (rebound)
        self.self_player = SelfPlayer(source, self.poller, self._attempt_selfplay, self._ready)
        self._last_job: Job | None = None
        self._has_logged_wait = False
        self._chunk_size = 1

    def play_for(self, seconds: float) -> None:
        """Claim and play games for `seconds`, and finish the lease that is in play by then.

        Waiting questions and a waiting speed test are handled first. Return early if no games are
        left, the worker is stopping, or the source is down.
        """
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
                self.poller.pause(SOURCE_DOWN_PAUSE_SECONDS)
        except (StoppedError, LostLeaseError):
            pass
        finally:
            self.machine.give_back()

    def close_idle_engines(self) -> None:
        """Quit the engines that have idled too long, or all idle ones if the worker stops."""
        self.engines.close_idle(0 if self.stopping() else engine_pool.IDLE_SECONDS)

    def _stop(self) -> Stop:
        """Return whether the game in play must be interrupted, and how urgently."""
        if self.watcher.lost() or self.self_player.order == SelfPlayLease.REPORT_NOW:
            return Stop.NOW
        return Stop.SOON if self.stopping() else Stop.NO

    def _answer(self, questions: list[Question]) -> None:
        """Probe which game each question's engines play, and report the answers to the source."""
        for question in questions:
            answers = probe.ask_game(question.seats, self._ready, self.poller, question.seconds)
            self.source.tell(GameFinding(question.run, answers))

    def _test_speed(self) -> None:
        """Claim a speed test and run it, if the source has one for this worker."""
        if job := self.source.claim_speed_test():
            self.machine.give_back()
            self.engines.close_idle()
            SpeedTester(job, self.source, self.machine, self.stopping).run()

    def _play_until(self, until: float) -> None:
        """Claim and play leases until the monotonic time `until`, or until no work is left.

        Slots are taken before each claim, as many as the last game needed, because the next game
        probably needs the same. A process never holds a match while it waits for slots, since
        another worker could be playing that match.
        """
        last_played = last_polled = time.monotonic()
        while not self.stopping() and time.monotonic() < until:
            idle = time.monotonic() - last_played
            if time.monotonic() - last_polled > SPEED_TEST_POLL_SECONDS:
                if (work := self.source.poll(insist=True)).has_speed_test:
                    self._test_speed()
                elif not work.has_games and idle > LINGER_SECONDS:
                    # No games are left, and waiting for slots would only disturb their holders.
                    return
                last_polled = time.monotonic()
            self.machine.host_slots.release_if_wanted()
            if not self.machine.take(self._last_job):
                if idle > SAME_NEED_SECONDS:
                    self._handle_long_wait()
                self._pause(idle, *SLOT_POLL_SECONDS)
            elif lease := self.source.claim(self._chunk_size):
                if isinstance(lease, SelfPlayLease):
                    self.self_player.play(lease)
                else:
                    self._play(lease)
                last_played = time.monotonic()
            elif idle < LINGER_SECONDS:
                self.machine.give_back()
                self._pause(idle, *self.source.poll_seconds)
            else:
                return
            self.close_idle_engines()

    def _handle_long_wait(self) -> None:
        """Handle a long wait for slots.

        If the worker's own slots are busy, ask for only one from here on. If the host's are, log
        once that the worker shares its cores.
        """
        if not (own_slots := self.machine.slots.held):
            # The queue may hold other games by now, which need fewer slots.
            self._last_job = None
        elif 1 in own_slots and not self._has_logged_wait:
            # Only the process with the first slot logs this, so that it is not repeated.
            self._has_logged_wait = True
            log.warning("This worker takes turns with other games on this machine's cores.")

    def _pause(self, idle: float, shortest: float, longest: float) -> None:
        """Sleep for `shortest` to `longest` seconds, longer as the `idle` time grows.

        Games and slots usually become free within moments, so the first pauses are short.
        """
        self.poller.pause(min(shortest + idle / 10, longest))

    def _play(self, lease: Lease) -> None:
        """Play the games of `lease` in order, settle each of them, and size the next claim.

        The games that have not begun are handed back after a void, a failure or a decline, when the
        lease has taken too long, or when the worker stops.
        """
        games, jobs = Chunk(lease, self.source), dict[int, Job]()
        self._chunk_size, played, seconds = 1, 0, 0.0
        with self.watcher.watching(games):
            while game := games.next_game():
                began, read_job = time.monotonic(), partial(self._job_of, lease, game, jobs)
                try:
                    ending = self._attempt(f"Match {game.match}", read_job)
                except SourceDownError as error:
                    games.end(None)
                    games.give_back()
                    games.send()
                    raise SourceDownError(f"{error} Match {game.match} is handed back.") from None
                duration = time.monotonic() - began
                # The ledger times a lease's only game from the start of the lease.
                own_time = duration if len(lease.games) > 1 else None
                games.end(Report.of(ending, own_time) if isinstance(ending, Played) else ending)
                if not isinstance(ending, Played) or ending.outcome.result == VOID:
                    # A problem may change what is to be played next, so the source decides again.
                    games.give_back()
                    played = 0
                    break
                # A forfeit says nothing about how long the next games take.
                if not ending.outcome.fault:
                    played, seconds = played + 1, seconds + duration
                if self.stopping():
                    games.give_back()
                games.give_back_if_late()
                # Results are sent here if they would come due during the next game. They are always
                # sent before a game with a clock, which has no allowance for the delay that a
                # report from the watcher's thread would cause.
                if games.seconds_to_report() < duration or jobs[game.job].has_clock:
                    games.send()
            games.send()
        self._chunk_size = chunk.next_size(played, seconds)

    def _job_of(self, lease: Lease, game: Game, jobs: dict[int, Job]) -> Job:
        """Return the complete job of `game`. `jobs` caches the lease's decoded jobs by index.

        Raise UnknownJobError if this release does not understand the job.
        """
        if game.job not in jobs:
            jobs[game.job] = Job.from_json(lease.jobs[game.job], protocols.PROTOCOLS)
        job = game.fill(jobs[game.job])
        if job.white.capped or job.black.capped:
            self.watcher.end_with_lease()
        return job

    def _attempt_selfplay(
        self, name: str, read_job: Callable[[], Job]
    ) -> Played | Failed | Declined | None:
        """Call `_attempt` for a self-play game, after yielding the cores to any waiting process."""
        self.machine.host_slots.release_if_wanted()
        return self._attempt(name, read_job)

    def _attempt(self, name: str, read_job: Callable[[], Job]) -> Played | Failed | Declined | None:
        """Play the game whose job `read_job` returns, and return how the attempt ended.

        The result is `Played` if the game has an outcome, `Declined` if this worker cannot play it,
        and `Failed` if it broke off through no engine's fault. None means that the game is to be
        handed back, because its slots are busy or the worker is stopping. `name` names the game in
        the log. Only SourceDownError is raised.
        """
        try:
            job = read_job()
            if not self._take_slots(job):
                return None
            played = self._prepare_and_play(job)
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

    def _take_slots(self, job: Job) -> bool:
        """Take the slots for `job`, and run its bench if that is due.

        Return False if the slots are busy. Raise MissingError if the worker has too few cores for
        the job, or cannot run the bench.
        """
        machine = self.machine
        machine.require_cores(job)
        self._last_job = job
        if not machine.take(job):
            return False
        # An idle engine stays on the cores where it was started, so it cannot move with the slots.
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
            return self._take_slots(job)
        return True

    def _prepare_and_play(self, job: Job) -> Played:
        """Prepare both engines on this host, play the game, and return it.

        Preparing means checking their files, building them, probing their node limits, and scaling
        the time limits to this machine's speed. The game is void without being played if a file has
        changed, the conditions are unplayable, or an engine ignores its node limit. Raise
        MissingError if this host lacks an engine or cannot build it.
        """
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
                # The other side is built too, which distinguishes a broken commit from a broken
                # host.
                unbuilt[side] = error
        if unbuilt:
            raise _UnbuiltError(unbuilt)
        job = replace(job, white=seats[WHITE], black=seats[BLACK], syzygy=self.machine.syzygy)
        try:
            job.conditions.require_playable(job.game)
        except ArenaError as error:
            return Played(Outcome(VOID, Termination.START_FAILURE, str(error)))
        for side in SIDES:
            seat = job.seat(side)
            if self._ignores_node_limit(seat, job):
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
        """Yield the paths that the game of `job` uses, which must not be pruned meanwhile.

        They include the input files of a build, because a built program may read them again.
        """
        for seat in (job.white, job.black):
            yield from (seat.workdir, *(file.path for file in seat.files))
            if seat.recipe:
                for name, sha256 in seat.recipe.files.items():
                    yield files.local_path(File(name, sha256), self.source.fetch)

    def _ready(self, seat: Seat) -> Seat:
        """Return `seat` with its files pinned and installed, ready to start outside a game."""
        return self._installed(files.pinned(seat, self.source))

    def _installed(self, seat: Seat) -> Seat:
        """Return `seat` built, and with its files fetched and its placeholders filled in.

        Raise BuildError if the build fails, even for lack of a tool or a file. Raise MissingError
        if one of the seat's own `files` is not available.
        """
        source, home = self.source, self.machine.home
        try:
            seat = builds.built_seat(
                seat, home, source.fetch, source.tell, self._stop, self.machine.host_slots
            )
        except (MissingError, OSError) as error:
            raise builds.BuildError(f"The build of {seat.built_as} failed: {error}.", []) from None
        return files.installed(seat, home, source.fetch)

    def _ignores_node_limit(self, seat: Seat, job: Job) -> bool:
        """Return whether `seat` has a node limit that its engine ignores.

        An engine that has never been probed is probed here. The finding is reported to the source,
        which takes an engine that ignores node limits out of its runs.
        """
        if not seat.limit.nodes or not seat.protocol or seat.honours_nodes:
            return False
        try:
            ignores = seat.honours_nodes is False or bool(
                probe.node_limit_problem(seat, job, self.poller)
            )
        except (EngineError, MissingError):
            # An engine that cannot start stays unprobed, and its game will report the reason.
            return False
        self.source.tell(NodeLimitFinding(seat.engine, honoured=not ignores))
        return ignores
