import math

import pytest

from matches.rating.sprt import MODELS, Sprt, estimate
from tests.recorded import recorded


@pytest.mark.parametrize("case", recorded("sprt.json"), ids=lambda case: case["id"])
def test_figures_match_fishtest(case):
    test = Sprt(*(case[key] for key in ("elo0", "elo1", "model", "alpha", "beta")))
    found = estimate(case["counts"])
    ours = [test.llr(case["counts"]), test.lower, test.upper, found.elo, found.low, found.high]
    theirs = [case["llr"], case["lower"], case["upper"], case["elo"], *case["ci95"]]
    assert [*ours, found.los] == pytest.approx([*theirs, case["los"]], abs=1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cell", [None, 0, 2, 4])
@pytest.mark.parametrize("pairs", [1, 50_000])
def test_one_sided_counts_give_finite_figures(model, cell, pairs):
    counts = [pairs * (i == cell) for i in range(5)]
    found = estimate(counts)
    figures = [Sprt(0, 5, model).llr(counts), found.elo, found.low, found.high, found.los]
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
