"""The worker's side of self-play: play the games of a lease, and report them as one shard."""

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
"""A function that plays one game, given its name for the log and a function that returns its job.
"""


@dataclass
class _Shard:
    """The training data and the counts that have been collected so far under one lease."""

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
    """The player of one worker process's self-play leases.

    It counts consecutive forfeits and voids across the leases of a run, and declines the run after
    too many.
    """

    def __init__(
        self,
        source: JobSource,
        poller: ProcessPoller,
        attempt: Attempt,
        install: Callable[[Seat], Seat],
    ) -> None:
        self.source, self.poller, self.attempt, self.install = source, poller, attempt, install
        self.order = SelfPlayLease.GO_ON
        """The source's latest reply to a renewal of the current lease."""
        self._run = self._faults = self._voids = 0

    def play(self, lease: SelfPlayLease) -> None:
        """Play the games of `lease` until they are done or must stop, then report the shard."""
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
        """Renew `lease` regularly until `over` is set. While the source is down, play continues."""
        while self.order != lease.REPORT_NOW and not over.wait(RENEW_SECONDS):
            try:
                self.order = self.source.renew_selfplay(lease)
            except SourceDownError:
                continue
        self.source.close()

    def _report(self, lease: SelfPlayLease, shard: _Shard, problem: Declined | None) -> None:
        """Report `shard`.

        If the source refuses it, end the lease with no games and decline the run.
        """
        try:
            self.source.report_shard(lease, shard.report(), problem)
        except ArenaError as error:
            refused = Declined(f"its shard was refused. {error}")
            self.source.report_shard(lease, _Shard().report(), refused)

    def _fill(self, shard: _Shard, lease: SelfPlayLease) -> Declined | None:
        """Play the lease's games into `shard`. Return `Declined` if this worker cannot continue.

        None does not mean that all were played. Play also ends when the source asks for the report,
        the lease's time is up, the shard is full, or an attempt fails or is handed back.
        """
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
            # After a failure in the worker, a new lease starts again from a known state.
            if self.order != lease.GO_ON or is_late or is_full or isinstance(ending, Failed):
                break
        return None

    def _add(self, shard: _Shard, ending: Played | Failed) -> str:
        """Add a game to `shard`, or only count it if it was forfeited or void.

        Return why this worker must decline the run, or "" if it can continue.
        """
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
                # Users see the games numbered from 1.
                match=number + 1,
                opening=opening,
                drawing=job.drawing if number >= lease.drawn_from else None,
                seed=_hash(f"{lease.seed} {number}"),
                white=replace(job.white, seed=_hash(f"{lease.seed} {number} white") % 2**31),
                black=replace(job.black, seed=_hash(f"{lease.seed} {number} black") % 2**31),
            )

    def _genfens(self, job: Job, lease: SelfPlayLease) -> list[str]:
        """Return one opening for each game, from the engine's `genfens` command.

        Raise MissingError if the engine cannot provide them.
        """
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
    """Return a 48-bit hash of `text`. JSON and every database store that size exactly."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())


def _cause(ending: Played | Failed) -> str:
    """Describe a forfeited or void game. It has no match row, so only this text is kept of it."""
    if isinstance(ending, Failed):
        return storable(ending.cause)
    lines = [ending.outcome.reason]
    if ending.sample:
        lines.append(f"  {shorten(ending.sample.play, 3000)}")
    lines += (f"  stderr: {line}" for line in ending.diagnostics.get("stderr", [])[-STDERR_LINES:])
    return storable("\n".join(lines))
