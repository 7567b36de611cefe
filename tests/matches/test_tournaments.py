"""Tests round-robin and gauntlet tournaments."""

from collections import Counter
from itertools import combinations, permutations

import pytest

from matches.models import Match
from matches.pairing import round_robin
from tests.matches.play import finish, take
from tests.support import assert_ledger_consistent


@pytest.fixture
def four(pool):
    """Return the command runner for a pool with the engines a to d and the default book."""
    pool("pool", "update", "default", "--reset-conditions", "--depth", 1)
    pool("clone", "a", "d")
    return pool


def start(pool, *flags):
    return pool.json("tournament", *flags, "--detach")["id"]


def play_out():
    """Finish every match as a win for the engine whose ID comes first in the alphabet."""
    while match := take():
        finish(match, min(match.white_id, match.black_id))


def games(run):
    """Return (opening, White, Black) for each valid game of `run`."""
    return list(Match.objects.filter(run=run).valid().values_list("opening", "white", "black"))


@pytest.mark.parametrize("players", range(2, 12))
def test_a_round_has_each_pairing_once_and_keeps_everybody_busy(players):
    size = round_robin.size(players, gauntlet=False)
    pairs = [round_robin.pairing(players, n, gauntlet=False) for n in range(size)]
    assert sorted(tuple(sorted(pair)) for pair in pairs) == list(combinations(range(players), 2))
    assert len({one for pair in pairs[: players // 2] for one in pair}) == players // 2 * 2


def test_a_round_is_one_opening_for_all_even_after_a_void_and_an_abort(four):
    run = start(four, "a", "b", "c", "--rounds", 3, "--jobs", 2)
    finish(take(), "void")
    four("abort", "match", take().pk)
    play_out()
    openings = {opening for opening, _, _ in games(run)}
    assert len(openings) == 3
    assert sorted(games(run)) == sorted((o, *p) for o in openings for p in permutations("abc", 2))
    found = four.json("watch", run)
    assert [(r["engine"], r["points"], r["games"]) for r in found["standings"]] == [
        ("a", 12, 12),
        ("b", 6, 12),
        ("c", 0, 12),
    ]
    assert found["crosstable"] == four.json("crosstable", "--run", run)
    assert four.ratings()["a"] > four.ratings()["d"] == 1500
    second = start(four, "a", "b", "--rounds", 1)
    play_out()
    assert games(second)[0][0] not in openings
    assert_ledger_consistent()


@pytest.mark.slow
def test_an_unrated_gauntlet_meets_all_others_and_shows_its_own_results(four):
    four("tournament", "--rounds", 1, "--detach")
    play_out()
    before, run = four.ratings(), start(four, "--gauntlet", "b", "--rounds", 2, "--unrated")
    play_out()
    assert Counter("".join(sorted(game[1:])) for game in games(run)) == {"ab": 4, "bc": 4, "bd": 4}
    assert four.ratings() == before
    lines = [line.split() for line in four("watch", run).out.splitlines()]
    assert ["2", "b", "8", "12", "8", "0", "4", "66.7%"] in lines
    assert ["b", "c", "4", "0", "0", "100.0%"] in [line[:6] for line in lines]


@pytest.mark.slow
def test_an_engine_that_cannot_play_is_skipped_and_the_others_finish(four):
    run = start(four, "--rounds", 4)
    while match := take():
        broken = {match.white_id: "white", match.black_id: "black"}.get("d")
        finish(match, "void" if broken else "draw", fault=broken or "")
    found = four.json("watch", run)
    assert (found["status"], found["played"], found["left_out"]) == ("finished", 24, ["d"])
    assert_ledger_consistent()


def test_a_gauntlet_waits_for_its_engine_to_be_enabled_again(four):
    run = start(four, "--gauntlet", "a", "--rounds", 3)
    four("disable", "a")
    play_out()
    assert "a is disabled" in four.refused("watch", run)
    four("enable", "a")
    four("resume", "--run", run, "--detach")
    play_out()
    assert four.json("watch", run)["played"] == 18


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("a", "a", "--rounds", 1), "two engines"),
        (("--rounds", 0), "at least one round"),
        (("--rounds", 10**9), "1,000,000,000 games"),
        (("a", "far", "--rounds", 1), "far is in pool other"),
    ],
)
def test_a_bad_request_is_refused(four, flags, message):
    four("pool", "create", "other")
    four("register", "far", "--command", "far", "--pool", "other")
    assert message in four.refused("tournament", *flags, "--detach")
