"""The lines of play in a Polyglot book."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import chess
import chess.polyglot

from registry.errors import InvalidError
from registry.formats.kinds import POLYGLOT_ENTRY_BYTES


def line_ends(content: IO[bytes], plies: int | None) -> Iterator[chess.Board]:
    """One board, standing in turn at the end of each line. Transpositions are followed once."""
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(content, copy)
        whole = copy.seek(copy.tell() - copy.tell() % POLYGLOT_ENTRY_BYTES)
        # GNU Chess's book has a line end after its last entry.
        if copy.read().strip():
            raise InvalidError("this Polyglot book is damaged: it ends inside an entry.")
        copy.truncate(whole)
        with chess.polyglot.open_reader(copy.name) as book:
            yield from _walk(book, plies)


def _walk(book: chess.polyglot.MemoryMappedReader, plies: int | None) -> Iterator[chess.Board]:
    board = chess.Board()
    seen = {(chess.polyglot.zobrist_hash(board), 0)}
    waiting = [(0, move) for move in _moves(book, board)]
    if not waiting:
        raise InvalidError(
            "this Polyglot book has no move from the start position, so none of its lines can be "
            "followed. Use a book that has White's moves as well as Black's."
        )
    while waiting:
        depth, move = waiting.pop()
        while len(board.move_stack) > depth:
            board.pop()
        board.push(move)
        depth += 1
        # Under a cut, a position that is reached sooner has more moves ahead of it.
        place = (chess.polyglot.zobrist_hash(board), depth if plies else 0)
        if place in seen:
            continue
        seen.add(place)
        onward = [] if depth == plies else _moves(book, board)
        waiting += [(depth, move) for move in onward]
        if not onward:
            yield board


def _moves(book: chess.polyglot.MemoryMappedReader, board: chess.Board) -> list[chess.Move]:
    """The legal moves with a weight above zero, last first."""
    return [entry.move for entry in book.find_all(board)][::-1]
