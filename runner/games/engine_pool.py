"""Starts and stops the engine processes of a game, and keeps some running for later games."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from runner.job import Job

from . import protocols
from .errors import EngineError, MissingError
from .process.poller import ProcessPoller
from .protocols.agent import Agent, Report
from .protocols.base import Protocol

ALWAYS_IDLE = 4
"""The number of idle engines that are kept however much memory they use.

Up to `MAX_IDLE` are kept as long as all of them together use at most `IDLE_BYTES`.
"""
MAX_IDLE = 32
IDLE_BYTES = 512 * 1024**2
IDLE_SECONDS = 30


class StartError(Exception):
    """The engine of `side` could not get ready to play, so the game is void."""

    def __init__(self, side: str, error: EngineError) -> None:
        super().__init__(str(error))
        self.side = side


@dataclass
class _Idle:
    """What the pool remembers about an idle engine."""

    identity: tuple[object, ...]
    since: float
    size: float = 0
    """The engine's memory in bytes, or 0 until `_surplus` has measured it."""


class EnginePool:
    """The engines of one worker process: those in the current game, and idle ones for reuse."""

    def __init__(self, poller: ProcessPoller) -> None:
        self.poller = poller
        self.playing: dict[str, Protocol] = {}
        self.reports: dict[str, Report] = {}
        """The modules and options that the last game's Python agents have used, by side."""
        self._idle: dict[Protocol, _Idle] = {}

    def start(self, job: Job, sides: tuple[str, ...]) -> None:
        """Get an engine ready for each of `sides`, reusing an idle process where one fits.

        Raise StartError if an engine fails, and MissingError if this host lacks its program. Both
        errors name the side. Call `release` afterwards, even after an error.
        """
        side, fresh = "", []
        try:
            for side in sides:
                if not self._reuse(job, side):
                    self.playing[side] = protocols.start(job.seat(side), job, self.poller, side)
                    fresh.append(side)
            for side in fresh:
                deadline = self.poller.now() + job.conditions.start_deadline
                self.playing[side] = protocols.configured(self.playing[side], deadline)
                self.playing[side].new_game(deadline)
        except EngineError as error:
            culprit = self.playing.get(side)
            raise StartError(side, culprit.with_info_strings(error) if culprit else error) from None
        except MissingError as error:
            raise MissingError(str(error), side=side) from None

    def release(self, job: Job, *, keep: tuple[str, ...] = ()) -> None:
        """Quit the current game's engines, or keep them idle for reuse.

        Only the sides in `keep`, which the referee considers healthy, can be kept.
        """
        self.reports = {
            side: engine.report
            for side, engine in self.playing.items()
            if isinstance(engine, Agent)
        }
        leaving = []
        for side, engine in self.playing.items():
            if side in keep and _is_reusable(engine, job):
                self._idle[engine] = _Idle(_identity(job, side), time.monotonic())
            else:
                leaving.append(engine)
        self.playing = {}
        self._close([*leaving, *self._surplus()])

    def _surplus(self) -> Iterator[Protocol]:
        """Yield the idle engines that exceed the limits. The most recently used ones are kept."""
        if len(self._idle) <= ALWAYS_IDLE:
            return
        total = 0.0
        for number, (engine, idle) in enumerate(reversed(self._idle.items())):
            idle.size = idle.size or engine.channel.process.own_memory() or math.inf
            total += idle.size
            if number >= MAX_IDLE or (number >= ALWAYS_IDLE and total > IDLE_BYTES):
                yield engine

    def close_idle(self, longer_than: float = 0) -> None:
        """Quit the engines that have been idle for at least `longer_than` seconds.

        Call this only between games. It also kills the poller's other children except its
        residents, including the engines in play.
        """
        now = time.monotonic()
        self._close([e for e, idle in self._idle.items() if now - idle.since >= longer_than])

    def _close(self, engines: list[Protocol]) -> None:
        """Ask `engines` to quit, wait for them, and log their stderr.

        Then kill every child process except the idle engines and the poller's residents.
        """
        for engine in engines:
            self._idle.pop(engine, None)
            engine.channel.send("quit")
            engine.channel.process.close_stdin()
        for engine in engines:
            learns, patience = engine.seat.learns, engine.grace
            if learns:
                patience = max(patience, engine.conditions.quit_deadline)
            self.poller.await_exit(engine.channel.process, patience, learns=learns)
            for line in engine.channel.process.stderr_tail():
                self.poller.log.add(f"{engine.channel.label} stderr:", line)
        self.poller.kill_all_but(engine.channel.process for engine in self._idle)

    def _reuse(self, job: Job, side: str) -> bool:
        """Give `side` a matching idle engine, ready for a new game. Return whether that worked."""
        wanted = _identity(job, side)
        fitting = (engine for engine, idle in self._idle.items() if idle.identity == wanted)
        if not (engine := next(fitting, None)) or not _is_reusable(engine, job):
            return False
        del self._idle[engine]
        engine.seat, engine.job, engine.channel.label = job.seat(side), job, side
        engine.channel.input.begin_game()
        try:
            engine.discard()
            engine.new_game(self.poller.now() + job.conditions.start_deadline)
        except EngineError:
            # The process failed while idle. That must not cost the engine this game, so the caller
            # starts a new process.
            self.poller.kill(engine.channel.process)
            return False
        self.playing[side] = engine
        return True


def _is_reusable(engine: Protocol, job: Job) -> bool:
    wanted = job.conditions.reuse_engines and engine.reusable
    return wanted and not (engine.seat.learns or engine.seat.seeded)


def _identity(job: Job, side: str) -> tuple[object, ...]:
    """Return all that must be equal for an idle process to play `side` in `job`.

    That includes the engine's files and whether they were checked, so that a rated game never gets
    a process that has loaded other files or unchecked ones.
    """
    seat = job.seat(side)
    started = (seat.engine, seat.name, seat.command, seat.workdir, seat.protocol, seat.options)
    tuned = [option.name for option in seat.tuned]
    playing = (job.game, job.variant, seat.limit, job.self_play)
    return (*started, tuned, *playing, seat.files, seat.pinned, job.checks_files)
