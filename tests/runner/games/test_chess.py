"""Tests how the referee plays, adjudicates and records chess games between UCI engines."""

import io
import os
import signal
import time

import chess.pgn
import pytest

from runner.games.moves import Position
from runner.games.protocols.base import Turn
from runner.games.protocols.uci import go_command
from runner.games.timekeeping import Clock
from runner.job import Limit
from tests.runner.games.conftest import player
from tests.support import mock, program

# The knights move out and back until the position has been repeated.
SHUFFLE = "g1f3 g8f6 f3g1 f6g8 " * 3
# These moves capture nothing, and only the fifth and the sixth are pawn moves.
QUIET = "g1f3 g8f6 b1c3 b8c6 e2e3 e7e6 f1e2 f8e7 a1b1 a8b8 h1g1 h8g8"


def journal(path):
    """Return [process ID, command] for each line that a mock engine logged with `--journal`."""
    return [line.split(" ", 1) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("opening", "script", "termination", "plies"),
    [
        ("", SHUFFLE, "threefold_repetition", 8),
        ("7k/8/6K1/8/8/8/8/5Q2 w - - 0 1", "f1f7", "stalemate", 1),
        ("7k/8/8/8/8/8/1r6/K7 w - - 0 1", "a1b2", "insufficient_material", 1),
        ("7k/8/8/8/8/8/8/KR6 w - - 99 80", "b1b2", "fifty_moves", 1),
        ("7k/8/6K1/8/8/8/8/1R6 w - - 99 80", "b1b8", "checkmate", 1),
    ],
)
def test_the_referee_ends_the_game_itself(play, opening, script, termination, plies):
    engine = mock("--script", script)
    played = play(engine, engine, opening=opening)
    assert (played.outcome.termination, len(played.metrics)) == (termination, plies)


def test_the_record_has_the_tags_book_moves_and_each_moves_figures(play):
    tags = {"Event": "Test", "Site": "Local/Batch 3", "Round": "2", "Matchid": "9"}
    played = play(mock("--score", "cp -35"), opening="startpos moves e2e4 e7e5", tags=tags)
    game = chess.pgn.read_game(io.StringIO(played.text))
    assert dict(game.headers).items() >= (tags | {"Termination": "normal"}).items()
    assert "1. e4 {book} e5 {book} 2. Qh5 {-0.35/3 " in played.text
    assert (
        played.metrics[0].items()
        >= {"move_number": "2", "engine_score": "-35", "nodes": "40"}.items()
    )


def test_options_are_sent_in_order_in_the_engines_own_spelling(play, tmp_path):
    options = (("style", "very wild"), ("Skill Level", "3"), ("Clear Hash", ""), ("Net", "a b.nn"))
    play(player(mock("--journal", tmp_path / "j"), options=options))
    assert [line for _, line in journal(tmp_path / "j") if line.startswith("setoption")] == [
        "setoption name Style value Very Wild",
        "setoption name Skill Level value 3",
        "setoption name Clear Hash",
        "setoption name Net value a b.nn",
    ]


@pytest.mark.parametrize("option", [("Threads", "2"), ("Skill Level", "21"), ("Style", "Tame")])
def test_an_option_the_engine_does_not_take_is_a_start_failure_naming_it(play, option):
    outcome = play(player(mock(), options=(option,))).outcome
    assert (outcome.result, outcome.termination) == ("void", "start_failure")
    assert option[0] in outcome.reason


def test_the_clock_adds_increments_and_periods():
    clocks = {"white": Clock("2/10+1"), "black": Clock("2/10+1")}
    turn = Turn(Position("startpos", []), "white", clocks)
    assert go_command(Limit(), turn) == "go wtime 10000 btime 10000 winc 1000 binc 1000 movestogo 2"
    clocks["white"].charge(4)
    assert go_command(Limit(), turn) == "go wtime 7000 btime 10000 winc 1000 binc 1000 movestogo 1"
    clocks["white"].charge(2)
    assert go_command(Limit(), turn) == "go wtime 16000 btime 10000 winc 1000 binc 1000 movestogo 2"


