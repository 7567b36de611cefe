"""Tests the rating fit against Ordo, against exact formulas and on extreme results."""

import math
from collections import defaultdict

import numpy as np
import pytest

from matches.rating import algebra
from matches.rating import fit as fitting
from tests.recorded import recorded

# Every engine has the same start rating.
EVEN = defaultdict(lambda: 1500.0)


def fit(rows, *more):
    """Fit ratings to `rows` of (White, Black, White's wins, draws, White's losses)."""
    return fitting.fit(fitting.Results(*zip(*rows, strict=True)), *more)


def test_ratings_and_errors_match_ordo():
    ordo = recorded("ordo.json")
    found = fit([tuple(row) for row in ordo["pairs"]], dict.fromkeys(ordo["ratings"], 0.0))
    ratings = {id: fitted.rating for id, fitted in found.ratings.items()}
    errors = {id: fitted.error95 for id, fitted in found.ratings.items()}
    # Ordo uses plain maximum likelihood, which spreads the ratings about two points further out.
    assert ratings == pytest.approx(ordo["ratings"], abs=3.5)
    assert errors == pytest.approx(ordo["error95"], rel=0.1)
    assert found.advantage == pytest.approx(ordo["first_move_advantage"], abs=1.5)


def test_three_points_in_four_is_191_elo():
    found = fit([("a", "b", 7500, 0, 2500), ("b", "a", 2500, 0, 7500)], EVEN).ratings
    assert found["a"].rating - found["b"].rating == pytest.approx(400 * math.log10(3), abs=0.1)
    assert found["a"].rating + found["b"].rating == pytest.approx(3000)


def test_the_anchor_sits_at_its_start_rating_with_no_error():
    rows = [("a", "b", 30, 10, 10), ("b", "a", 10, 10, 30)]
    starts = {"a": 1500, "b": 1400}
    free, anchored = fit(rows, starts).ratings, fit(rows, starts, {"b": 1400}).ratings
    assert (anchored["b"].rating, anchored["b"].error95) == pytest.approx((1400, 0))
    assert anchored["a"].error95 == pytest.approx(2 * free["a"].error95)


def test_groups_that_never_met_are_told_apart():
    rows = [("a", "b", 3, 1, 1), ("x", "y", 1, 0, 0), ("z", "y", 1, 1, 1)]
    groups = {id: fitted.group for id, fitted in fit(rows, EVEN).ratings.items()}
    assert groups == {"x": 1, "y": 1, "z": 1, "a": 2, "b": 2}
    assert fit(rows, EVEN, {"b": 1500}).ratings["a"].group == 1


@pytest.mark.parametrize("results", [(100_000, 0, 0), (0, 100_000, 0), (0, 0, 1)])
def test_perfect_scores_stay_finite(results):
    for fitted in fit([("a", "b", *results)], {"a": -9000, "b": 9000}).ratings.values():
        assert math.isfinite(fitted.rating)
        assert 0 < fitted.error95 < math.inf


def test_five_draws_do_not_look_exact():
    assert fit([("a", "b", 0, 3, 0), ("b", "a", 0, 2, 0)], EVEN).ratings["a"].error95 > 80


def test_no_games_give_no_ratings():
    assert fit([], EVEN).ratings == {}


def test_a_chain_of_versions_keeps_its_length():
    rows = []
    for n in range(70):
        rows += [(f"v{n + 1}", f"v{n}", 120, 0, 80), (f"v{n}", f"v{n + 1}", 80, 0, 120)]
    last = fit(rows, EVEN, {"v0": EVEN["v0"]}).ratings["v70"]
    # With the fit's virtual draw, each version scores 240.5 points of 401 against the one before.
    # So each step is a little under 400 log10(60 / 40).
    assert last.rating == pytest.approx(1500 + 70 * 400 * math.log10(240.5 / 160.5), abs=1)
    assert last.error95 == pytest.approx(1.96 * 173.72 * math.sqrt(70 / 96), rel=0.01)


