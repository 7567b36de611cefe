"""A worker's part of self-play: it plays a chunk of games, and reports them as one shard."""

import base64
import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from registry.errors import ArenaError
from registry.formats import training_data
from registry.formats.source import MAX_RECORD_BYTES
from registry.games.outcomes import VOID
from registry.inputs.text import storable
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import shorten
from runner.job import Job, Played, Seat
from runner.messages import Declined, Failed, SelfPlayLease, ShardReport
from runner.sources import JobSource, SourceDownError

from .builds import BuildError

RENEW_SECONDS = 4
MOST_FAULTS_IN_A_ROW = 20
MOST_VOIDS_IN_A_ROW = 3
STDERR_LINES = 8
MOST_GENFENS_CALLS = 10

Attempt = Callable[[str, Callable[[], Job]], Played | Failed | Declined | None]
"""Plays one game, given its name for the log and a function that makes its job."""


@dataclass
class _Shard:
    """The games of one lease so far."""

    began: float = field(default_factory=time.monotonic)
    lines: list[str] = field(default_factory=list)
    fingerprints: set[int] = field(default_factory=set)
    causes: list[str] = field(default_factory=list)
    size: int = 0
    positions: int = 0
    forfeits: int = 0
    voids: int = 0

    def report(self) -> ShardReport:
        return ShardReport(
            content=base64.b64encode(training_data.pack(self.lines)).decode(),
            games=len(self.lines),
            positions=self.positions,
            fingerprints=list(self.fingerprints),
            forfeits=self.forfeits,
            voids=self.voids,
            causes=self.causes[: training_data.MOST_CAUSES],
            seconds=time.monotonic() - self.began,
        )


