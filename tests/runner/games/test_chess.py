import io
import os
import signal
import time

import chess.pgn
import pytest

from runner.games.chess.clock import Clock
from runner.games.values import DrawRule, Limit, ResignRule, TimeControl
from tests.runner.games.conftest import player
from tests.support import mock, program

SHUFFLE = "g1f3 g8f6 f3g1 f6g8 " * 3
QUIET = "g1f3 g8f6 b1c3 b8c6 e2e3 e7e6 f1e2 f8e7 a1b1 a8b8 h1g1 h8g8"


def journal(path):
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
    game = chess.pgn.read_game(io.StringIO(played.record.text))
    assert dict(game.headers).items() >= (tags | {"Termination": "normal"}).items()
    assert "1. e4 {book} e5 {book} 2. Qh5 {-0.35/3 " in played.record.text
    assert (
        played.metrics[0].items()
        >= {"move_number": 2, "engine_score": "-35", "nodes": "40"}.items()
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
    clock = Clock(TimeControl(10, increment=1, moves=2))
    assert clock.go("white") == "go wtime 10000 btime 10000 winc 1000 binc 1000 movestogo 2"
    clock.charge("white", 4)
    assert clock.go("white") == "go wtime 7000 btime 10000 winc 1000 binc 1000 movestogo 1"
    clock.charge("white", 2)
    assert clock.go("white") == "go wtime 16000 btime 10000 winc 1000 binc 1000 movestogo 2"


@pytest.mark.parametrize(
    ("rule", "plies"),
    [(DrawRule(10, moves=2), 4), (DrawRule(10, moves=2, after=3), 9), (DrawRule(4, moves=1), 12)],
)
def test_a_draw_needs_level_scores_since_the_last_pawn_move(play, rule, plies):
    engine = mock("--script", QUIET, "--score", "cp 5")
    played = play(engine, engine, draw_rule=rule, max_actions=12)
    ending = "action_limit" if plies == 12 else "adjudicated_draw"
    assert (played.outcome.termination, len(played.metrics)) == (ending, plies)


@pytest.mark.parametrize(
    ("white_score", "twosided", "ending"),
    [("cp 0", False, ("white", 4)), ("cp 0", True, ("draw", 8)), ("mate 9", True, ("white", 4))],
)
def test_two_sided_resignation_needs_the_opponent_to_agree(play, white_score, twosided, ending):
    white, black = (mock("--script", QUIET, "--score", s) for s in (white_score, "cp -500"))
    played = play(white, black, resign_rule=ResignRule(500, 2, twosided), max_actions=8)
    assert (played.outcome.result, len(played.metrics)) == ending


def test_chess960_castling_is_played_and_recorded(play):
    stockfish, fen = program("stockfish"), "rk5r/pppppppp/8/8/8/8/PPPPPPPP/RK5R w KQkq - 0 1"
    played = play(stockfish, stockfish, opening=f"{fen} moves b1h1", chess960=True, max_actions=30)
    game = chess.pgn.read_game(io.StringIO(played.record.text))
    assert (played.outcome.fault, game.errors, game.headers["Variant"]) == ("", [], "Chess960")
    assert game.next().san() == "O-O"


def test_chess960_needs_an_engine_that_offers_it(play):
    assert "UCI_Chess960" in play(chess960=True).outcome.reason


def test_only_healthy_engines_that_do_not_learn_are_reused(play, seating, tmp_path):
    steady = mock("--journal", tmp_path / "steady")
    learner = player(mock("--journal", tmp_path / "learner"), learns=True)
    cheat = mock("--journal", tmp_path / "cheat", "--fault", "illegal")
    for white, black in [(steady, learner), (learner, steady), (cheat, steady), (cheat, steady)]:
        play(white, black, reuse_engines=True)
    seating.clear_bench()
    starts = {
        n: len({pid for pid, _ in journal(tmp_path / n)}) for n in ("steady", "learner", "cheat")
    }
    assert starts == {"steady": 1, "learner": 2, "cheat": 2}


def test_an_engine_that_dies_on_the_bench_does_not_cost_the_next_game(play, tmp_path):
    white = mock("--journal", tmp_path / "j")
    play(white, reuse_engines=True)
    os.kill(int(journal(tmp_path / "j")[0][0]), signal.SIGKILL)
    assert play(white, reuse_engines=True).outcome.termination == "checkmate"


def test_time_in_which_the_worker_is_suspended_is_not_charged(play, seating, monkeypatch):
    pump, naps = seating.table.pump, []

    def suspended(until):
        if "< go" in seating.table.log.text() and not naps:
            naps.append(time.sleep(1.5))
        pump(until)

    monkeypatch.setattr(seating.table, "pump", suspended)
    played = play(limit=Limit(clock=TimeControl(1)))
    assert naps
    assert played.outcome.termination == "checkmate"
