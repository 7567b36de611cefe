"""The ledger alone, on SQLite, with no game played."""

import random
import statistics

from matches.models import Batch, Match
from matches.services.ledger import results, verification
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.queue.claiming import Claimant
from matches.services.runs import batch_actions, lifecycle, playing, scheduling
from registry.services import engines, pools
from registry.services.specs import EngineSpec
from tests.benchmarks.tools import arena, report, seconds
from tests.support import TESTER

MOVES = "".join(f"{n}. Nf3 {{+0.10/9 0.020s}} Nf6 {{-0.10/9 0.020s}} " for n in range(1, 61))
PGN = f'[Event "Bench"]\n\n{MOVES}'


def play_out(lot, *, finalize=True):
    claimant = Claimant("bench", controller=True)
    while match := playing.claim(claimant):
        result = results.Report(lot.choice(["white", "black", "draw"]), f"{PGN} 61. a{match.pk}")
        playing.report(match.pk, result, lease=match.lease, auto_finalize=finalize)


def measure(options):
    lot = random.Random(1)
    pools.update("default", pools.Settings(game="chess"), actor=TESTER)
    for n in range(200):
        engines.register(EngineSpec(f"e{n:03}", "./e", rating=lot.gauss(1500, 200)), actor=TESTER)
    scheduling.schedule(GamesRequest(8), {}, actor=TESTER)
    report(
        "`pending`, whole command",
        statistics.median(arena("pending").seconds for _ in range(9)),
        "s",
        at_most=0.6,
    )
    play_out(lot)

    for size in (1000, 8):
        batches = int(2000 * options.scale) // size or 1

        def rounds(size=size, batches=batches):
            for _ in range(batches):
                scheduling.schedule(GamesRequest(size), {}, actor=TESTER)
                play_out(lot)

        rate = size * batches / seconds(rounds)
        report(
            f"Schedule, claim, report and rate in batches of {size}",
            rate,
            "games/s",
            at_least=400,
        )

    games = int(2000 * options.scale)
    lifecycle.start(lifecycle.WavesRequest(games), {}, lifecycle.RunOwner(jobs=8), actor=TESTER)
    report("The same as a run in waves of 8", games / seconds(lambda: play_out(lot)), "games/s")

    for games, engine in ((5000, None), (10_000, None), (10_000, "e000")):
        request = GamesRequest(int(games * options.scale), engine=engine)
        what = f"{request.games} matches, {'focused' if engine else 'global'}"
        report(
            f"Schedule {what}",
            seconds(lambda r=request: scheduling.schedule(r, {}, actor=TESTER)),
            "s",
            at_most=5,
        )
        play_out(lot, finalize=False)
        batch = Batch.objects.live().get()
        report(
            "  finalize them",
            seconds(lambda b=batch: batch_actions.finalize_batches([b.pk], actor=TESTER)),
            "s",
            at_most=5,
        )
    assert not Match.objects.unfinished().exists()
    assert verification.verify() == []
