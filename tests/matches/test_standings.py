"""Tests which games count in the leaderboard, the crosstable and the export."""

import csv
import io

import chess.pgn
import pytest

from matches.models import Match
from matches.services.ledger import results
from matches.services.queue.claiming import Claimant
from matches.services.runs import progress
from tests.matches.play import start, take
from tests.support import assert_ledger_consistent


def column(arena, key, *flags):
    """Return the leaderboard's value of `key` for each engine ID."""
    return {row["id"]: row[key] for row in arena.json("leaderboard", *flags)}


@pytest.fixture
def duel(pool):
    """Return the command runner for a pool in which only a and b are enabled."""
    pool("disable", "c")
    return pool


def play(records, *, rated=True, claimant=None):
    """Play a run in which engine a wins one game with each of `records`."""
    start(len(records), size=1, rated=rated)
    for record in records:
        match = take(claimant) if claimant else take()
        report = results.Report("white" if match.white_id == "a" else "black", record)
        results.accept_all(match.run, {match.pk: report}, match.lease, match.worker)
        progress.advance(match.pool_id)


def test_an_engine_without_games_has_no_fitted_rating_and_the_anchor_keeps_its_own(duel):
    play([""] * 4)
    assert column(duel, "fitted")["c"] is column(duel, "error95")["c"] is None
    assert list(column(duel, "fitted", "--sort", "fitted")) == ["a", "b", "c"]
    duel("pool", "update", "default", "--anchor", "b")
    assert column(duel, "fitted")["b"] == pytest.approx(1500)


def test_repeats_move_elo_but_not_the_fit_and_a_game_without_moves_never_is_one(duel):
    play(["1. e4 e5"] * 2 + ["1.e4 {again} e5+"] * 2 + ["", "", "", ""])
    assert [m["repeat"] for m in duel.json("history")][::-1] == [False] * 2 + [True] * 2 + [
        False
    ] * 4
    assert (column(duel, "games")["a"], column(duel, "fitted_games")["a"]) == (8, 6)


def test_a_repeat_of_an_unrated_game_still_informs_the_fit(duel):
    play(["1. e4"] * 2, rated=False)
    play(["1. e4"] * 2)
    assert column(duel, "fitted_games")["a"] == 2


def test_exclusion_is_reversible_and_leaves_elo_alone(duel):
    play([""] * 2, claimant=Claimant("overheated:7"))
    play([""] * 2)
    before = duel.json("leaderboard")
    assert "2 games" in duel("exclude", "--worker", "overheated", "--reason", "fan").out
    assert column(duel, "fitted")["a"] < before[0]["fitted"]
    assert column(duel, "rating")["a"] == before[0]["rating"]
    assert_ledger_consistent()
    duel("exclude", *Match.objects.values_list("pk", flat=True), "--undo", "--reason", "fixed")
    assert duel.json("leaderboard") == before


def test_only_finalized_games_can_be_excluded(duel):
    assert "abort match" in duel.refused(
        "exclude", duel.schedule(1)[0]["match_id"], "--reason", "x"
    )


def test_the_crosstable_gives_both_sides_of_each_pair(duel):
    play([""] * 3)
    assert [(r["engine"], r["wins"], r["losses"]) for r in duel.json("crosstable")] == [
        ("a", 3, 0),
        ("b", 0, 3),
    ]
    assert "+3 =0 -0" in duel("crosstable").out


def test_export_gives_every_valid_game_its_players_and_result(duel):
    play(["", "(;GM[1]})", '[White "a"]\n[Black "b"]\n[Result "*"]\n\n1. e4 *'])
    duel.win(duel.schedule(1)[0], "void", "--reason", "=SUM(A1)")
    exported = io.StringIO(duel("export").out)
    games = list(iter(lambda: chess.pgn.read_game(exported), None))
    assert [game.headers["Result"] for game in games] == [
        m.pgn_result for m in Match.objects.valid().order_by("id")
    ]
    assert not any(game.errors for game in games)
    rows = list(csv.DictReader(io.StringIO(duel("export", "--format", "csv").out)))
    assert (len(rows), rows[-1]["reason"]) == (4, "'=SUM(A1)")