class SelfPlayer:
    """Plays a worker process's self-play leases, and counts faults in a row across them."""

    def __init__(
        self,
        source: JobSource,
        poller: ProcessPoller,
        attempt: Attempt,
        install: Callable[[Seat], Seat],
    ) -> None:
        self.source, self.poller, self.attempt, self.install = source, poller, attempt, install
        self.order = SelfPlayLease.GO_ON
        """What the source has last said about the lease that is being played."""
        self._run = self._faults = self._voids = 0

    def play(self, lease: SelfPlayLease) -> None:
        """Play as much of the lease as is wanted, and end it whatever happens."""
        if lease.run != self._run:
            self._run, self._faults, self._voids = lease.run, 0, 0
        shard, problem, over = _Shard(), None, threading.Event()
        renewer = threading.Thread(target=self._renew, args=(lease, over), daemon=True)
        renewer.start()
        try:
            problem = self._fill(shard, lease)
        finally:
            try:
                self._report(lease, shard, problem)
            finally:
                over.set()
                renewer.join()
                self.order = SelfPlayLease.GO_ON

    def _renew(self, lease: SelfPlayLease, over: threading.Event) -> None:
        """Keep the lease. While the source is down, play goes on."""
        while self.order != lease.REPORT_NOW and not over.wait(RENEW_SECONDS):
            try:
                self.order = self.source.renew_selfplay(lease)
            except SourceDownError:
                continue
        self.source.close()

    def _report(self, lease: SelfPlayLease, shard: _Shard, problem: Declined | None) -> None:
        try:
            self.source.report_shard(lease, shard.report(), problem)
        except ArenaError as error:
            refused = Declined(f"its shard was refused. {error}")
            self.source.report_shard(lease, _Shard().report(), refused)

    def _fill(self, shard: _Shard, lease: SelfPlayLease) -> Declined | None:
        """Play the lease's games in order. Return why this worker cannot go on, if it cannot."""
        jobs = self._jobs(lease)
        for number in range(lease.first, lease.first + lease.games):
            ending = self.attempt(f"Game {number} of run {lease.run}", partial(next, jobs))
            if self.order == lease.REPORT_NOW and not isinstance(ending, Played):
                break
            if ending is None or isinstance(ending, Declined):
                return ending
            if problem := self._add(shard, ending):
                self._faults = self._voids = 0
                return Declined(problem)
            is_late = time.monotonic() - shard.began > lease.seconds
            is_full = shard.size >= training_data.FULL_SHARD_BYTES
            # After a failure of the worker's own, a new lease begins from a known state.
            if self.order != lease.GO_ON or is_late or is_full or isinstance(ending, Failed):
                break
        return None

    def _add(self, shard: _Shard, ending: Played | Failed) -> str:
        """Put a game into the shard, or count it as left out. Return why play must stop, if so."""
        if isinstance(ending, Failed) or ending.outcome.result == VOID:
            shard.voids, self._voids = shard.voids + 1, self._voids + 1
        elif ending.outcome.fault:
            shard.forfeits, self._voids = shard.forfeits + 1, 0
        else:
            assert ending.sample
            if len(line := ending.sample.line) >= MAX_RECORD_BYTES:
                return f"a game has over {MAX_RECORD_BYTES // 1024**2} MB of data"
            shard.lines.append(line)
            shard.size += len(line) + 1
            shard.positions += ending.sample.positions
            shard.fingerprints.add(_hash(ending.sample.play))
            self._faults = self._voids = 0
            return ""
        self._faults += 1
        shard.causes.append(_cause(ending))
        if self._voids < MOST_VOIDS_IN_A_ROW and self._faults < MOST_FAULTS_IN_A_ROW:
            return ""
        return f"{self._faults} games in a row were forfeited or void. {shard.causes[-1]}"

    def _jobs(self, lease: SelfPlayLease) -> Iterator[Job]:
        """Yield each game's job. Its seeds depend only on the run's seed and the game's number."""
        job = Job.from_json(lease.job, protocols.PROTOCOLS)
        openings = lease.openings or [""] * lease.games
        if lease.genfens is not None:
            openings = self._genfens(job, lease)
        for number, opening in enumerate(openings, lease.first):
            yield replace(
                job,
                # The games are numbered from 1 for their readers.
                match=number + 1,
                opening=opening,
                drawing=job.drawing if number >= lease.drawn_from else None,
                seed=_hash(f"{lease.seed} {number}"),
                white=replace(job.white, seed=_hash(f"{lease.seed} {number} white") % 2**31),
                black=replace(job.black, seed=_hash(f"{lease.seed} {number} black") % 2**31),
            )

    def _genfens(self, job: Job, lease: SelfPlayLease) -> list[str]:
        """Return an opening of the engine's own for each game, or raise MissingError."""
        from runner.books import sources  # noqa: PLC0415 (the chess rules are slow to import)

        try:
            seat, fens = self.install(job.white), list[str]()
        except BuildError as error:
            raise error.as_missing() from None
        ask = partial(sources.genfens, seat, self.poller, chess960=job.conditions.chess960)
        # A position in which the game is over is dropped, so one call may not give enough.
        for call in range(MOST_GENFENS_CALLS):
            seed = _hash(f"{lease.seed} {lease.first} genfens {call}") % 2**31
            try:
                fens += ask(lease.games - len(fens), seed, lease.genfens or "")
            except EngineError as error:
                self.poller.rule_out_shutdown()
                raise MissingError(f"it {error}") from None
            if len(fens) == lease.games:
                return fens
        raise MissingError("its genfens gives positions in which the game is over")


def _hash(text: str) -> int:
    """Return 48 bits, which JSON and every database hold exactly."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())


def _cause(ending: Played | Failed) -> str:
    """Describe a game that is left out. It has no match, so this is all that remains of it."""
    if isinstance(ending, Failed):
        return storable(ending.cause)
    lines = [ending.outcome.reason]
    if ending.sample:
        lines.append(f"  {shorten(ending.sample.play, 3000)}")
    lines += (f"  stderr: {line}" for line in ending.diagnostics.get("stderr", [])[-STDERR_LINES:])
    return storable("\n".join(lines))