@pytest.mark.parametrize(
    ("rule", "plies"),
    [
        ({"draw_score": 10, "draw_moves": 2}, 4),
        ({"draw_score": 10, "draw_moves": 2, "draw_after": 3}, 9),
        ({"draw_score": 4}, 12),
    ],
)
def test_a_draw_needs_level_scores_since_the_last_pawn_move(play, rule, plies):
    engine = mock("--script", QUIET, "--score", "cp 5")
    played = play(engine, engine, **rule, max_actions=12)
    ending = "action_limit" if plies == 12 else "adjudicated_draw"
    assert (played.outcome.termination, len(played.metrics)) == (ending, plies)


@pytest.mark.parametrize(
    ("white_score", "twosided", "ending"),
    [("cp 0", False, ("white", 4)), ("cp 0", True, ("draw", 8)), ("mate 9", True, ("white", 4))],
)
def test_two_sided_resignation_needs_the_opponent_to_agree(play, white_score, twosided, ending):
    white, black = (mock("--script", QUIET, "--score", s) for s in (white_score, "cp -500"))
    played = play(
        white, black, resign_score=500, resign_moves=2, resign_twosided=twosided, max_actions=8
    )
    assert (played.outcome.result, len(played.metrics)) == ending


def test_each_seat_searches_within_its_own_limit(play):
    played = play(player(mock(), limit=Limit(nodes=250)), player(mock(), limit=Limit(tc="60+1")))
    assert played.log.count("white < go nodes 250") == 4
    assert "black < go wtime 60000 btime 60000 winc 1000 binc 1000" in played.log
    assert '[WhiteTimeControl "-"]\n[BlackTimeControl "60+1"]' in played.text


def test_an_engine_started_from_unchecked_files_is_not_reused_for_a_rated_game(play):
    play(reuse_engines=True)
    assert "white < uci\n" in play(reuse_engines=True, checks_files=True).log
    assert "white < uci\n" not in play(reuse_engines=True, checks_files=True).log


def test_chess960_castling_is_played_and_recorded(play):
    stockfish, fen = program("stockfish"), "rk5r/pppppppp/8/8/8/8/PPPPPPPP/RK5R w KQkq - 0 1"
    played = play(
        stockfish, stockfish, opening=f"{fen} moves b1h1", variant="Chess960", max_actions=30
    )
    game = chess.pgn.read_game(io.StringIO(played.text))
    assert (played.outcome.fault, game.errors, game.headers["Variant"]) == ("", [], "Chess960")
    assert game.next().san() == "O-O"


def test_chess960_needs_an_engine_that_offers_it(play):
    assert "UCI_Chess960" in play(variant="Chess960").outcome.reason


def test_only_healthy_engines_that_do_not_learn_are_reused(play, engines, tmp_path):
    steady = mock("--journal", tmp_path / "steady")
    learner = player(mock("--journal", tmp_path / "learner"), learns=True)
    cheat = mock("--journal", tmp_path / "cheat", "--fault", "illegal")
    for white, black in [(steady, learner), (learner, steady), (cheat, steady), (cheat, steady)]:
        play(white, black, reuse_engines=True)
    engines.close_idle()
    starts = {
        n: len({pid for pid, _ in journal(tmp_path / n)}) for n in ("steady", "learner", "cheat")
    }
    assert starts == {"steady": 1, "learner": 2, "cheat": 2}


def test_an_engine_that_dies_while_idle_does_not_cost_the_next_game(play, tmp_path):
    white = mock("--journal", tmp_path / "j")
    play(white, reuse_engines=True)
    os.kill(int(journal(tmp_path / "j")[0][0]), signal.SIGKILL)
    assert play(white, reuse_engines=True).outcome.termination == "checkmate"


def test_time_in_which_the_worker_is_suspended_is_not_charged(play, engines, monkeypatch):
    pump, naps = engines.poller.pump, []

    def suspended(until):
        if "< go" in engines.poller.log.text() and not naps:
            naps.append(time.sleep(1.5))
        pump(until)

    monkeypatch.setattr(engines.poller, "pump", suspended)
    played = play(limit=Limit(tc="1"))
    assert naps
    assert played.outcome.termination == "checkmate"
