"""Tests SPSA's steps, its rounding of integers and its bounds."""

from statistics import fmean

import pytest

from matches.experiments.base import GameResult
from matches.experiments.spsa import Spsa, SpsaState
from registry.formats.parameters import Parameter
from tests.benchmarks import tuning_worlds as worlds

FLOAT = Parameter("x", False, 50, 0, 100, 4, 0.002)


def spsa(parameter, iterations, value):
    """Return an SPSA tuning of `iterations` pairs, whose only parameter is now at `value`."""
    state = SpsaState(values=[value])
    return Spsa(games=2 * iterations, engine="a", parameters=[parameter], seed=1, state=state)


def side_values(tuning, pair):
    """Return the parameter's value for each side of the pair numbered `pair`."""
    return [float(player.tuned[0][1]) for player in tuning.ask(pair)]


def value_after_two_wins(tuning, pair):
    """Let the first side win both games of `pair`, and return the parameter's new value."""
    tuning.tell(pair, (GameResult(2), GameResult(2)))
    return tuning.state.values[0]


def test_a_step_follows_the_schedule():
    # At the tenth of 1,000 iterations, SPSA's schedule gives c = 4 (1000 / 10)^0.101 and a = 0.002
    # x 16 (1100 / 110)^0.602.
    tuning, c, a = spsa(FLOAT, 1000, 50), 6.36883, 0.127982
    first, second = side_values(tuning, 9)
    sign = 1 if first > second else -1
    assert (first, second) == pytest.approx((50 + sign * c, 50 - sign * c), abs=1e-4)
    assert value_after_two_wins(tuning, 9) == pytest.approx(50 + 2 * sign * a / c, abs=1e-6)


def test_integers_are_rounded_in_proportion_and_always_differ():
    tuning = spsa(Parameter("n", True, 3, 0, 9, 0.01, 0.002), 4000, 3.3)
    tried = [side_values(tuning, pair) for pair in range(4000)]
    assert {abs(first - second) for first, second in tried} == {1}
    assert fmean(map(sum, tried)) / 2 == pytest.approx(3.3, abs=0.03)


def test_nothing_leaves_its_bounds():
    for pair in range(100):
        tuning = spsa(Parameter("n", True, 9, 0, 9, 30, 5), 100, 9)
        assert sorted(side_values(tuning, pair)) == [0, 9]
        assert value_after_two_wins(tuning, pair) in (0, 9)


@pytest.mark.slow
def test_most_of_what_ten_detuned_parameters_cost_is_recovered():
    assert worlds.remaining(*worlds.tuned(Spsa, worlds.even, 60_000, seed=99)) < 25
