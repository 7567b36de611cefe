"""Tests that only a legal reply is played, and that a bad reply is blamed on its sender."""

import chess
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from registry.games.outcomes import other
from runner.job import Limit
from tests.engines import shell_engine
from tests.runner.games.conftest import player
from tests.support import mock

# In this position White may castle either way, promote and take en passant. Its knight is pinned.
SPECIAL_MOVES = "r3k2r/1P6/8/3pP3/1b6/8/3N4/R3K2R w KQkq d6 0 9"
BOARDS = [chess.Board(SPECIAL_MOVES), chess.Board(SPECIAL_MOVES).mirror()]
SQUARES = st.sampled_from(chess.SQUARE_NAMES)
LEGAL = st.sampled_from([move.uci() for board in BOARDS for move in board.legal_moves])
REPLIES = st.one_of(
    LEGAL,
    st.tuples(LEGAL, st.sampled_from([*"qkpQ+#\0;", "=Q", " ponder a1a1"])).map("".join),
    st.tuples(SQUARES, SQUARES, st.sampled_from(["", "q"])).map("".join),
    SQUARES.map(lambda square: square * 2),
    st.tuples(st.sampled_from("PNQKp"), SQUARES).map("@".join),
    st.sampled_from(["O-O", "0-0-0", "0000", "--", "@@@@", "(none)", "NULL", "Kf1", "resign"]),
    st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=8),
).map(str.encode) | st.binary(max_size=8).filter(lambda b: b"\n" not in b and b"\r" not in b)


@pytest.fixture
def engine_saying(tmp_path):
    """Return a function that gives the command of an engine which answers `go` with fixed bytes."""

    def engine_saying(answer):
        (tmp_path / "said").write_bytes(answer)
        return shell_engine("recites.sh", tmp_path / "said")

    return engine_saying


@settings(max_examples=120)
@given(reply=REPLIES, board=st.sampled_from(BOARDS))
@example(reply=b"a1a1", board=BOARDS[0])
@example(reply=b"A1A1", board=BOARDS[1])
@example(reply=b"e1g1q", board=BOARDS[0])
@example(reply=b"e1h1", board=BOARDS[0])
@example(reply=b"e8a8", board=BOARDS[1])
@example(reply=b"b7b8", board=BOARDS[0])
@example(reply=b"b7b8k", board=BOARDS[0])
@example(reply=b"b7a8N", board=BOARDS[0])
@example(reply=b"d2f3", board=BOARDS[0])
@example(reply=b"e5d6", board=BOARDS[0])
@example(reply=b"e5e6\0", board=BOARDS[0])
@pytest.mark.slow
def test_the_side_that_gives_a_bad_reply_is_the_one_blamed(play, engine_saying, reply, board):
    side = chess.COLOR_NAMES[board.turn]
    engines = {side: engine_saying(b"bestmove " + reply + b"\n"), other(side): mock("--random", 1)}
    played = play(**engines, opening=board.fen(), max_actions=2, reuse_engines=True)
    legal = {board.uci(m, chess960=form) for m in board.legal_moves for form in (False, True)}
    first_word = "".join(reply.decode(errors="replace").lower().replace("\0", " ").split()[:1])
    if first_word in legal:
        assert (played.outcome.fault, len(played.metrics)) == ("", 2)
    else:
        assert (played.outcome.result, played.outcome.fault) == (other(side), side)
        assert played.outcome.termination in ("illegal_move", "no_move")
        assert played.outcome.reason.isprintable()


@pytest.mark.parametrize(
    ("answer", "termination"),
    [
        (b"bestmovee2e4\n", "illegal_move"),
        (b"bestmovee2e4 e2e4\n", "illegal_move"),
        (b"bestmove\n", "no_move"),
    ],
)
def test_a_garbled_bestmove_loses(play, engine_saying, answer, termination):
    outcome = play(engine_saying(answer), move_deadline=0.3, timeout=100).outcome
    assert (outcome.result, outcome.termination, outcome.fault) == ("black", termination, "white")


@pytest.mark.parametrize(
    "answer",
    [
        b"info depth 4 score cp 7\rbestmove e2e4\r",
        b"info depth 4 score cp 7\r\nbestmove\te2e4\r\n",
        b"info depth 4 score cp 7\0\nbestmove e2e4\0\n",
        b"info depth 4 score cp 7\n\0bestmove e2e4\n\0",
        b"bestmoves so far: 3\n  info score cp 7 depth 4\n bestmove  e2e4 ponder e7e5\n",
    ],
)
def test_lines_end_and_words_part_in_any_usual_way(play, engine_saying, answer):
    assert "1. e4 {+0.07/4 " in play(engine_saying(answer), max_actions=1).text


def test_what_follows_string_is_neither_a_score_nor_a_node_count(play, engine_saying):
    answer = b"info depth 2 string score cp -900 nodes 999999\nbestmove e2e4\n"
    played = play(engine_saying(answer), limit=Limit(nodes=1), resign_score=500, max_actions=1)
    assert played.outcome.termination == "action_limit"
    assert "< stop" not in played.log


@pytest.mark.parametrize(("value", "presses"), [("", 1), ("true", 1), ("false", 0), ("False", 0)])
def test_a_button_set_to_false_is_not_pressed(play, value, presses):
    played = play(player(mock(), options=(("Clear Hash", value),)), max_actions=1)
    assert played.outcome.fault == ""
    assert played.log.count("setoption name Clear Hash") == presses


def test_numbers_lose_their_leading_zeros(play, engine_saying):
    played = play(
        engine_saying(b"info depth 03 score cp -007 nodes 0040\nbestmove e2e4\n"), max_actions=1
    )
    assert ("{-0.07/3 " in played.text, played.metrics[0]["nodes"]) == (True, "40")
