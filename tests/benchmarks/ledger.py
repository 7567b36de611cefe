"""Times scheduling, claiming, reporting and rating games on SQLite, with made-up results."""

import random
import statistics

from django.db import transaction

from matches.models import Batch, Match
from matches.models.match import load_groups
from matches.services.ledger import results, verification
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.queue.claiming import Claimant
from matches.services.queue.ordering import Turn
from matches.services.runs import batch_actions, lifecycle, playing, progress, scheduling
from registry.formats.scoresheet import ChessMoves, Scoresheet
from registry.services import engines, pools
from registry.services.specs import EngineSpec
from runner.messages import MAX_CHUNK
from tests.benchmarks.tools import arena, report, seconds
from tests.matches.play import take
from tests.support import TESTER

MOVES = "".join(f"{n}. Nf3 {{+0.10/9 0.020s}} Nf6 {{-0.10/9 0.020s}} " for n in range(1, 61))
PGN = f'[Event "Bench"]\n\n{MOVES}'


def result_of(match, rng):
    """Return a report for `match` with a random result, and a PGN that no other match has."""
    return results.Report(rng.choice(["white", "black", "draw"]), f"{PGN} 61. a{match.pk}")


def play_out(rng):
    """Claim and report every waiting match one at a time, as an outside controller does."""
    claimant = Claimant("bench", controller=True)
    while match := take(claimant):
        playing.report(match.pk, result_of(match, rng), lease=match.lease)


@transaction.atomic
def report_all(rng):
    """Store a random result for every unfinished match, in one transaction."""
    matches = Match.objects.unfinished().locked()
    load_groups(matches, matches[0].pool)
    reports = ((match, result_of(match, rng)) for match in matches)
    results.store(
        [
            results.Entry(m, result, results.record_of(m.pk, result), result.record)
            for m, result in reports
        ]
    )


def play_in_chunks(rng, slots):
    """Claim and report every match in chunks, as a worker with this many `slots` would.

    The games take no time.
    """
    claimant, turn = Claimant("bench", games=MAX_CHUNK, slots=slots), Turn()
    while matches := playing.claim(claimant, turn=turn):
        first, reports = matches[0], {match.pk: with_sheet(match, rng) for match in matches}
        results.accept_all(first.run, reports, first.lease, first.worker)
        progress.advance(first.pool_id, first.run_id)


def with_sheet(match, rng):
    """Return a report for `match` with a random result and a scoresheet, as a worker sends it."""
    moves = ChessMoves('[Event "Bench"]\n', "", 0, "Nf3 Nf6 " * 60 + f"a{match.pk}", 0, "*")
    columns = {"microseconds": "20000\t" * 121, "engine_score": "10\t" * 121, "depth": "9\t" * 121}
    sheet = Scoresheet(list(columns), {}, columns, moves)
    return results.Report(rng.choice(["white", "black", "draw"]), sheet=sheet)


def measure(options):
    rng = random.Random(1)
    pools.update("default", pools.Settings(game="chess"), actor=TESTER)
    for n in range(200):
        engines.register(EngineSpec(f"e{n:03}", "./e", rating=rng.gauss(1500, 200)), actor=TESTER)
    scheduling.schedule(GamesRequest(8), {}, actor=TESTER)
    report(
        "`pending`, whole command",
        statistics.median(arena("pending").seconds for _ in range(9)),
        "s",
        at_most=0.6,
    )
    play_out(rng)

    for size in (1000, 8):
        batches = int(1000 * options.scale) // size or 1

        def rounds(size=size, batches=batches):
            for _ in range(batches):
                scheduling.schedule(GamesRequest(size), {}, actor=TESTER)
                play_out(rng)

        rate = size * batches / seconds(rounds)
        report(f"Schedule, claim, report and rate singly, in batches of {size}", rate, "games/s")

    games = int(2000 * options.scale)
    for what, overlap in (("waves of 8", True), ("strict waves of 8", False)):
        request, owner = lifecycle.WavesRequest(games), lifecycle.RunOwner(jobs=8)
        lifecycle.start(request, {}, owner, overlap=overlap, actor=TESTER)
        rate = games / seconds(lambda: play_in_chunks(rng, slots=8))
        report(f"The same as a run's workers do, in {what}", rate, "games/s", at_least=500)

    for games, engine in ((5000, None), (10_000, None), (10_000, "e000")):
        request = GamesRequest(int(games * options.scale), engine=engine)
        what = f"{request.games} matches, {'focused' if engine else 'global'}"
        report(
            f"Schedule {what}",
            seconds(lambda r=request: scheduling.schedule(r, {}, keep_open=True, actor=TESTER)),
            "s",
            at_most=5,
        )
        report_all(rng)
        batch = Batch.objects.live().get()
        report(
            "  finalize them",
            seconds(lambda b=batch: batch_actions.finalize_batches([b.pk], actor=TESTER)),
            "s",
            at_most=5,
        )
    assert not Match.objects.unfinished().exists()
    assert verification.verify() == []
