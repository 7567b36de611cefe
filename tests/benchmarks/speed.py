"""Simulates speed tests on noisy machines, to see how often the interval misses the truth."""

import math
import random
from itertools import count
from statistics import fmean

from matches.rating import speedup
from tests.benchmarks.tools import report

ERROR, MAX_ROUNDS, BENCH_SECONDS = 0.5, 200, 2


# Each of these generators simulates a machine. It yields the logarithm of the machine's speed
# during one bench after another.
def quiet(rng):
    while True:
        yield rng.gauss(0, 0.002)


def noisy(rng):
    """Simulate a machine whose tests end soon after the minimum number of rounds.

    That is where stopping at the first narrow interval understates the error most.
    """
    while True:
        yield rng.gauss(0, 0.008)


def warming_up(rng):
    for bench in count():
        yield -0.005 * min(bench, 60) + rng.gauss(0, 0.004)


def wandering(rng):
    level = 0
    while True:
        level = 0.95 * level + rng.gauss(0, 0.01)
        yield level


def heavy_tails(rng):
    while True:
        yield -min(0.004 * math.tan(math.pi / 2 * rng.random()), 3)


def bursts_of_load(rng):
    is_loaded = False
    while True:
        is_loaded ^= rng.random() < (0.3 if is_loaded else 0.1)
        yield rng.gauss(-0.5, 0.1) if is_loaded else rng.gauss(0, 0.005)


def every_other_bench_slower(rng):
    for bench in count():
        yield -0.01 * (bench % 2) + rng.gauss(0, 0.003)


def periodic_load(rng):
    """Simulate a periodic load, which would bias any fixed order such as new, base, base, new."""
    period, phase = rng.choice([3, 4, 5, 8]), rng.uniform(0, math.tau)
    for bench in count():
        yield 0.007 * math.sin(phase + math.tau * bench / period) + rng.gauss(0, 0.003)


MACHINES = (
    quiet,
    noisy,
    warming_up,
    wandering,
    heavy_tails,
    bursts_of_load,
    every_other_bench_slower,
    periodic_load,
)


def simulate(machine, gain, rng):
    """Simulate one speed test on `machine`, and return its estimate and its number of rounds.

    The new program is truly faster by the fraction `gain`.
    """
    speeds, rounds = machine(rng), []
    while True:
        new, base = rng.sample([math.exp(next(speeds)), math.exp(next(speeds))], 2)
        rounds.append((new * (1 + gain), base))
        found = speedup.estimate(rounds, BENCH_SECONDS)
        if len(rounds) == MAX_ROUNDS or (found and found.error <= ERROR):
            return found, len(rounds)


def measure(options):
    trials = max(int(4000 * options.scale), 10)
    for machine in MACHINES:
        rng = random.Random(machine.__name__)
        name = machine.__name__.replace("_", " ")
        copies = [simulate(machine, 0, rng) for _ in range(trials)]
        different = 100 * fmean(found.differs for found, _ in copies)
        report(f"{name}: two copies are called different", different, "%", at_most=5.5)
        report(f"{name}: rounds", fmean(rounds for _, rounds in copies))
        patches = [simulate(machine, 0.01, rng)[0] for _ in range(trials // 4)]
        report(
            f"{name}: a gain of 1% is found",
            100 * fmean(estimate.low > 0 for estimate in patches),
            "%",
        )
