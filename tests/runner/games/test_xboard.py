"""Tests games with engines that speak the xboard protocol."""

import io
import shlex

import chess.pgn
import pytest

from runner.job import Limit
from tests.engines import python_engine
from tests.runner.games.conftest import player
from tests.support import mock, program

EN_PASSANT = "4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 1"
MATE_IN_ONE = "8/8/ppp5/pkp5/1p6/PP6/8/7K w - - 0 1"
MOVED_KING = "4k3/8/8/8/8/8/8/4K2R w - - 0 1"


def xboard(*habits, **details):
    """Return a seat for the scripted xboard engine. tests/engines/xboard.py explains `habits`."""
    return player(python_engine("xboard.py", *habits), **details)


def moves(played):
    """Return the moves of the game's PGN in UCI notation, and assert that the PGN is valid."""
    game = chess.pgn.read_game(io.StringIO(played.text))
    assert not game.errors
    return [move.uci() for move in game.mainline_moves()]


@pytest.mark.slow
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
    assert [played.metrics[0][key] for key in ("engine_score", "nodes")] == ["M3", "77"]


def test_castling_that_it_could_not_know_was_lost_voids_the_game(play):
    outcome = play(xboard("edit"), xboard(), opening=MOVED_KING).outcome
    assert (outcome.result, outcome.termination) == ("void", "illegal_move")


@pytest.mark.parametrize(
    ("habit", "result", "message"),
    [
        ("resigns", "black", "White resigns."),
        ("stubborn", "black", "refused a legal move"),
        ("picky", "void", "cannot begin this game"),
        ("deep", "void", "ignores the depth limit"),
    ],
)
def test_only_what_it_does_in_play_loses(play, habit, result, message):
    outcome = play(xboard(habit), xboard(), opening=chess.STARTING_FEN).outcome
    assert outcome.result == result
    assert message in outcome.reason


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
        (Limit(movetime=250), ["level 1 0 0", "time 25"]),
        (Limit(movetime=1100), ["st 1", "time 110"]),
        (Limit(tc="2.5+0.1"), ["level 0 0:02 0.1", "time 250"]),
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


def sent(played, side):
    """Return the lines that the referee sent to the engine of `side`."""
    return [line.partition(" < ")[2] for line in played.log.splitlines() if f" {side} < " in line]


@pytest.mark.parametrize(
    "opening",
    [
        "startpos moves e2e4 e7e5 g1f3 b8c6",
        "r1bqkbnr/pppp1ppp/2n5/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 5",
    ],
)
def test_a_period_of_the_clock_begins_after_the_opening_in_both_protocols(play, opening):
    details = {"limit": Limit(tc="40/60"), "opening": opening, "max_actions": 4}
    played = play(xboard(), mock("--random", 1), **details)
    commands = sent(played, "white")
    before_go = [line for line in commands[: commands.index("go")] if not line.startswith("ping")]
    assert before_go[-4:] == [
        "setboard r1bqkbnr/pppp1ppp/2n5/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 1",
        "level 40 1 0",
        "time 6000",
        "otim 6000",
    ]
    assert next(line for line in sent(played, "black") if "go w" in line).endswith("movestogo 40")
    assert played.outcome.termination == "action_limit"


def test_the_side_that_moves_second_also_begins_its_period_at_move_one(play):
    details = {"limit": Limit(tc="40/60"), "max_actions": 4}
    played = play(xboard(), xboard(), opening="startpos moves e2e4", **details)
    assert "usermove e2e4" in sent(played, "black")
    fen = "rnbqkbnr/1ppppppp/8/p7/4P3/8/PPPP1PPP/RNBQKBNR w KQkq - 0 1"
    assert f"setboard {fen}" in sent(played, "white")
    assert played.outcome.termination == "action_limit"


@pytest.mark.parametrize("line", ["resign", "0-1 {White resigns}", "resign { no hope }"])
def test_a_resignation_after_a_move_ends_the_game_there(play, line):
    played = play(xboard(f"after={line}"), xboard(), max_actions=6)
    assert (played.outcome.result, played.outcome.termination) == ("black", "resignation")
    assert moves(played) == ["a2a3"]


@pytest.mark.parametrize("habit", ["noping", "exits"])
def test_a_resignation_is_heard_from_an_engine_that_answers_no_ping(play, habit):
    outcome = play(xboard("after=resign", habit), xboard(), max_actions=6).outcome
    assert (outcome.result, outcome.termination) == ("black", "resignation")


