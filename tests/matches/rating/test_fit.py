import math
from collections import defaultdict

import pytest

from matches.rating import fit as fitting
from tests.recorded import recorded

EVEN = defaultdict(lambda: 1500.0)


def fit(rows, *more):
    return fitting.fit(fitting.Results(*zip(*rows, strict=True)), *more)


def test_ratings_and_errors_match_ordo():
    ordo = recorded("ordo.json")
    found = fit([tuple(row) for row in ordo["pairs"]], dict.fromkeys(ordo["ratings"], 0.0))
    ratings = {id: fitted.rating for id, fitted in found.ratings.items()}
    errors = {id: fitted.error95 for id, fitted in found.ratings.items()}
    assert ratings == pytest.approx(ordo["ratings"], abs=1.5)
    assert errors == pytest.approx(ordo["error95"], rel=0.1)
    assert found.advantage == pytest.approx(ordo["first_move_advantage"], abs=1.5)


def test_three_points_in_four_is_191_elo():
    found = fit([("a", "b", 7500, 0, 2500), ("b", "a", 2500, 0, 7500)], EVEN).ratings
    assert found["a"].rating - found["b"].rating == pytest.approx(400 * math.log10(3), abs=0.1)
    assert found["a"].rating + found["b"].rating == pytest.approx(3000)


def test_the_anchor_sits_at_its_start_rating_with_no_error():
    rows = [("a", "b", 30, 10, 10), ("b", "a", 10, 10, 30)]
    starts = {"a": 1500, "b": 1400}
    free, anchored = fit(rows, starts).ratings, fit(rows, starts, "b").ratings
    assert (anchored["b"].rating, anchored["b"].error95) == pytest.approx((1400, 0))
    assert anchored["a"].error95 == pytest.approx(2 * free["a"].error95)


def test_groups_that_never_met_are_told_apart():
    rows = [("a", "b", 3, 1, 1), ("x", "y", 1, 0, 0), ("z", "y", 1, 1, 1)]
    groups = {id: fitted.group for id, fitted in fit(rows, EVEN).ratings.items()}
    assert groups == {"x": 1, "y": 1, "z": 1, "a": 2, "b": 2}
    assert fit(rows, EVEN, "b").ratings["a"].group == 1


@pytest.mark.parametrize("results", [(100_000, 0, 0), (0, 100_000, 0), (0, 0, 1)])
def test_perfect_scores_stay_finite(results):
    for fitted in fit([("a", "b", *results)], {"a": -9000, "b": 9000}).ratings.values():
        assert math.isfinite(fitted.rating)
        assert 0 < fitted.error95 < math.inf


def test_five_draws_do_not_look_exact():
    assert fit([("a", "b", 0, 3, 0), ("b", "a", 0, 2, 0)], EVEN).ratings["a"].error95 > 80


def test_no_games_give_no_ratings():
    assert fit([], EVEN).ratings == {}
