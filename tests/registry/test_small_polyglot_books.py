"""A Polyglot book with only Black's replies is refused for that reason, however small it is."""

import struct
from pathlib import Path

import chess
import chess.polyglot
import pytest

FIRST_MOVES = ["e4", "d4", "c4", "Nf3", "g3", "b3", "f4", "Nc3", "b4"]


def reply_to(first_move):
    board = chess.Board()
    board.push_san(first_move)
    return struct.pack(">QHHI", chess.polyglot.zobrist_hash(board), chess.E7 << 6 | chess.E6, 1, 0)


@pytest.mark.parametrize("entries", [1, 3, 9])
def test_a_book_with_no_first_move_is_refused_for_that_reason(arena, entries):
    Path("black.bin").write_bytes(b"".join(sorted(map(reply_to, FIRST_MOVES[:entries]))))
    said = arena.refused("book", "add", "black.bin", "--game", "chess")
    assert "no move from the start position" in said
