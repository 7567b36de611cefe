"""Measure a worker's speed with a bench, and scale time limits so that all machines play alike."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

from registry import conditions
from registry.programs import bench
from runner.games.errors import EngineError, MissingError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller
from runner.games.rules import record_text
from runner.job import Job, Limit, Seat

LASTS_SECONDS = 6 * 3600
"""How long a measured speed is used before the bench is run again."""
BENCH_SECONDS = 600
MAX_FACTOR = 20
"""The most that a machine's speed may differ from the reference speed, as a factor.

A larger difference is taken for a mistake in one of the two figures.
"""
_WITH_STDERR = ("/bin/sh", "-c", 'exec "$@" 2>&1', "bench")


class Speeds:
    """The speeds that a worker has measured, by bench, in a file that its processes share.

    Create it before the processes are forked.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the worker)

    def of(self, seat: Seat) -> float:
        """Return the nodes per second of the bench `seat`, which must have been measured."""
        return self._all()[_key(seat)][0]

    def is_due(self, seat: Seat) -> bool:
        """Return whether the bench `seat` has never been measured, or was measured too long ago."""
        _, measured_at = self._all().get(_key(seat), (0, 0))
        return measured_at < time.time() - LASTS_SECONDS

    def note(self, seat: Seat, nps: float) -> None:
        """Store `nps` as the speed of the bench `seat`.

        The caller must hold all of the worker's slots, so that there is only one writer.
        """
        text = json.dumps(self._all() | {_key(seat): (nps, time.time())})
        os.pwrite(self._file.fileno(), f"{text}\n".encode(), 0)

    def _all(self) -> dict[str, tuple[float, float]]:
        size = os.fstat(self._file.fileno()).st_size
        with suppress(ValueError):
            return dict(json.loads(os.pread(self._file.fileno(), size, 0).partition(b"\n")[0]))
        return {}


def measure(seat: Seat, copies: int, poller: ProcessPoller) -> float:
    """Run `copies` of the bench `seat` at once, and return their mean nodes per second.

    The copies load the machine as parallel games do. Raise MissingError if a bench prints no speed
    or times out, and StoppedError if the worker stops.
    """
    until = poller.now() + BENCH_SECONDS
    processes = [poller.spawn([*_WITH_STDERR, *seat.argv], seat.workdir) for _ in range(copies)]
    try:
        for process in processes:
            process.close_stdin()
        return fmean(
            _speed(Channel(poller, process, "bench"), seat, until) for process in processes
        )
    finally:
        for process in processes:
            poller.kill(process)


def require_program(seat: Seat) -> None:
    """Raise MissingError unless this host has the program that the seat's command starts."""
    program = seat.argv[0]
    if not shutil.which(Path(seat.workdir, program) if "/" in program else program):
        raise MissingError(f"the program {program} was not found")


def run_bench(seat: Seat, poller: ProcessPoller) -> tuple[list[str], str]:
    """Run the bench `seat` once, and return its last lines of output and its failure.

    The failure is a phrase that continues "It ...", or "" if the bench succeeded.
    """
    process, until = (
        poller.spawn([*_WITH_STDERR, *seat.argv], seat.workdir),
        poller.now() + BENCH_SECONDS,
    )
    output: deque[str] = deque(maxlen=200)
    failure = f"did not finish in {BENCH_SECONDS} s"
    try:
        process.close_stdin()
        output.extend(Channel(poller, process, "bench").lines(until))
    except EngineError as ended:
        failure = "" if process.exit_code() == 0 else str(ended)
    finally:
        poller.kill(process)
    return list(output), failure


def factor(job: Job, nps: float) -> float:
    """Return the factor for the time limits of `job` on a machine with the speed `nps`.

    A machine slower than the reference gets a factor above 1. Raise MissingError if the speeds
    differ by more than `MAX_FACTOR`.
    """
    reference = job.conditions.reference_nps or 0
    if not 1 / MAX_FACTOR <= reference / nps <= MAX_FACTOR:
        raise MissingError(
            f"its bench runs at {nps:,.0f} nodes a second, more than {MAX_FACTOR} times off the "
            f"reference speed of {reference:,}"
        )
    return round(reference / nps, 3)


def scaled(job: Job, by: float) -> Job:
    """Return `job` with its time limits multiplied by the factor `by`.

    The game's deadline is only ever lengthened. The tags keep the nominal time control, and add the
    factor.
    """
    movetime = _scaled(Limit(job.conditions.movetime), by).movetime
    deadline = job.conditions.game_deadline * max(by, 1)
    return replace(
        job,
        white=replace(job.white, limit=_scaled(job.white.limit, by)),
        black=replace(job.black, limit=_scaled(job.black.limit, by)),
        conditions=replace(job.conditions, movetime=movetime, game_deadline=deadline),
        tags={**job.tags, **record_text.time_tags(job), record_text.TIME_FACTOR: f"{by:g}"},
    )


def _scaled(limit: Limit, by: float) -> Limit:
    if not limit.is_timed:
        return limit
    return Limit(**conditions.scaled(conditions.search_limit(asdict(limit)), by))


def _speed(channel: Channel, seat: Seat, until: float) -> int:
    """Return the nodes per second that a running bench prints, or raise MissingError."""
    output: deque[str] = deque(maxlen=200)
    ending = f"did not finish in {BENCH_SECONDS} s"
    try:
        output.extend(channel.lines(until))
    except EngineError as ended:
        ending = f"{ended} and printed no speed, such as `Nodes/second: 1234`"
        if nps := bench.speed(output):
            return nps
    last_line = f" ({output[-1][:200]})" if output else ""
    raise MissingError(f"the bench `{seat.name}` {ending}{last_line}")


def _key(seat: Seat) -> str:
    what = (seat.engine, seat.command, seat.workdir)
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:16]
