"""Gets engines ready for a game and sees them off after it, keeping some for the next one."""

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
"""So many are kept whatever their size. More are while all of them are small together."""
MAX_IDLE = 32
IDLE_BYTES = 512 * 1024**2
IDLE_SECONDS = 30


class StartError(Exception):
    def __init__(self, side: str, error: EngineError) -> None:
        super().__init__(str(error))
        self.side = side


@dataclass
class _Idle:
    identity: tuple[object, ...]
    since: float
    size: float = 0
    """Its memory in bytes, once that has mattered."""


class EnginePool:
    """One process's engines: those that are playing, and the healthy ones that are idle."""

    def __init__(self, poller: ProcessPoller) -> None:
        self.poller = poller
        self.playing: dict[str, Protocol] = {}
        self.reports: dict[str, Report] = {}
        """What the agents of the last game have used, by side."""
        self._idle: dict[Protocol, _Idle] = {}

    def start(self, job: Job, sides: tuple[str, ...]) -> None:
        """Raises StartError, or MissingError, naming the side."""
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
            raise StartError(side, culprit.quoted(error) if culprit else error) from None
        except MissingError as error:
            raise MissingError(str(error), side=side) from None

    def release(self, job: Job, *, keep: tuple[str, ...] = ()) -> None:
        """End the game for its engines. The sides in `keep` are healthy, and may stay, idle."""
        self.reports = {s: one.report for s, one in self.playing.items() if isinstance(one, Agent)}
        leaving = []
        for side, engine in self.playing.items():
            if side in keep and _may_stay(engine, job):
                self._idle[engine] = _Idle(_identity(job, side), time.monotonic())
            else:
                leaving.append(engine)
        self.playing = {}
        self._close([*leaving, *self._surplus()])

    def _surplus(self) -> Iterator[Protocol]:
        """Yield the idle engines that there is no room for, which are those idle for longest."""
        if len(self._idle) <= ALWAYS_IDLE:
            return
        total = 0.0
        for number, (engine, idle) in enumerate(reversed(self._idle.items())):
            idle.size = idle.size or engine.channel.process.own_memory() or math.inf
            total += idle.size
            if number >= MAX_IDLE or (number >= ALWAYS_IDLE and total > IDLE_BYTES):
                yield engine

    def close_idle(self, longer_than: float = 0) -> None:
        now = time.monotonic()
        self._close([e for e, idle in self._idle.items() if now - idle.since >= longer_than])

    def _close(self, engines: list[Protocol]) -> None:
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
        wanted = _identity(job, side)
        fitting = (engine for engine, idle in self._idle.items() if idle.identity == wanted)
        if not (engine := next(fitting, None)) or not _may_stay(engine, job):
            return False
        del self._idle[engine]
        engine.seat, engine.job, engine.channel.label = job.seat(side), job, side
        engine.channel.input.begin_game()
        try:
            engine.discard()
            engine.new_game(self.poller.now() + job.conditions.start_deadline)
        except EngineError:
            # It broke down after its last game, which must not cost it this one.
            self.poller.kill(engine.channel.process)
            return False
        self.playing[side] = engine
        return True


def _may_stay(engine: Protocol, job: Job) -> bool:
    wanted = job.conditions.reuse_engines and engine.reusable
    return wanted and not (engine.seat.learns or engine.seat.seeded)


def _identity(job: Job, side: str) -> tuple[object, ...]:
    """What a process was started from. With other files, or unchecked ones, it is another."""
    seat = job.seat(side)
    started = (seat.engine, seat.name, seat.command, seat.workdir, seat.protocol, seat.options)
    tuned = [one.name for one in seat.tuned]
    playing = (job.game, job.variant, seat.limit, job.self_play)
    return (*started, tuned, *playing, seat.files, seat.pinned, job.checks_files)
