"""Tests which games count in a crosstable's scores and in its intervals."""

import pytest

from matches.rating import sprt
from tests.matches.play import finish, take
from tests.support import assert_ledger_consistent


def win_for_a(moves):
    """Let engine a win the next match with `moves`, and return the match's ID."""
    match = take()
    result = "1-0" if match.white_id == "a" else "0-1"
    finish(match, "a", record=f'[Result "{result}"]\n\n{moves} {result}')
    return match.pk


@pytest.fixture
def duel(pool):
    """Return the command runner for a pool in which only a and b are enabled."""
    pool("disable", "c")
    return pool


def test_it_has_the_leaderboards_games(duel):
    duel("run", "--games", 8, "--detach")
    played = [win_for_a(moves) for moves in ["1. d4"] * 2 + ["1. e4"] * 6]
    duel("exclude", played[0], "--reason", "a slow host")
    [against] = duel.json("crosstable", "--engine", "a")
    assert against["games"] == duel.json("leaderboard")[0]["fitted_games"] == 3
    assert against["ci95"][0] == pytest.approx(sprt.estimate([0, 0, 3]).low)
    assert "Repeats, excluded games" in duel("crosstable").out


@pytest.mark.parametrize("command", ["run --unrated --games 8", "compare a b --games 100"])
def test_unrated_repeats_count_in_the_score_and_not_in_the_interval(duel, command):
    duel(*command.split(), "--detach")
    for moves in ["1. d4"] * 2 + ["1. e4"] * 6:
        win_for_a(moves)
    [against] = duel.json("crosstable", "--unrated", "--engine", "a")
    assert (against["games"], against["ci95"][0]) == (8, sprt.estimate([0, 0, 4]).low)
    assert "includes 4 repeats" in duel("crosstable", "--unrated").out
    assert_ledger_consistent()


def test_an_excluded_unrated_game_is_left_out(duel):
    duel("run", "--unrated", "--games", 2, "--detach")
    played = [win_for_a(moves) for moves in ("1. d4", "1. e4")]
    duel("exclude", played[0], "--reason", "a slow host")
    assert duel.json("crosstable", "--unrated")[0]["games"] == 1
    assert_ledger_consistent()
