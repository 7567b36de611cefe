"""Tests that a Polyglot book with only Black's replies is refused for that reason at any size."""

import struct
from pathlib import Path

import chess
import chess.polyglot
import pytest

FIRST_MOVES = ["e4", "d4", "c4", "Nf3", "g3", "b3", "f4", "Nc3", "b4"]


def reply_to(first_move):
    """Return the Polyglot entry that answers `first_move` with e6."""
    board = chess.Board()
    board.push_san(first_move)
    return struct.pack(">QHHI", chess.polyglot.zobrist_hash(board), chess.E7 << 6 | chess.E6, 1, 0)


@pytest.mark.parametrize("entries", [1, 3, 9])
def test_a_book_with_no_first_move_is_refused_for_that_reason(arena, entries):
    Path("black.bin").write_bytes(b"".join(sorted(map(reply_to, FIRST_MOVES[:entries]))))
    refusal = arena.refused("book", "add", "black.bin", "--game", "chess")
    assert "no move from the start position" in refusal
