"""Tests the SPRT, its estimates and its forecast against fishtest, fastchess and simulations."""

import math
import random

import pytest

from matches.rating.sprt import MODELS, Sprt, estimate, normalized_estimate
from tests.recorded import recorded


@pytest.mark.parametrize("case", recorded("sprt.json"), ids=lambda case: case["id"])
def test_figures_match_fishtest(case):
    test = Sprt(*(case[key] for key in ("elo0", "elo1", "model", "alpha", "beta")))
    found = estimate(case["counts"])
    ours = [test.llr(case["counts"]), test.lower, test.upper]
    assert ours == pytest.approx([case["llr"], case["lower"], case["upper"]], abs=1e-6)
    if all(case["counts"]):
        assert found.elo == pytest.approx(case["elo"], abs=1e-6)
    if sum(case["counts"]) > 5000:
        low, high = case["ci95"]
        assert [found.low, found.high] == pytest.approx([low, high], abs=0.01 * (high - low))
        assert found.los == pytest.approx(case["los"], abs=1e-3)


@pytest.mark.parametrize(("pairs", "width"), [(1, 561.2), (50, 18.5)])
def test_even_pairs_do_not_look_exact(pairs, width):
    found = estimate([0, 0, pairs, 0, 0])
    assert [found.low, found.elo, found.high] == pytest.approx([-width, 0, width], abs=0.05)


def test_a_win_and_a_draw_prove_little():
    found = estimate([0, 0, 0, 1, 0])
    assert (found.low < -300, found.high, found.los < 0.7) == (True, None, True)
    assert found.elo == pytest.approx(400 * math.log10(3))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sweep_has_an_open_end_and_the_elo_of_a_quarter_point_less(sign):
    found = estimate([0, 0, 0, 0, 50][::sign])
    assert found.elo == pytest.approx(sign * 400 * math.log10(99.75 / 0.25))
    assert found.interval(0) == ("[+489, +inf]" if sign > 0 else "[-inf, -489]")


@pytest.mark.parametrize("pairs", [1, 2, 6, 200])
@pytest.mark.parametrize("measure", [estimate, normalized_estimate])
def test_a_sweep_is_worth_more_than_a_sweep_with_one_draw(measure, pairs):
    all_wins, nearly = [0, 0, 0, 0, pairs], [0, 0, 0, 1, pairs - 1]
    assert measure(all_wins).elo > measure(nearly).elo > 0
    assert measure(all_wins[::-1]).elo < measure(nearly[::-1]).elo < 0
    assert estimate([0, 0, 2 * pairs]).elo == pytest.approx(estimate(all_wins).elo)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cell", [None, 0, 2, 4])
@pytest.mark.parametrize("pairs", [1, 50_000])
def test_one_sided_counts_give_finite_figures(model, cell, pairs):
    counts = [pairs * (i == cell) for i in range(5)]
    found = estimate(counts)
    figures = [Sprt(0, 5, model).llr(counts), found.elo, found.los]
    figures += [end for end in (found.low, found.high) if end is not None]
    assert all(map(math.isfinite, figures))


@pytest.mark.parametrize(
    "arguments",
    [(5, 5), (5, 0), (math.nan, 1), (0, math.inf), (0, 5, "other"), (0, 5, "logistic", 0.6, 0.6)],
)
def test_an_impossible_test_is_refused(arguments):
    with pytest.raises(ValueError, match="must"):
        Sprt(*arguments)


def test_huge_normalized_bounds_are_refused():
    with pytest.raises(ValueError, match="too large"):
        Sprt(0, 900, "normalized").llr([1, 2, 3, 2, 1])


def test_normalized_elo_is_what_fastchess_prints():
    # The expected figures were printed by fastchess 74deac2.
    found = normalized_estimate([332, 433, 498, 333, 334])
    assert (found.elo, (found.high - found.low) / 2) == pytest.approx((-9.17, 10.96), abs=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_the_games_still_needed_are_those_that_simulated_tests_take(model):
    test, rng = Sprt(0, 25, model), random.Random(1)
    predicted = taken = 0
    for _ in range(40):
        lead, counts, forecast = rng.uniform(-0.03, 0.09), [0] * 5, None
        odds = [0.02, 0.23 - lead / 2, 0.5, 0.23 + lead / 2, 0.02]
        while not any(counts) or test.lower < (llr := test.llr(counts)) < test.upper:
            if sum(counts) == 50:
                forecast = test.pairs_needed(counts, llr)
            for cell in rng.choices(range(5), odds, k=10):
                counts[cell] += 1
        if forecast:
            predicted, taken = predicted + forecast, taken + sum(counts) - 50
    assert 0.6 < predicted / taken < 1.4


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("bounds", [(0, 5), (-5, 0), (0, 2), (0, 30)])
@pytest.mark.parametrize(
    "so_far",
    [[0, 0, 0, 0, 7], [7, 0, 0, 0, 0], [0, 0, 1, 4, 10], [0, 2, 14, 20, 14], [9, 20, 17, 4, 0]],
)
def test_the_games_still_needed_in_a_clear_case_are_within_a_factor_of_three(model, bounds, so_far):
    test, counts = Sprt(*bounds, model), so_far
    forecast = test.pairs_needed(counts, test.llr(counts))
    while test.lower < test.llr(counts) < test.upper:
        counts = [count + share / sum(so_far) for count, share in zip(counts, so_far, strict=True)]
    taken = sum(counts) - sum(so_far)
    assert taken / 3 <= forecast <= max(3 * taken, 1)
