import io
import shlex
import sys

import chess.pgn
import pytest

from runner.job import Limit
from tests.runner.games.conftest import player
from tests.support import ROOT, program

EN_PASSANT = "4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 1"
MOVED_KING = "4k3/8/8/8/8/8/8/4K2R w - - 0 1"


def xboard(*habits, **details):
    command = shlex.join([sys.executable, "-P", str(ROOT / "tests/engines/xboard.py"), *habits])
    return player(command, **details)


def moves(played):
    game = chess.pgn.read_game(io.StringIO(played.record.text))
    assert not game.errors
    return [move.uci() for move in game.mainline_moves()]


@pytest.mark.parametrize(
    "limit", [Limit(depth=2), Limit(movetime=30), Limit(tc="5+0.2")], ids=["depth", "time", "clock"]
)
def test_fairymax_and_phalanx_are_found_out_and_play_each_other(play, limit):
    white, black = program("fairymax"), program("phalanx")
    opening = "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - 1 2 moves b8c6"
    played = play(white, black, limit=limit, opening=opening, max_actions=8, timeout=5000)
    assert (played.outcome.termination, len(moves(played))) == ("action_limit", 9)


def test_the_sides_need_not_speak_the_same_protocol(play):
    played = play(program("stockfish"), program("phalanx"), limit=Limit(depth=2), max_actions=10)
    assert len(moves(played)) == 10
    assert "white < isready" in played.log
    assert "black < ping" in played.log


def test_a_stated_protocol_is_not_second_guessed(play):
    played = play(xboard(protocol="uci"))
    assert played.outcome.result == "void"
    assert "it speaks xboard and not uci" in played.outcome.reason


@pytest.mark.parametrize("habits", [(), ("san",), ("edit",)])
def test_positions_and_moves_reach_it_in_the_form_that_it_asks_for(play, habits):
    played = play(
        xboard(*habits), xboard(*habits), opening=EN_PASSANT + " moves d4e3", max_actions=2
    )
    assert moves(played) == ["d4e3", "e1d1", "e3e2"]
    assert [played.metrics[0][key] for key in ("engine_score", "nodes")] == ["M3", 77]


def test_castling_that_it_could_not_know_was_lost_voids_the_game(play):
    outcome = play(xboard("edit"), xboard(), opening=MOVED_KING).outcome
    assert (outcome.result, outcome.termination) == ("void", "illegal_move")


@pytest.mark.parametrize(
    ("habit", "result", "said"),
    [
        ("resigns", "black", "White resigns."),
        ("stubborn", "black", "refused a legal move"),
        ("picky", "void", "cannot begin this game"),
        ("deep", "void", "ignores the depth limit"),
    ],
)
def test_only_what_it_does_in_play_loses(play, habit, result, said):
    outcome = play(xboard(habit), xboard(), opening=chess.STARTING_FEN).outcome
    assert outcome.result == result
    assert said in outcome.reason


def test_options_are_checked_and_set(play):
    options = (("style", "solid"), ("Hash", "64"))
    log = play(xboard(options=options), xboard(), max_actions=1).log
    for line in ("white < option Style=Solid", "white < memory 64", "black < memory 16"):
        assert line in log
    refused = play(xboard(options=(("Depth (1-9)", "10"),))).outcome
    assert "but a whole number from 1 to 9" in refused.reason


@pytest.mark.parametrize(
    ("limit", "commands"),
    [
        (Limit(movetime=2000), ["st 2", "time 200"]),
        (Limit(movetime=250), ["level 1 0:01 0", "time 25"]),
        (Limit(tc="40/90+0.5"), ["level 40 1:30 0.5", "time 9000"]),
        (Limit(depth=3), ["sd 3"]),
    ],
)
def test_limits_are_told_in_its_units(play, limit, commands):
    log = play(xboard(), xboard(), limit=limit, max_actions=1).log
    assert all(f"white < {command}\n" in log for command in commands)


def test_one_that_cannot_be_reused_is_started_anew(play):
    for _ in range(2):
        log = play(xboard("once"), xboard(), max_actions=1, reuse_engines=True).log
    assert "white < protover" in log
    assert "black < protover" not in log


def test_chess960_castling_reaches_an_engine_that_does_not_know_the_usual_form(play):
    engine = player(program("fairy-stockfish"), protocol="xboard")
    opening = "1k6/8/8/8/8/8/5PPP/5KR1 w G - 0 1 moves f1g1"
    played = play(engine, engine, variant="Chess960", opening=opening, max_actions=2)
    assert played.outcome.termination == "action_limit"


def test_antichess_is_not_played_with_the_castling_of_giveaway(play):
    engine = player(program("fairy-stockfish"), protocol="xboard")
    assert (
        "white < variant antichess" in play(engine, engine, variant="Antichess", max_actions=1).log
    )
    log = play(xboard(), xboard(), variant="Antichess", max_actions=1, no_book=True).log
    assert "white < variant giveaway" in log
    assert "RNBQKBNR w - - 0 1" in log


def test_an_engine_that_loads_slowly_keeps_its_features(play, monkeypatch):
    monkeypatch.setattr("runner.games.protocols.xboard.FEATURE_SECONDS", 0.05)
    slow = player(shlex.join(["sh", "-c", f"sleep 1; exec {xboard().command}"]), protocol="xboard")
    played = play(slow, xboard(), max_actions=2)
    assert (played.outcome.fault, "white < ping" in played.log) == ("", True)
