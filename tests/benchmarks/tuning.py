"""A seeded simulation: how much of the Elo that detuned parameters cost does SPSA win back?"""

import random
from statistics import fmean

from matches.experiments.spsa import Spsa
from registry.formats.parameters import Parameter
from tests.benchmarks.statistics import chances, simulate
from tests.benchmarks.tools import report

PARAMETERS = 10
LOSS = 50
"""In Elo, shared equally. Each parameter's share grows with the square of its distance."""


def recovered(games, seed):
    """The share of the loss that is gone. Ranges, optima and directions are drawn from the seed."""
    lot = random.Random(seed)
    parameters, optima = [], []
    for number in range(PARAMETERS):
        span = lot.choice([40, 100, 400, 2000])
        optima.append(span * lot.uniform(0.4, 0.6))
        start = optima[-1] + lot.choice([-1, 1]) * span / 5
        # The usual advice: c_end a twentieth of the range, and r_end 0.002.
        parameters.append(Parameter(str(number), number % 2, start, 0, span, span / 20, 0.002))

    def loss(values):
        places = zip(parameters, optima, values, strict=True)
        return LOSS * fmean(
            ((value - best) / (one.start - best)) ** 2 for one, best, value in places
        )

    def play(*players):
        first, second = (loss(float(option[1]) for option in one.tuned) for one in players)
        return lot.choices([2, 1, 0], chances(second - first, 0.3), k=2)

    spsa = Spsa(games=games, engine="simulated", parameters=parameters, seed=seed)
    simulate(spsa, play)
    return 1 - loss(spsa.point()) / LOSS


def measure(options):
    seeds = range(max(1, int(20 * options.scale)))
    for games in (10_000, 30_000, 60_000):
        shares = [100 * recovered(games, seed) for seed in seeds]
        report(f"Of {LOSS} Elo, {games:,} games recover", fmean(shares), "%")
        report("  at worst", min(shares), "%")
