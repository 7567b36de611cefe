"""Tests the estimate of a speedup from rounds of benches."""

import math
import random

import pytest

from matches.rating import speedup
from tests.benchmarks import speed as simulated


def rounds_of(log_ratios):
    """Return a round of (new speed, base speed) for each logarithm of their ratio."""
    return [(1000 * math.exp(ratio), 1000) for ratio in log_ratios]


def test_the_interval_is_that_of_the_trimmed_t():
    """The expected values are worked out by hand.

    Trimming keeps twelve of the numbers 1 to 20, and the winsorized sum of squares is 385. Tables
    give 2.718 as the 99% quantile of Student's t with 11 degrees of freedom.
    """
    found = speedup.estimate(rounds_of(n / 100 for n in range(1, 21)), seconds=10)
    t_quantile = 2.718
    assert found.log_ratio == pytest.approx(0.105)
    assert found.margin == pytest.approx(t_quantile * math.sqrt(385 / 132) / 100, rel=1e-3)


def test_a_few_wild_rounds_move_nothing():
    steady = [n / 1000 for n in range(20)]
    with_outliers = [-3, *steady[1:-2], 2, 5]
    assert speedup.estimate(rounds_of(with_outliers), 10) == speedup.estimate(rounds_of(steady), 10)


def test_too_few_rounds_give_no_estimate():
    assert speedup.estimate(rounds_of([0.5] * 19), 10) is None


def test_one_millisecond_of_rounding_is_no_difference():
    found = speedup.estimate([(10**6 / 200, 10**6 / 201)] * 20, seconds=0.2)
    assert not found.differs


@pytest.mark.parametrize(
    "machine",
    [
        simulated.warming_up,
        *(
            pytest.param(machine, marks=pytest.mark.slow)
            for machine in (simulated.wandering, simulated.heavy_tails, simulated.periodic_load)
        ),
    ],
)
def test_two_copies_are_rarely_called_different_and_a_gain_is_found(machine):
    rng = random.Random(1)
    copies = [simulated.simulate(machine, 0, rng)[0] for _ in range(1000)]
    assert sum(found.differs for found in copies) <= 55
    patches = [simulated.simulate(machine, 0.02, rng)[0] for _ in range(200)]
    assert sum(found.low < 0.02 < found.high for found in patches) >= 186
    assert all(found.low > 0 for found in patches)