def test_start_ratings_set_only_the_level():
    rows = [("a", "b", 3, 1, 1), ("b", "a", 1, 0, 4)]
    even, apart = fit(rows, EVEN).ratings, fit(rows, {"a": -3000, "b": 6000}).ratings
    assert apart["a"].rating == pytest.approx(even["a"].rating)


def test_a_sweep_counts_as_if_it_had_one_more_draw():
    found = fit([("a", "b", 10, 0, 0)], EVEN).ratings
    assert found["a"].rating - found["b"].rating == pytest.approx(400 * math.log10(21), abs=0.1)
    assert (found["a"].wins, found["a"].draws, found["b"].losses) == (10, 0, 10)


@pytest.mark.parametrize("seed", range(20))
def test_sparse_and_lopsided_results_solve_firths_equation(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 25))
    truth = rng.normal(0, 4, size)
    pairs = [(n, rng.integers(n)) for n in range(1, size)]
    pairs += [rng.choice(size, 2, replace=False) for _ in range(rng.integers(3 * size))]
    n = rng.choice([1, 2, 10, 5000], len(pairs))
    x = np.zeros((len(pairs), size + 1))
    for row, (white, black) in zip(x, pairs, strict=True):
        row[[white, black, -1]] = 1, -1, 1
    wins = rng.binomial(n, 1 / (1 + np.exp(-x[:, :-1] @ truth)))
    rows = [(w, b, won, 0, all - won) for (w, b), won, all in zip(pairs, wins, n, strict=True)]

    found = fit(rows, EVEN)

    theta = np.array([*(found.ratings[id].rating for id in range(size)), found.advantage])
    theta /= fitting.POINTS
    p = 1 / (1 + np.exp(-x @ theta))
    prior = np.diag([0] * size + [(fitting.POINTS / 100) ** 2])
    c = np.linalg.pinv(x.T @ (x * (n * p * (1 - p))[:, None]) + prior, hermitian=True, rtol=1e-13)
    h = n * p * (1 - p) * ((x @ c) * x).sum(axis=1)
    gradient = x.T @ (wins - n * p + h * (0.5 - p)) - prior @ theta
    assert gradient @ c @ gradient < 0.01**2


def test_anchors_superiority_and_the_draw_rate_match_ordo():
    # The figures are from Ordo 1.2.6 with -m, -W, -D, -J and -s 1000, on the 400-point scale.
    ordo = recorded("ordo.json")
    found = fit(ordo["pairs"], dict.fromkeys(ordo["ratings"], 0.0), {"E01": 3000, "E07": 2500})
    expected = {"E01": (3000, 0, 93), "E08": (2786.7, 37.8, 78), "E06": (2579.5, 40.6, 61)}
    ranked = sorted(found.ratings, key=lambda id: -found.ratings[id].rating)
    for id, figures in expected.items():
        one, los = found.ratings[id], found.los(id, ranked[ranked.index(id) + 1])
        assert (one.rating, one.error95, 100 * los) == pytest.approx(figures, abs=3.5)
    assert found.ratings["E07"].rating == pytest.approx(2500)
    assert found.advantage_error95 == pytest.approx(1.96 * 7.02, abs=0.5)
    assert found.draw_rate_between_equals == pytest.approx(0.3927, abs=0.003)


def test_anchors_join_groups_that_never_met_however_far_apart_they_are_stated():
    rows = [(*pair, 50, 0, 50) for pair in ("ab", "ba", "cd", "dc")]
    found = fit(rows, EVEN, {"a": 100, "c": 5000, "unplayed": 7}).ratings
    assert {id: (round(one.rating), one.group) for id, one in found.items()} == {
        "a": (100, 1),
        "b": (100, 1),
        "c": (5000, 1),
        "d": (5000, 1),
    }
    between = fit(
        [(*p, 50, 0, 50) for p in ("ab", "ba", "bc", "cb", "ac")], EVEN, {"a": 0, "c": 400}
    )
    assert between.ratings["b"].rating == pytest.approx(200, abs=1)


