"""Tests the model tuner and the narrowing of ranges, in simulations with known best values."""

import json
from dataclasses import asdict, replace
from statistics import fmean

import numpy as np
import pytest

from matches.experiments.base import GameResult
from matches.experiments.spsa import Spsa
from matches.experiments.tuner import ModelTuner
from matches.experiments.tuning import scale_of
from matches.experiments.tuning_failures import Narrowing
from registry.formats.parameters import Parameter
from tests.benchmarks import tuning_worlds as worlds


def tuner(*parameters, games=1000):
    return ModelTuner(games=games, engine="a", parameters=list(parameters), seed=1)


def tuned_values(player):
    """Return the values of the tuned parameters that `player` plays with."""
    return [float(setting[1]) for setting in player.tuned]


def test_most_of_a_loss_is_recovered_in_a_few_thousand_games():
    world, tuning = worlds.tuned(ModelTuner, worlds.even, 5000, seed=1)
    assert worlds.remaining(world, tuning) < 12
    assert all(worlds.held(world, tuning))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Even", "Mixed"])
def test_a_third_of_the_games_of_spsa_leave_less_of_the_loss(name):
    model, spsa = (
        fmean(
            worlds.remaining(*worlds.tuned(method, worlds.MAIN[name], games, n)) for n in range(3)
        )
        for method, games in ((ModelTuner, 5000), (Spsa, 15_000))
    )
    assert model < spsa


@pytest.mark.slow
def test_a_tuned_engine_is_left_alone_and_the_intervals_hold():
    runs = [worlds.tuned(ModelTuner, worlds.MAIN["Tuned"], 3000, seed) for seed in range(4)]
    assert fmean(worlds.remaining(*run) for run in runs) <= 2
    assert fmean(hit for run in runs for hit in worlds.held(*run)) >= 0.9


def test_parameters_that_do_nothing_are_named_and_stay_near_their_start():
    def one_matters(_rng):
        return worlds.World(worlds.floats([0.3] * 10), None, lambda x: 600 * (x[0] - 0.7) ** 2)

    first, *idle = worlds.tuned(ModelTuner, one_matters, 3000, seed=1)[1].findings()
    assert (first.is_determined, first.value) == (True, pytest.approx(0.7, abs=0.1))
    assert first.gain == pytest.approx(96, rel=0.5)
    undetermined = [one for one in idle if not one.is_determined]
    assert len(undetermined) >= 7
    assert max(abs(one.value - 0.3) for one in undetermined) <= 0.05 + 1e-9


def test_an_option_of_two_values_takes_the_better_one():
    def switch(_rng):
        return worlds.World([Parameter("On", True, 0, 0, 1)], None, lambda x: 40 * (1 - x[0]))

    assert worlds.tuned(ModelTuner, switch, 2000, seed=1)[1].findings()[0].value == 1


def test_a_tuning_goes_on_from_its_stored_state_as_if_it_had_never_stopped():
    world, whole = worlds.tuned(ModelTuner, worlds.cliffs, 400, seed=1)
    stored = json.loads(json.dumps({**whole.stored(), "state": asdict(whole.state)}))
    restored = ModelTuner.restored({**stored, "games": whole.games})
    for tuning in (whole, restored):
        tuning.games = 800
        worlds.go_on(tuning, world, 200, np.random.default_rng(2))
    assert whole.state.failures.narrowings
    assert restored.state == whole.state


def test_the_sides_differ_and_are_as_often_above_as_below_each_other():
    tuning = tuner(Parameter("n", True, 0, 0, 9), Parameter("x", False, 0.5, 0, 1))
    pairs = [[tuned_values(side) for side in tuning.ask(pair)] for pair in range(2000)]
    assert all(0 <= side[0] <= 9 and 0 <= side[1] <= 1 for pair in pairs for side in pair)
    assert fmean(first[1] > second[1] for first, second in pairs) == pytest.approx(0.5, abs=0.04)
    assert fmean(first[0] != second[0] for first, second in pairs) > 0.8


