"""Tests that each flag for a condition gets from the command line to the referee."""

import io

import chess.pgn
import pytest

from matches.models import GameRecord
from tests.support import program

# These moves capture nothing, and only the fifth and the sixth are pawn moves.
QUIET = "g1f3 g8f6 b1c3 b8c6 e2e3 e7e6 f1e2 f8e7 a1b1 a8b8 h1g1 h8g8"


@pytest.fixture
def play_game(shell, arena):
    """Return a function that plays a game with some flags, and returns its JSON and parsed PGN."""

    def play_game(*flags):
        arena("pool", "update", "default", "--game", "chess")
        shell("run", "--games", 1, *flags, code=None)
        match = arena.json("history")[0]
        return match, chess.pgn.read_game(io.StringIO(match["pgn"]))

    return play_game


@pytest.mark.parametrize(
    ("tc", "go"),
    [
        ("40/1:30+1", "go wtime 90000 btime 90000 winc 1000 binc 1000 movestogo 40"),
        ("0+0.1", "go wtime 100 btime 100 winc 100 binc 100"),
    ],
)
@pytest.mark.slow
def test_tc_puts_the_engines_on_a_clock(play_game, register, tc, go):
    register(a=[], b=[])
    match, game = play_game("--tc", tc, "--time-margin", 5000)
    assert match["termination"] == "checkmate"
    assert f"white < {go}\n" in GameRecord.objects.get(match=match["id"]).log
    assert game.headers["TimeControl"] == tc.replace("1:30", "90")


@pytest.mark.slow
def test_a_side_that_overruns_its_tc_loses_on_time(play_game, register):
    register(a=["--think", 1], b=["--think", 1])
    match, _ = play_game("--tc", "0+0.1")
    assert (match["result"], match["termination"]) == ("black", "time_forfeit")


@pytest.mark.slow
def test_chess960_is_played_from_a_shuffled_start(play_game, arena):
    for id in "ab":
        arena("register", id, "--command", program("stockfish"))
    match, game = play_game("--chess960", "--depth", 1, "--max-actions", 6)
    assert (game.headers["Variant"], game.errors, game.end().ply()) == ("Chess960", [], 6)
    assert game.board().chess960_pos() is not None
    assert "UCI_Chess960 value true" in GameRecord.objects.get(match=match["id"]).log


@pytest.mark.parametrize(("on_failure", "result"), [("forfeit", "black"), ("void", "void")])
@pytest.mark.slow
def test_on_failure_says_what_a_crash_costs(play_game, register, on_failure, result):
    register(a=["--fault", "crash"], b=["--fault", "crash"])
    match, _ = play_game("--on-failure", on_failure)
    assert (match["result"], match["termination"], match["fault"]) == (result, "crash", "white")


@pytest.mark.parametrize(
    ("white", "black", "flags", "ending"),
    [
        ("cp 5", "cp 5", "--draw-score 10 --draw-moves 2 --draw-after 3", ("adjudicated_draw", 9)),
        ("cp -500", "cp 0", "--resign-score 500 --resign-moves 2", ("resignation", 3)),
        ("cp -500", "cp -500", "--resign-score 500 --resign-moves 2", ("action_limit", 10)),
        ("cp -500", "cp 0", "--resign-score 500 --resign-twosided", ("action_limit", 10)),
    ],
)
@pytest.mark.slow
def test_games_are_adjudicated_by_the_engines_scores(
    play_game, register, white, black, flags, ending
):
    register(a=["--script", QUIET, "--score", black], b=["--script", QUIET, "--score", white])
    match, game = play_game(*flags.split(), "--max-actions", 10)
    assert (match["white_id"], match["termination"], game.end().ply()) == ("b", *ending)