@pytest.mark.parametrize("shortcuts", [0, 5, 5000])
@pytest.mark.parametrize("heaviest", [1, 1e6])
def test_a_large_matrix_is_inverted_as_numpy_does_it(shortcuts, heaviest):
    rng, size = np.random.default_rng(1), 601
    links = np.diag(rng.uniform(1, heaviest, size - 1), 1)
    links[tuple(rng.integers(size, size=(2, shortcuts)))] = 1
    links += links.T
    matrix = np.diag(links.sum(axis=1)) - links
    matrix[0, 0] += 1
    expected = np.linalg.inv(matrix)
    algebra.invert(matrix)
    np.testing.assert_allclose(matrix, expected, rtol=1e-5)


def cluster(rng, first, size, opponents):
    """Return result rows for `size` engines, numbered from `first`, that are paired at random.

    Each engine has about `opponents` pairings of ten games.
    """
    truth = rng.normal(0, 1.5, size)
    pairs = rng.integers(size, size=(size * opponents // 2, 2))
    white, black = pairs[pairs[:, 0] != pairs[:, 1]].T
    wins = rng.binomial(10, 1 / (1 + np.exp(truth[black] - truth[white])))
    columns = (white + first, black + first, wins, 0 * wins, 10 - wins)
    return np.array(columns).T.tolist()


def test_the_order_of_the_pairs_changes_no_digit():
    # PostgreSQL returns the tallies in any order. Some of these pairs come twice.
    rows = cluster(np.random.default_rng(1), 0, 10, opponents=10)
    assert fit(rows, EVEN).ratings == fit(rows[::-1], EVEN).ratings


def test_a_shuffled_chain_and_a_lone_pair_are_brought_back_to_the_diagonal():
    names = np.random.default_rng(1).permutation(302)
    rows, columns = np.delete(names[:-1], 299), np.delete(names[1:], 299)
    places = algebra.banded_places(302, rows, columns)
    assert sorted(places) == list(range(302))
    assert set(abs(places[rows] - places[columns])) == {1}


def test_a_large_pool_with_many_opponents_is_inverted_once(monkeypatch):
    inversions, put_covariance = [], fitting._Games.put_covariance
    monkeypatch.setattr(
        fitting._Games, "put_covariance", lambda *given: inversions.append(put_covariance(*given))
    )
    fit(cluster(np.random.default_rng(1), 0, 300, opponents=100), EVEN)
    assert len(inversions) == 1


@pytest.mark.parametrize("anchors", [{}, {0: 1500, 1: 1700, 2: 1400}])
@pytest.mark.parametrize("shape", ["dense", "sparse", "chain", "ring", "unbeaten"])
def test_a_large_pool_gets_the_fit_that_a_small_pools_method_gives(monkeypatch, shape, anchors):
    rng = np.random.default_rng(2)
    clusters = [row for first in range(0, 160, 20) for row in cluster(rng, first, 20, 20)]
    sweeps = [(20 * n, (20 * n + 21) % 160, 2 * (n > 1), 0, 2 * (n < 2)) for n in range(8)]
    rows = {
        "dense": cluster(rng, 0, 160, opponents=60),
        "sparse": cluster(rng, 0, 160, opponents=4),
        "chain": [(n, n + 1, *rng.integers(1, 1000, 3)) for n in range(300)],
        "ring": clusters + sweeps,
        "unbeaten": cluster(rng, 0, 160, opponents=60) + [(160, n, 4, 0, 0) for n in range(50)],
    }[shape]

    found = fit(rows, EVEN, anchors)

    monkeypatch.setattr(fitting, "SMALL_MATRIX", 1000)
    for id, expected in fit(rows, EVEN, anchors).ratings.items():
        within = expected.error95 / 500 + 1e-3
        assert found.ratings[id].rating == pytest.approx(expected.rating, abs=within)
        assert found.ratings[id].error95 == pytest.approx(expected.error95, abs=within)