@pytest.mark.parametrize("habit", ["after=resign", "exits", "before=1-0 {White mates}"])
def test_a_mate_stands_whatever_comes_with_it(play, habit):
    outcome = play(xboard(habit), xboard(), opening=MATE_IN_ONE).outcome
    assert (outcome.result, outcome.termination) == ("white", "checkmate")


def test_a_mate_that_is_announced_first_stands_without_ping(play):
    outcome = play(
        xboard("noping", "before=1-0 {White mates}"), xboard(), opening=MATE_IN_ONE
    ).outcome
    assert (outcome.result, outcome.termination) == ("white", "checkmate")


def test_a_false_claim_does_not_lose_to_a_bare_king(play):
    claiming = xboard("instead=1/2-1/2 {Insufficient material}")
    outcome = play(claiming, xboard(), opening="8/8/4k3/8/8/2NN4/4K3/8 w - - 0 1").outcome
    assert (outcome.result, outcome.termination, outcome.fault) == ("draw", "no_move", "white")


def test_without_setboard_a_variants_opening_is_replayed_and_counted_into_the_period(play):
    details = {"limit": Limit(tc="40/60"), "opening": "startpos moves e2e4 e7e5 g1f3 b8c6"}
    played = play(xboard("edit"), xboard(), variant="King of the Hill", max_actions=2, **details)
    assert {"usermove b8c6", "level 42 1 0"} <= set(sent(played, "white"))
    assert played.outcome.termination == "action_limit"


@pytest.mark.parametrize("habits", [(), ("noping",)])
@pytest.mark.parametrize("claim", ["1/2-1/2 {Draw}", "1-0 {White mates}"])
def test_a_false_claim_in_place_of_a_move_loses_at_once(play, claim, habits):
    outcome = play(xboard(f"instead={claim}", *habits), xboard(), move_deadline=5).outcome
    assert (outcome.result, outcome.termination, outcome.fault) == ("black", "no_move", "white")
    assert f"claimed the result {claim.split()[0]}" in outcome.reason


@pytest.mark.parametrize("line", ["resign", "1/2-1/2 {Draw}"])
def test_late_words_about_the_last_game_do_not_lose_the_next(play, line):
    for _ in range(2):
        engine = xboard("noping", f"late={line}")
        played = play(engine, xboard(), max_actions=4, reuse_engines=True)
    assert f"white > {line}" in played.log
    assert played.outcome.termination == "action_limit"


def test_both_engines_are_told_the_result_before_they_quit(play):
    played = play(xboard("resigns"), xboard())
    for side in ("white", "black"):
        assert sent(played, side)[-2:] == ["result 0-1 {resignation}", "quit"]


@pytest.mark.parametrize(
    "habit", ["banner=Error opening book.bin", "before=Error: no tablebases", "before=offer draw"]
)
def test_other_talk_is_no_refusal(play, habit):
    engine = xboard(habit, protocol="xboard")
    assert play(engine, xboard(), max_actions=4).outcome.termination == "action_limit"


def test_a_position_that_it_calls_illegal_voids_the_game(play):
    outcome = play(xboard("before=tellusererror Illegal position"), xboard()).outcome
    assert (outcome.result, outcome.termination) == ("void", "start_failure")


def test_a_variant_is_named_as_the_engine_spells_it(play):
    details = {"max_actions": 2, "no_book": True}
    played = play(xboard(), xboard(), variant="King of the Hill", **details)
    assert "variant king-of-the-hill" in sent(played, "white")
    uci = mock("--variants", "chess", "threecheck")
    played = play(uci, uci, variant="Three-check", **details)
    assert "setoption name UCI_Variant value threecheck" in sent(played, "white")
    assert played.outcome.termination == "action_limit"


def test_scores_from_whites_side_are_turned_to_the_movers(play):
    engine = xboard("whitepov", "score=700", white_pov=True)
    played = play(xboard("score=0"), engine, resign_score=500, max_actions=4)
    assert played.outcome.termination == "action_limit"
    assert (played.metrics[1]["engine_score"], "{+7.00/2" in played.text) == ("700", True)
    assert play(engine, xboard(), max_actions=1).metrics[0]["engine_score"] == "700"
    losing = xboard("whitepov", "score=-700", white_pov=True)
    assert play(xboard("score=0"), losing, resign_score=500).outcome.result == "white"


def test_an_engine_is_not_resigned_while_its_opponent_says_that_it_is_winning(play):
    black = xboard("whitepov", "score=700")
    played = play(xboard("score=-300"), black, resign_score=500, max_actions=6)
    assert played.outcome.termination == "action_limit"