def test_repeated_games_are_no_evidence():
    tuning = tuner(Parameter("n", True, 5, 0, 9))
    for pair in range(100):
        played = tuple(map(tuned_values, tuning.ask(pair)))
        tuning.tell(pair, (GameResult(2 * (played[0] > played[1]), True, values=played),) * 2)
    tuning.adopt(tuning.refit())
    [found] = tuning.findings()
    assert (found.value, found.is_determined, found.interval) == (5, False, (0, 9))


@pytest.mark.parametrize(
    ("start", "low", "high", "scale"),
    [(6, 0, 20, 20), (0, -200, 200, 400), (76, -100_000, 100_000, 156), (9050, 0, 20_000, 20_000)],
)
def test_a_range_that_is_far_wider_than_its_value_does_not_size_the_steps(start, low, high, scale):
    assert scale_of(Parameter("n", True, start, low, high)) == scale


def test_a_step_size_in_the_file_changes_the_first_step_by_at_most_a_half():
    def first_step(**hint):
        return max(
            tuned_values(side)[0] for side in tuner(Parameter("x", False, 0, -1, 1, **hint)).ask(0)
        )

    assert first_step(c_end=0.1, r_end=9) == first_step()
    assert first_step(c_end=1e-9, r_end=9) == first_step() / 2


@pytest.mark.parametrize("method", [ModelTuner, Spsa])
@pytest.mark.parametrize("ahead", [0, 100])
def test_values_that_crash_are_taken_out_of_their_ranges_and_no_others(method, ahead):
    def crashes_above_start(rng):
        starts = np.array([one.start for one in worlds.even(rng).parameters])
        world = worlds.World(worlds.floats(starts), None, lambda _: 0, ahead=ahead)
        return replace(world, crashes=lambda x: (x[:3] > starts[:3] + 0.03).any())

    world, tuning = worlds.tuned(method, crashes_above_start, 4000, seed=1)
    found = tuning.findings()
    assert [one.is_narrowed for one in found] == [True] * 3 + [False] * 7
    assert all(one.bounds[0] == 0 and one.bounds[1] > one.start - 0.03 for one in found[:3])
    later = [tuned_values(side) for pair in range(50) for side in tuning.ask(pair)]
    assert not any(world.crashes(np.array(side)) for side in later)


def test_crashes_by_chance_narrow_nothing():
    def flaky(rng):
        return replace(worlds.even(rng), crashes=lambda _: rng.random() < 0.1)

    tunings = [worlds.tuned(ModelTuner, flaky, 2000, seed)[1] for seed in range(5)]
    assert all(one.state.failures.lone > 100 for one in tunings)
    assert not any(one.state.failures.narrowings for one in tunings)


def test_sharp_parameters_do_not_narrow_the_interval_of_a_flat_one_that_is_far_off():
    world, tuning = worlds.tuned(ModelTuner, worlds.sharp_and_flat, 3000, seed=2)
    assert all(worlds.held(world, tuning)[:3])


def test_steps_that_were_sized_by_the_start_do_not_rule_out_a_best_value_far_beyond_them():
    runs = [worlds.tuned(ModelTuner, worlds.far_beyond, 2000, seed) for seed in range(3)]
    assert all(hit for run in runs for hit in worlds.held(*run))


@pytest.mark.parametrize(("start", "best"), [(400, 18), (200, 582)])
def test_a_steep_cost_does_not_shrink_the_interval_to_the_end_of_the_range(start, best):
    def world(_rng):
        parameters = [Parameter("Tempo", True, start, 0, 600)]
        return worlds.World(parameters, np.array([best]), lambda values: abs(values[0] - best))

    runs = [worlds.tuned(ModelTuner, world, 1000, seed) for seed in range(10)]
    assert sum(worlds.held(*run)[0] for run in runs) >= 9


def test_a_parameter_with_one_value_left_is_a_comment_in_the_file():
    tuning = tuner(Parameter("On", True, 0, 0, 1), Parameter("n", True, 5, 0, 9))
    tuning.state.failures.narrowings.append(Narrowing(0, 0, 0, 1, 15, 0))
    assert tuning.text == "# On, int, 0, 0, 0\nn, int, 5, 0, 9\n"
