"""Tests that games under different conditions never share a fit."""

import sqlite3

import pytest
from django.db import connection

from matches.models import Match
from matches.services.queue.claiming import Claimant
from registry.models import Pool
from tests.matches.play import finish, play_out, take, take_all
from tests.recorded import DATA
from tests.support import assert_ledger_consistent

IMPORTED = '[White "a"]\n[Black "b"]\n[Result "0-1"]\n\n0-1\n\n'


@pytest.fixture
def duel(pool):
    """Return the command runner for a pool at 10+0.1 in which only a and b are enabled."""
    pool("disable", "c")
    pool("pool", "update", "default", "--tc", "10+0.1")
    return pool


def run(arena, games, winner, *flags, record="", worker="worker"):
    """Play a run of `games` games with the result `winner`. Return the `run` command's stderr."""
    output = arena("run", "--games", games, "--detach", *flags).err
    while match := take(Claimant(worker)):
        finish(match, winner, record=record)
    return output


def row(arena, *flags, id="a"):
    """Return the row of engine `id` in the leaderboard that `flags` select."""
    return next(row for row in arena.json("leaderboard", *flags) if row["id"] == id)


def score(arena, *flags):
    """Return the wins, draws and losses of engine a in the rating list that `flags` select."""
    found = row(arena, *flags)
    return found["fitted_wins"], found["fitted_draws"], found["fitted_losses"]


@pytest.mark.parametrize(
    "flags",
    [
        "--max-actions 2",
        "--tc 60+0.6",
        "--nodes 5",
        "--chess960",
        "--draw-score 10 --draw-moves 8",
        "--resign-score 400 --resign-twosided",
    ],
)
def test_games_under_other_conditions_leave_the_pools_list_alone(duel, flags):
    run(duel, 4, "a")
    before = row(duel)
    run(duel, 10, "draw", *flags.split())
    assert row(duel)["fitted"] == before["fitted"]
    assert row(duel)["games"] == 14, "Elo counts every rated game"
    assert score(duel, *flags.split()) == (0, 10, 0)
    assert f"{flags} (10 games)" in duel("leaderboard").out
    assert [r["draws"] for r in duel.json("crosstable")] == [0, 0]
    assert [r["draws"] for r in duel.json("crosstable", *flags.split())] == [10, 10]
    assert_ledger_consistent()


@pytest.mark.parametrize(
    "flags", ["--tc 0:10.0+.10", "--event Cup", "--max-actions 500", "--reuse-engines", "-m 1.e4"]
)
def test_what_decides_nothing_makes_no_list(duel, flags):
    run(duel, 1, "a")
    run(duel, 1, "b", *flags.split())
    assert score(duel) == (1, 0, 1)


def test_the_largest_list_is_shown_while_the_pools_is_empty(duel):
    run(duel, 1, "b", "--depth", 1)
    run(duel, 2, "a", "--depth", 2)
    assert (row(duel)["conditions"], score(duel)) == ({"depth": 2}, (2, 0, 0))
    assert "Others: --depth 1 (1 game)" in duel("leaderboard", "--json").err
    assert row(duel, "--tc", "10+0.1")["fitted"] is None
    assert "--depth 2 (2 games)" in duel.refused("leaderboard", "--depth", 3)


def test_every_list_can_be_selected_whatever_the_pools_conditions_are(duel):
    run(duel, 1, "a", "--depth", 1)
    duel("pool", "update", "default", "--max-actions", 100)
    run(duel, 2, "a", "--depth", 1)
    run(duel, 3, "a", "--depth", 2)
    assert score(duel, "--depth", 1)[0] == 1
    assert score(duel, "--depth", 1, "--max-actions", 100)[0] == 2
    assert score(duel, "--depth", 2)[0] == 3


def test_imported_games_and_those_without_conditions_are_in_the_pools_list(duel, tmp_path):
    (tmp_path / "g.pgn").write_text(IMPORTED * 2)
    duel("import", "g.pgn")
    duel.win(duel.schedule(1)[0], "draw")
    run(duel, 1, "a")
    assert score(duel) == (1, 1, 2)
    duel("pool", "update", "default", "--depth", 3)
    assert (score(duel), score(duel, "--tc", "10+0.1")) == ((0, 1, 2), (1, 0, 0))


