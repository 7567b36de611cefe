"""Measures whether a game costs the ledger more as the queue grows, or as a test gets long."""

import random
import subprocess
import time
from dataclasses import replace

from django.db import connection

from matches.experiments.strength_requests import GateRequest
from matches.models import Match, Run
from matches.services.ledger import results
from matches.services.queue import claiming
from matches.services.queue.ordering import Turn
from matches.services.runs import aborting, experiment_runs, lifecycle, playing, progress
from registry.services import engines, pools
from registry.services.specs import EngineSpec
from tests.benchmarks.tools import ARENA, arena, report
from tests.matches.play import strength_tests
from tests.support import TESTER, mock

LEVEL = ("white", "black", "black", "white", "draw", "draw")
"""The results of three pairs that leave a test level: one won, one lost and one drawn."""
WORKER, TWO_JOBS = claiming.Claimant("bench"), lifecycle.RunOwner(jobs=2)


def play(games, turn, rng, chunk=1):
    """Claim and report this many `games`, `chunk` at a time, and return the CPU seconds used.

    A test's results follow `LEVEL`, so that no SPRT ends early.
    """
    started = time.process_time()
    while games:
        matches = playing.claim(replace(WORKER, games=min(chunk, games)), turn=turn)
        reports = {
            match.pk: results.Report(
                rng.choice(LEVEL) if match.slot is None else LEVEL[match.slot % len(LEVEL)],
                f"1. a{match.pk}",
            )
            for match in matches
        }
        first, games = matches[0], games - len(matches)
        results.accept_all(first.run, reports, first.lease, first.worker)
        progress.advance(first.pool_id, first.run_id)
    return time.process_time() - started


def sprt(number, games=None):
    """Start and return an SPRT gate of engine `number` against the next engine."""
    request = GateRequest(f"e{number}", against=f"e{number + 1}", sprt=(-1, 1), games=games)
    return experiment_runs.start(request, {}, TWO_JOBS, actor=TESTER)


def waves(_number):
    """Start and return a rated run of a million games. The argument is there to match `sprt`."""
    return lifecycle.start(lifecycle.WavesRequest(10**6), {}, TWO_JOBS, actor=TESTER)


def abort_all():
    aborting.abort_runs([run.pk for run in Run.objects.unfinished()], actor=TESTER)


def longest_transaction(action):
    """Call `action`, and return the seconds that its longest database transaction took."""
    longest, began, commit = 0, 0, connection.commit

    def watch(execute, sql, *more):
        nonlocal began
        began = time.perf_counter() if sql.startswith("BEGIN") else began
        return execute(sql, *more)

    def timed_commit():
        nonlocal longest
        commit()
        longest = max(longest, time.perf_counter() - began)

    connection.commit = timed_commit
    with connection.execute_wrapper(watch):
        action()
    del connection.commit
    return longest


def measure(options):
    rng, sample = random.Random(1), 400
    settings = pools.Settings(game="chess", conditions={"depth": 1})
    pools.update("default", settings, actor=TESTER)
    for number in range(201):
        engines.register(EngineSpec(f"e{number}", mock()), actor=TESTER)
    for what, start in (("gates", sprt), ("rated runs", waves)):
        start(0)
        play(50, Turn(), rng)
        alone = play(sample, Turn(), rng)
        for number in range(1, 200):
            start(number)
        ratio = play(sample, Turn(), rng) / alone
        report(f"A game's cost with 200 {what} queued, over that with one", ratio, at_most=1.2)
        abort_all()

    games, turn = 2 * int(30_000 * options.scale), Turn()
    gate = sprt(0, games)
    first = play(sample, turn, rng)
    play(games - 2 * sample - 2, turn, rng, chunk=64)
    ratio = play(sample, turn, rng) / first
    report(
        f"A game's cost in an SPRT at {games:,} games, over that at its start", ratio, at_most=1.1
    )
    report("  its longest step", longest_transaction(lambda: play(2, turn, rng)), "s", at_most=0.5)
    assert strength_tests().get(pk=gate.pk).verdict

    command = ["gate", "e5", "--against", "e6", "--games", "100000", "--no-book"]
    started = time.time()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*ARENA, *command], **quiet) as process:
        time.sleep(4)
        process.terminate()
    first = Match.objects.filter(run=Run.objects.first()).earliest("id")
    report(
        "`gate --games 100000`, until its first game",
        first.started_at.timestamp() - started,
        "s",
        at_most=1,
    )
    arena("verify")
