"""Tests of the formats in which self-play games are written as training data."""

import io
import json

import chess.pgn
import pytest

from registry.errors import InvalidError
from registry.formats import training_data
from registry.formats.training_data import Folder

# Black checks, White blocks, Black takes and White takes back. The last move has no score.
GAME = {
    "number": 7,
    "engine": 'mine "2"',
    "result": 0,
    "opening": "rnbqkbnr/pppp1ppp/4p3/8/2PP4/8/PP2PPPP/RNBQKBNR b KQkq - 0 2",
    "actions": ["f8b4", "b1c3", "b4c3", "b2c3", "g8f6", "c1a3", "a7a6"],
    "scores": [15, -20, 30, 31997, -31998, 0, None],
    "depths": [1, 2, 3, 4, 5, 6, None],
}


def test_text_has_quiet_positions_from_whites_side():
    assert list(training_data.as_text(GAME, all_positions=False)) == [
        "rnbqkbnr/pppp1ppp/4p3/8/2PP4/8/PP2PPPP/RNBQKBNR b KQkq - 0 2 | -15 | 0.0\n",
        "rnbqk1nr/pppp1ppp/4p3/8/2PP4/2P5/P3PPPP/R1BQKBNR b KQkq - 0 4 | 31998 | 0.0\n",
        "rnbqk2r/pppp1ppp/4pn2/8/2PP4/2P5/P3PPPP/R1BQKBNR w KQkq - 1 5 | 0 | 0.0\n",
    ]
    every = training_data.as_text(GAME | {"result": 0.5}, all_positions=True)
    scores = [-15, -20, -30, 31997, 31998, 0]
    assert [line.split(" | ")[1:] for line in every] == [[str(s), "0.5\n"] for s in scores]


def test_pgn_has_the_movers_scores():
    game = chess.pgn.read_game(io.StringIO(training_data.as_pgn(GAME)))
    assert [move.uci() for move in game.mainline_moves()] == GAME["actions"]
    assert (game.headers["Result"], game.headers["Round"]) == ("0-1", "7")
    comments = ["+0.15/1", "-0.20/2", "+0.30/3", "+M3/4", "-M2/5", "0.00/6", ""]
    assert [" ".join(node.comments) for node in game.mainline()] == comments


def test_chess960_castles_by_taking_the_rook():
    game = GAME | {"variant": "Chess960", "opening": "4k3/8/8/8/8/8/8/5KR1 w K - 0 1"}
    game |= {"actions": ["f1g1", "e8e7"], "scores": [5, -5], "depths": [1, 1]}
    assert "1. O-O" in training_data.as_pgn(game)
    assert [line.split()[0] for line in training_data.as_text(game, all_positions=False)] == [
        "4k3/8/8/8/8/8/8/5KR1",
        "4k3/8/8/8/8/8/8/5RK1",
    ]


def test_text_without_any_score_is_refused_and_leaves_no_file(tmp_path):
    folder = Folder(str(tmp_path), "text")
    shard = training_data.pack([json.dumps(GAME | {"scores": [None] * 7})])
    with pytest.raises(InvalidError, match="has reported no scores"):
        folder.write(folder.file_of(1, 1, "0" * 64), shard)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["text", "pgn"])
def test_only_chess_has_the_other_formats(format):
    with pytest.raises(InvalidError, match="is for chess"):
        Folder("data", format).require_fitting("5dchess", has_scores=True)
