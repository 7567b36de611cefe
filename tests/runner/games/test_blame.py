"""Tests who is blamed for each kind of engine fault, and what it costs, with real processes."""

import io
import shlex
import tracemalloc

import chess.pgn
import pytest

from runner.games.errors import MissingError
from runner.job import Limit
from tests.runner.games.conftest import player
from tests.support import marked_processes, mock, program, wait_until

# These short deadlines keep the tests of hanging engines quick.
SHORT_DEADLINES = {"move_deadline": 1, "timeout": 300}


def verdict(played):
    """Return the game's result, its termination and the side at fault."""
    return played.outcome.result, played.outcome.termination, played.outcome.fault


@pytest.mark.parametrize(
    ("fault", "termination"),
    [
        ("crash", "crash"),
        ("hang", "timeout"),
        ("endless-lines", "timeout"),
        ("illegal", "illegal_move"),
        ("none", "no_move"),
        ("flood-stdout", "protocol_error"),
    ],
)
def test_a_failure_in_play_loses(play, mark, fault, termination):
    played = play(mock("--fault", fault), **SHORT_DEADLINES)
    assert verdict(played) == ("black", termination, "white")
    assert played.metrics[-1]["status"] != "bestmove"
    wait_until(lambda: not marked_processes(mark), "the engines to end")


@pytest.mark.parametrize(
    "fault",
    [
        "flood-stdout-lines",
        "flood-stderr",
        "flood-stderr-lines",
        "bad-bytes",
        "ignore-quit",
        "crash-at-quit",
    ],
)
def test_noise_and_bad_manners_cost_nothing(play, mark, fault):
    played = play(mock("--fault", fault, "--at", 6))
    assert verdict(played) == ("white", "checkmate", "")
    wait_until(lambda: not marked_processes(mark), "the engines to end")


@pytest.mark.parametrize("fault", ["flood-stdout", "flood-stdout-lines", "flood-stderr"])
def test_thirty_megabytes_of_output_are_not_kept(play, fault):
    tracemalloc.start()
    played = play(mock("--fault", fault, "--at", 6))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8_000_000
    assert len(played.log) < 20_000


def test_an_engine_that_exits_at_start_voids_the_game_with_its_stderr(play):
    played = play(black=mock("--fault", "exit-at-start"))
    assert verdict(played) == ("void", "start_failure", "black")
    assert played.diagnostics["exit_code"] == 1
    assert played.diagnostics["stderr"] == ["cannot load the network"]


@pytest.mark.parametrize(
    ("command", "message"), [("cat", "echoes"), (mock("--fault", "silent"), "uciok")]
)
def test_a_program_that_is_no_engine_voids_the_game(play, command, message):
    played = play(command, start_deadline=0.5, timeout=100)
    assert verdict(played) == ("void", "start_failure", "white")
    assert message in played.outcome.reason


def test_a_missing_program_is_left_to_another_host(play):
    with pytest.raises(MissingError, match="no-such-engine") as raised:
        play(black="./no-such-engine")
    assert raised.value.side == "black"


def test_a_crash_keeps_the_signal_stderr_and_last_protocol_lines(play):
    found = play(mock("--fault", "crash")).diagnostics
    assert (found["signal"], found["exit_code"]) == (9, None)
    assert "king lost" in found["stderr"][-1]
    assert found["protocol"][-1] == "< go depth 1"


@pytest.mark.parametrize(
    ("fault", "result"), [("crash", "void"), ("hang", "void"), ("illegal", "black")]
)
def test_on_failure_void_spares_crashes_and_timeouts_but_not_illegal_moves(play, fault, result):
    played = play(mock("--fault", fault), on_failure="void", **SHORT_DEADLINES)
    assert (played.outcome.result, played.outcome.fault) == (result, "white")


@pytest.mark.slow
def test_a_late_move_loses_on_a_clock(play):
    played = play(mock("--think", 2), limit=Limit(tc="1"))
    assert verdict(played) == ("black", "time_forfeit", "white")


def test_out_of_time_is_a_draw_when_the_opponent_cannot_mate(play):
    bare_king = "4k3/8/8/8/8/8/Q7/4K3 w - - 0 1"
    played = play(mock("--think", 2), limit=Limit(tc="0.3"), opening=bare_king)
    assert verdict(played) == ("draw", "time_forfeit", "white")


