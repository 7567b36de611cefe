"""Tests that fresh games replace a passed test's games in the fit.

A test that passed was lucky on average, so its own games would overrate the new engine.
"""

import pytest

from matches.models import Match, Run
from tests.matches.play import finish, play_out, take
from tests.support import assert_ledger_consistent


def fitted_games(arena, *flags):
    """Verify the ledger, and return each engine's number of games in the fit."""
    assert_ledger_consistent()
    return {row["id"]: row["fitted_games"] for row in arena.json("leaderboard", *flags)}


def decide(arena, winner, *command):
    """Start the test `command`, let `winner` win until the test ends, and return the run's ID."""
    run = arena.json(*command, "--detach")["run_id"]
    while Run.objects.get(pk=run).is_active:
        finish(take(), winner)
    return run


@pytest.mark.parametrize(
    ("command", "winner", "in_fit"),
    [
        ("gate a --against b --games 8 --no-rating-games", "a", False),
        ("gate a --against b --games 8", "b", True),
        ("compare a b --sprt 0 200", "a", False),
        ("compare a b --sprt 0 200", "b", True),
        ("compare a b --games 8", "a", True),
    ],
)
def test_only_the_games_of_a_passed_test_stay_out_of_the_fit(pool, command, winner, in_fit):
    decide(pool, winner, *command.split())
    assert fitted_games(pool)["a"] == (Match.objects.valid().count() if in_fit else 0)
    assert Run.objects.count() == 1
    assert ("Play fresh games with `rate" in pool("leaderboard").out) != in_fit


@pytest.mark.slow
def test_the_games_from_before_an_extension_leave_the_fit_with_the_pass(pool):
    run = decide(pool, "a", "compare", "a", "b", "--sprt", 0, 50, "--games", 4)
    assert fitted_games(pool)["a"] == 4
    pool("extend", run, "--games", 400, "--detach")
    play_out("a")
    assert (pool.json("comparisons")[0]["verdict"], fitted_games(pool)["a"]) == ("passed", 0)


@pytest.mark.slow
def test_a_promotion_is_followed_by_half_as_many_fresh_games_that_move_no_elo(pool):
    decide(pool, "a", "gate", "a", "--against", "b", "--games", 40, "--priority", 3)
    [gate], ratings = pool.json("gates"), pool.ratings()
    rating_run = pool.json("runs")[0]
    assert (gate["crowned"], gate["rating_run_id"]) == (True, rating_run["id"])
    assert (rating_run["kind"], rating_run["priority"] < 0) == ("rate", True)
    play_out("draw")
    assert (fitted_games(pool), pool.ratings()) == ({"a": 20, "b": 20, "c": 0}, ratings)
    assert pool.json("runs")[0]["status"] == "finished"


@pytest.mark.slow
def test_older_champions_are_opponents_unless_they_cannot_play(pool, tmp_path):
    (tmp_path / "net").write_text("one")
    pool("register", "changed", "--command", "x", "--artifact", "net")
    pool("register", "d", "--command", "d")
    pool("register", "learner", "--command", "learner", "--training")
    pool("pool", "update", "default", "--champion", "changed")
    for candidate in "abd":
        decide(pool, candidate, "gate", candidate, "--games", 40)
        (tmp_path / "net").write_text("another")
        if candidate == "a":
            (tmp_path / "net").write_text("one")
        play_out("draw")
    last = Match.objects.filter(run=Run.objects.first())
    assert {engine.pk for engine in last.players()} == {"a", "b", "d"}
    assert {run["status"] for run in pool.json("runs")} == {"finished"}


def test_the_fresh_games_go_into_the_pools_own_list_if_a_stage_did(pool):
    pool("pool", "update", "default", "--depth", 1)
    decide(pool, "a", "gate", "a", "--against", "b", "--games", 8, "--then", "--depth 2")
    play_out("draw")
    assert fitted_games(pool, "--depth", 1)["a"] == 4


def test_an_engine_that_beats_its_own_clone_gets_its_fresh_games(pool):
    pool("clone", "a", "child")
    decide(pool, "a", "gate", "a", "--against", "child", "--games", 4)
    play_out("draw")
    assert fitted_games(pool)["child"] == 2


def test_a_manual_gate_has_no_fresh_games(pool):
    pool("gate", "a", "--against", "b", "--games", 2, "--manual")
    for match in pool.json("pending"):
        pool.win(match, "a")
    assert (pool.json("gates")[0]["crowned"], Run.objects.count()) == (True, 1)