def test_a_gate_counts_in_the_list_of_its_conditions(duel):
    run(duel, 1, "b")
    duel("gate", "a", "--against", "b", "--games", 4, "--nodes", 5, "--detach")
    play_out("a")
    assert (score(duel), score(duel, "--nodes", 5)) == ((0, 0, 1), (2, 0, 0))
    assert duel.json("crosstable", "--nodes", 5)[0]["wins"] == 2
    assert duel.json("crosstable", "--nodes", 5, "--unrated")[0]["wins"] == 4 + 2


def test_after_gates_the_champion_leads_with_its_games(pool):
    pool("register", "strong", "--command", "./strong", "--rating", 2000)
    pool("gate", "a", "--against", "strong", "--games", 4, "--detach")
    play_out("a")
    first = pool("leaderboard").out.splitlines()[2].split()
    assert (first[:2], first[5:9], first[-1]) == (["1", "a"], ["2", "2", "0", "0"], "champion")
    assert pool.json("leaderboard", "--sort", "elo")[0]["id"] == "strong"


def test_each_5d_board_has_a_list(pool):
    Pool.objects.update(game="5dchess")
    pool("disable", "c")
    pool("run", "--games", 4, "--batch-size", 4, "--detach")
    openings = [
        "",
        '[Board "Standard - Turn Zero"]\n1. e3',
        '[Board "Very Small - Open"]',
        '[Board "Custom"]\n[Size "5x5"]\n[k4/5/5/5/4K:0:1:w]',
    ]
    for match, opening in zip(take_all(), openings, strict=True):
        Match.objects.filter(pk=match.pk).update(opening=opening)
        finish(match, "a")
    boards = ["Standard - Turn Zero", "Very Small - Open", "Custom 5x5"]
    assert [score(pool, "--board", board)[0] for board in boards] == [2, 1, 1]


def test_a_run_says_its_conditions_as_it_starts(duel):
    assert "--tc 10+0.1 --max-actions 80" in run(duel, 1, "a", "--max-actions", 80)


def test_a_pool_from_the_old_tool_is_at_1000_ms(arena):
    arena("import", DATA / "elo-matchmaker.sqlite3")
    assert arena.json("pool", "list")[0]["conditions"] == {"movetime": 1000}


def test_a_game_counts_once_in_each_list(duel):
    run(duel, 4, "a", record="1. e4 e5")
    run(duel, 4, "a", "--depth", 1, record="1. e4 e5")
    assert score(duel)[0] == score(duel, "--depth", 1)[0] == 2


@pytest.mark.parametrize("replayed_first", [False, True])
def test_the_replay_of_an_excluded_game_takes_its_place_in_the_fit(duel, replayed_first):
    run(duel, 2, "a", record="1. e4 e5", worker="slow")
    if replayed_first:
        run(duel, 4, "a", record="1. e4 e5")
    duel("exclude", "--worker", "slow", "--reason", "overloaded")
    if not replayed_first:
        assert score(duel)[0] == 0
        run(duel, 4, "a", record="1. e4 e5")
    assert score(duel)[0] == 2
    duel("exclude", "--worker", "slow", "--undo", "--reason", "it was fine")
    assert score(duel)[0] == 2
    assert_ledger_consistent()


def test_a_worker_is_excluded_past_the_databases_limit_on_parameters(duel, tmp_path):
    (tmp_path / "g.pgn").write_text(IMPORTED * 1200)
    duel("import", "g.pgn")
    Match.objects.update(worker="slow:1")
    if connection.vendor == "sqlite":
        limit = connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    try:
        assert "1,200 games" in duel("exclude", "--worker", "slow", "--reason", "fan").out
    finally:
        if connection.vendor == "sqlite":
            connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, limit)
    assert row(duel)["fitted"] is None


def test_records_that_come_after_finalizing_still_show_repeats(duel, tmp_path):
    run(duel, 4, "draw")
    (tmp_path / "g.pgn").write_text("1. e4 e5 1/2-1/2")
    for match in duel.json("history"):
        duel.win(match, "draw", "--pgn", "g.pgn")
    assert (score(duel), Match.objects.filter(repeat=True).count()) == ((0, 2, 0), 2)
    assert_ledger_consistent()
