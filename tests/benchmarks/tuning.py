"""Measures the Elo that each tuner fails to gain, and whether the model's intervals are reliable.

The simulations are seeded. It also times the site's work for a tuning's games and fits.
"""

import random
from statistics import fmean

import numpy as np

from matches.experiments.spsa import Spsa
from matches.experiments.tuner import ModelTuner
from matches.experiments.tuning_request import TuneRequest
from matches.services.queue.claiming import Claimant
from matches.services.runs import experiment_runs, stopping
from matches.services.runs.lifecycle import RunOwner
from tests.benchmarks import tuning_worlds as worlds
from tests.benchmarks.tools import arena, report, seconds
from tests.matches.play import finish, take
from tests.support import TESTER

SEEDS = range(1000, 1012)
GAMES = (5_000, 15_000, 20_000, 60_000)
"""The lengths of the simulated tunings. The first is a third of the second, and the third is a
third of the fourth."""


def compare(name, make_world, lengths, seeds):
    """Report how both tuners do in the worlds from `make_world`, for each of the `lengths`."""
    starts = [worlds.at_start(make_world(np.random.default_rng(seed))) for seed in seeds]
    report(f"{name}: lost at the start", fmean(starts), "Elo")
    for games in lengths:
        runs = [worlds.tuned(ModelTuner, make_world, games, seed) for seed in seeds]
        left = [worlds.remaining(*run) for run in runs]
        report(f"  after {games:,} games, the model", fmean(left), "Elo")
        report("    at worst", max(left), "Elo")
        holds = [hit for run in runs for hit in worlds.held(*run)]
        report("    its intervals hold", 100 * fmean(holds), "%", at_least=90)
        expected = [sum(finding.gain for finding in tuning.findings()) for _, tuning in runs]
        report("    it expects to have gained", fmean(expected), "Elo")
        by_spsa = (worlds.tuned(Spsa, make_world, games, seed) for seed in seeds)
        report("    SPSA", fmean(worlds.remaining(*run) for run in by_spsa), "Elo")


def served(size, slots, rounds=4):
    """Return the milliseconds that one game of a tuning costs the site.

    The tuning has `size` parameters, and is played by `slots` simulated workers.
    """
    lines = "\n".join(f"p{n}, int, 50, 0, 100" for n in range(size))
    request = TuneRequest("a", 1_000_000, lines)
    run = experiment_runs.start(request, {}, RunOwner(jobs=slots), actor=TESTER)
    rng = random.Random(1)
    playing = [take(Claimant(f"worker-{n}")) for n in range(slots)]
    games = max(rounds * slots, 200)

    def play():
        for _ in range(games):
            # Games end in any order, and each worker must find its next one waiting.
            n = rng.randrange(slots)
            finish(playing[n], rng.choice(["white", "black"]))
            playing[n] = take(Claimant(f"worker-{n}"))
            assert playing[n]

    taken = seconds(play)
    stopping.stop(run.pk, actor=TESTER)
    return 1000 * taken / games


def measure(options):
    arena("pool", "update", "default", "--game", "chess")
    arena("register", "a", "--command", "true")
    for size, slots in ((10, 2), (10, 300), (200, 2), (200, 300), (2000, 2)):
        report(f"A game with {size:,} parameters and {slots} workers", served(size, slots), "ms")
    seeds = SEEDS[: max(1, int(len(SEEDS) * options.scale))]
    for size in (200, 2000):
        _, tuning = worlds.tuned(ModelTuner, worlds.uneven(size, 50), 200, 1)
        report(f"A fit of {size:,} parameters", 1000 * seconds(tuning.refit, 3), "ms")
    for name, make_world in worlds.MAIN.items():
        compare(name, make_world, GAMES, seeds)
    for name, make_world in (worlds.FURTHER | worlds.HELD_OUT).items():
        compare(name, make_world, GAMES[:2], seeds)
