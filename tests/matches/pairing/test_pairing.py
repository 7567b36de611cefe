"""Tests how opponents, colours and openings are chosen for a batch."""

from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matches import pairing
from matches.pairing import Pairing, Player
from matches.pairing.openings import position_in_book
from matches.rating import elo
from tests.recorded import recorded


def players_from(ratings, meetings, caps=None):
    """Return a `Player` for each of `ratings`. `meetings` counts the games by (White, Black)."""
    return [
        Player(
            id,
            rating,
            games=sum(n for pair, n in meetings.items() if id in pair),
            whites=sum(n for pair, n in meetings.items() if id == pair[0]),
            cap=(caps or {}).get(id, 0),
        )
        for id, rating in ratings.items()
    ]


@pytest.mark.parametrize("scenario", recorded("ledger-scenarios.json"))
def test_recorded_histories_are_reproduced(scenario):
    engines = scenario["engines"]
    ratings = {e["id"]: e["rating"] for e in engines}
    caps = {e["id"]: 1 if e.get("stateful") else e.get("max_parallel", 0) for e in engines}
    training = {e["id"] for e in engines if e.get("training")}
    rated_history, all_history = Counter(), Counter()
    for wave in scenario["waves"]:
        history = rated_history if wave["rated"] else all_history
        eligible = {id: r for id, r in ratings.items() if not (wave["rated"] and id in training)}
        planned = pairing.plan(
            players_from(eligible, history, caps),
            history,
            wave["count"],
            focus=wave["engine"],
            strategy=wave["strategy"],
        )
        assert [sorted((p.white, p.black)) for p in planned] == [g["pair"] for g in wave["games"]]
        scored = []
        for p, game in zip(planned, wave["games"], strict=True):
            score = {p.white: 1, "draw": 0.5, p.black: 0}.get(game["outcome"])
            if score is None:
                continue
            all_history[p.white, p.black] += 1
            if wave["rated"]:
                rated_history[p.white, p.black] += 1
                scored.append(
                    elo.ScoredGame(p.white, p.black, ratings[p.white], ratings[p.black], score)
                )
        for id, delta in elo.period_deltas(scored, wave["k_factor"]).items():
            ratings[id] += delta
        assert ratings == pytest.approx(wave["ratings"], abs=1e-5)


@given(
    ratings=st.dictionaries(st.sampled_from("abcdefg"), st.integers(1400, 1410), min_size=2),
    played=st.lists(st.permutations("abcdefg"), max_size=12),
    count=st.integers(1, 12),
)
def test_global_pairing_always_takes_a_least_pair(ratings, played, count):
    history = Counter((w, b) for w, b, *_ in played)
    reachable = pairing.contenders(players_from(ratings, history), count)

    def key(a, b):
        games = [sum(n for pair, n in history.items() if id in pair) for id in (a, b)]
        return max(games), sum(games), history[a, b] + history[b, a], abs(ratings[a] - ratings[b])

    planned = pairing.plan(reachable, history, count)
    assert len(planned) == count
    for p in planned:
        assert key(p.white, p.black) == min(key(a, b) for a, b in combinations(ratings, 2))
        history[p.white, p.black] += 1


def test_white_goes_by_the_pair_before_the_overall_count():
    players = [Player("a", 1500, games=9, whites=8), Player("b", 1500, games=9, whites=1)]
    assert pairing.plan(players, {("b", "a"): 1}, 1) == [Pairing("a", "b")]
    assert pairing.plan(players, {}, 1) == [Pairing("b", "a")]


def test_the_seed_decides_ties_and_nothing_else_does():
    players = [Player(id, 1500) for id in "abcdef"]
    plans = {tuple(pairing.plan(players, {}, 3, seed=seed)) for seed in range(8)}
    assert len(plans) > 1
    assert pairing.plan(players, {}, 3, seed=5) == pairing.plan(players[::-1], {}, 3, seed=5)


@pytest.mark.parametrize("size", [1, 2, 14, 960, 4096])
def test_a_pair_sees_every_opening_once_with_either_colour(size):
    order = [position_in_book("a", "b", n, size) for n in range(size)]
    assert sorted(order) == list(range(size))
    assert order == [position_in_book("b", "a", n, size) for n in range(size)]