@pytest.mark.parametrize("limit", [Limit(movetime=10), Limit(nodes=1000)])
def test_an_engine_that_overruns_its_limit_is_stopped_and_its_move_counts(play, limit):
    played = play(mock("--fault", "until-stop"), limit=limit, move_deadline=3600, timeout=2000)
    assert verdict(played) == ("white", "checkmate", "")
    assert "white < stop" in played.log


@pytest.mark.parametrize(
    "wrapper",
    [
        "sleep 3600 & {}",
        "timeout 3600 {}; true",
        "exec env -i TEST_MARK=$TEST_MARK timeout 3600 {}",
        "setsid sleep 3600 >&- 2>&- & {}",
    ],
)
@pytest.mark.parametrize(("fault", "termination"), [("hang", "timeout"), ("crash", "crash")])
@pytest.mark.slow
def test_nothing_survives_behind_a_wrapper_script(play, mark, wrapper, fault, termination):
    script = wrapper.format(mock("--fault", fault))
    played = play(shlex.join(["sh", "-c", script]), **SHORT_DEADLINES)
    assert verdict(played) == ("black", termination, "white")
    wait_until(lambda: not marked_processes(mark), "the wrapper's children to end", 10)


def test_a_rejected_move_and_hostile_names_leave_the_pgn_readable(play):
    white = player(mock("--fault", "hostile"), name='a "quoted" \\ name')
    game = chess.pgn.read_game(io.StringIO(play(white).text))
    assert not game.errors
    assert (game.headers["White"], game.headers["Result"]) == (white.name, "0-1")
    assert [move.uci() for move in game.mainline_moves()] == ["e2e4", "e7e5"]


def test_the_action_limit_draws_unless_the_last_action_ends_the_game(play):
    assert verdict(play(max_actions=6)) == ("draw", "action_limit", "")
    assert verdict(play(max_actions=7)) == ("white", "checkmate", "")


def test_an_engine_that_learns_is_given_time_to_save(play, tmp_path):
    weights = tmp_path / "weights"
    play(player(mock("--save", weights), learns=True), timeout=10)
    assert weights.read_text() == "saved\n"


@pytest.mark.parametrize("limit", [Limit(depth=1), Limit(tc="60")])
@pytest.mark.parametrize("side", ["white", "black"])
def test_an_exit_before_an_engines_own_first_move_is_a_start_failure(play, side, limit):
    played = play(**{side: mock("--fault", "exit", "--at", 0)}, limit=limit)
    assert verdict(played) == ("void", "start_failure", side)
    assert 'code 3 before its first move, after saying "no network giving up"' in (
        played.outcome.reason
    )


def test_book_moves_are_not_an_engines_own(play):
    played = play(mock("--fault", "exit"), opening="startpos moves e2e4 e7e5")
    assert verdict(played) == ("void", "start_failure", "white")


def test_an_exit_after_an_engines_own_first_move_loses(play):
    assert verdict(play(black=mock("--fault", "exit", "--at", 3))) == ("white", "crash", "black")


def test_a_reused_engine_is_judged_like_a_fresh_one(play):
    engine = mock("--fault", "exit", "--at", 2)
    assert play(engine, max_actions=2, reuse_engines=True).outcome.fault == ""
    played = play(engine, opening="startpos moves e2e4 e7e5", reuse_engines=True)
    assert "white < uci\n" not in played.log
    assert verdict(played) == ("void", "start_failure", "white")


@pytest.mark.parametrize(
    "ready", ["echo info string no net", "echo readyok; echo info string no net"]
)
def test_last_words_outside_a_search_are_quoted_too(play, ready):
    script = f"read _; echo uciok; read _; read _; {ready}"
    played = play(black=shlex.join(["sh", "-c", script]))
    assert verdict(played) == ("void", "start_failure", "black")
    assert '"no net"' in played.outcome.reason


@pytest.mark.parametrize("side", ["white", "black"])
def test_stockfish_without_its_network_takes_no_loss(play, side):
    played = play(**{side: player(program("stockfish"), options=(("EvalFile", "absent.nnue"),))})
    assert verdict(played) == ("void", "start_failure", side)
    assert "absent.nnue was not loaded" in played.outcome.reason
