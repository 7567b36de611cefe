"""Tests the pairing that chooses the games which shrink the ratings' errors the most."""

import numpy as np
import pytest

from matches.pairing import informative
from tests.benchmarks import rating


def gains(ratings, covariance, wanted, pairs, least_gap=0):
    """Compute from the definition what two more games of each of `pairs` would tell.

    Return a tuple for each pair: the fall in the summed variance of the `wanted` engines, and the
    factor and the column with which to update `covariance`.
    """
    found = []
    for i, j in pairs:
        x = np.eye(len(ratings))[i] - np.eye(len(ratings))[j]
        v = x @ covariance @ x
        k = 1 / np.sqrt(1 + np.pi * v / 8)
        p = 1 / (1 + np.exp(-k * max(abs(ratings[i] - ratings[j]), least_gap)))
        w, column = 2 * k * p * (1 - p), covariance @ x
        found.append((w * (column[wanted] ** 2).sum() / (1 + w * v), w / (1 + w * v), column))
    return found


def test_each_choice_has_the_greatest_gain_after_those_before_it():
    rng = np.random.default_rng(3)
    ratings, root = rng.normal(0, 2, 9), rng.normal(size=(9, 9))
    covariance, wanted = root @ root.T, np.arange(9) < 5
    first, second = np.triu_indices(9, 1)
    pairs = list(zip(first, second, strict=True))
    planner = informative.Planner(ratings, covariance, wanted, first, second)
    for _ in range(40):
        expected = gains(ratings, covariance, wanted, pairs)
        choices = gains(ratings, covariance, wanted, pairs, informative.LEVEL_GAP)
        best = max(range(len(pairs)), key=lambda n: choices[n][0])
        assert planner.best() == pairs[best]
        planner.add(*pairs[best])
        _, shrink, column = expected[best]
        covariance = covariance - shrink * np.outer(column, column)
    assert planner.covariance == pytest.approx(covariance)


def test_in_a_large_pool_newcomers_all_get_a_game_before_anyone_gets_many():
    pool = rating.Simulation(np.linspace(0, 3000, 150), seed=1)
    pool.rate(games=400)
    assert {id for pair in pool.counts for id in pair} == pool.truth.keys()


@pytest.mark.slow
def test_a_wide_pool_needs_far_fewer_games_than_a_round_robin():
    rng, wide = np.random.default_rng(5), lambda rng: rng.uniform(0, 2500, 20)
    share, _, _ = rating.share_of_games(wide, 6, 6, rng, shares=(0.3, 0.8))
    assert share < 0.7
