"""Tests the Elo changes of a batch against reference values and invariants."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matches.rating import elo


def ratings_after(a, b, scores, k=32):
    """Return the ratings `a` and `b` after one batch for each of White's `scores`."""
    for score in scores:
        deltas = elo.period_deltas([elo.ScoredGame("a", "b", a, b, score)], k)
        a, b = a + deltas["a"], b + deltas["b"]
    return a, b


@pytest.mark.parametrize(
    ("start", "scores", "k", "end"),
    [
        ((1500, 1500), [1], 32, (1516, 1484)),
        ((1400, 1800), [0.5], 32, (1413.09, 1786.91)),
        ((1500, 1500), [1, 0.5], 32, (1514.53, 1485.47)),
        ((1500, 1500), [1, 1, 1], 32, (1543.75, 1456.25)),
        ((1500, 1500), [1, 1, 1], 16, (1522.91, 1477.09)),
        ((1500, 1500), [1, 0], 32, (1498.53, 1501.47)),
    ],
)
def test_ratings_follow_the_reference_table(start, scores, k, end):
    assert ratings_after(*start, scores, k) == pytest.approx(end, abs=0.005)


def test_a_win_and_a_loss_in_one_batch_cancel():
    games = [elo.ScoredGame("a", "b", 1500, 1500, score) for score in (1, 0)]
    assert elo.period_deltas(games, 32) == {"a": 0, "b": 0}


@pytest.mark.parametrize(("games", "k"), [(1, 32), (16, 32), (32, 16), (64, 8)])
def test_default_k_falls_past_sixteen_games(games, k):
    assert elo.default_k(games) == k


def test_an_absurd_gap_does_not_overflow():
    assert elo.expected_score(-1e6, 1e6) == 0


@given(
    ratings=st.lists(st.floats(0, 4000), min_size=5, max_size=5),
    games=st.lists(st.tuples(st.permutations(range(5)), st.sampled_from([0, 0.5, 1])), max_size=40),
    random=st.randoms(),
)
def test_finishing_order_never_changes_a_rating_and_changes_sum_to_zero(ratings, games, random):
    played = [
        elo.ScoredGame(str(w), str(b), ratings[w], ratings[b], score) for (w, b, *_), score in games
    ]
    deltas = elo.period_deltas(played, 32)
    assert elo.period_deltas(random.sample(played, len(played)), 32) == deltas
    assert sum(deltas.values()) == pytest.approx(0, abs=1e-9)
