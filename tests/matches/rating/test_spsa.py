from statistics import fmean

import pytest

from matches.rating.spsa import Spsa
from registry.formats.parameters import Parameter
from tests.benchmarks.tuning import recovered

FLOAT = Parameter("x", False, 50, 0, 100, 4, 0.002)


def test_a_step_follows_the_schedule():
    # c = 4 (1000 / 10)^0.101 and a = 0.002 x 16 (1100 / 110)^0.602
    spsa, c, a = Spsa([FLOAT], 1000, seed=1), 6.36883, 0.127982
    [first], [second] = spsa.sides([50], 10)
    sign = 1 if first > second else -1
    assert (first, second) == pytest.approx((50 + sign * c, 50 - sign * c), abs=1e-4)
    assert spsa.updated([50], 10, 2) == pytest.approx([50 + 2 * sign * a / c], abs=1e-6)


def test_integers_are_rounded_in_proportion_and_always_differ():
    spsa = Spsa([Parameter("n", True, 3, 0, 9, 0.01, 0.002)], 4000, seed=1)
    sides = [spsa.sides([3.3], k) for k in range(1, 4001)]
    assert {abs(first[0] - second[0]) for first, second in sides} == {1}
    assert fmean(first[0] + second[0] for first, second in sides) / 2 == pytest.approx(
        3.3, abs=0.03
    )


def test_nothing_leaves_its_bounds():
    spsa = Spsa([Parameter("n", True, 9, 0, 9, 30, 5)], 100, seed=1)
    for k in range(1, 101):
        assert sorted(side[0] for side in spsa.sides([9], k)) == [0, 9]
        assert spsa.updated([9], k, 2)[0] in (0, 9)


def test_most_of_what_ten_detuned_parameters_cost_is_recovered():
    assert recovered(60_000, seed=99) > 0.5
