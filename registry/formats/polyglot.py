"""The lines of play in a Polyglot book."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import chess
import chess.polyglot

from registry.errors import InvalidError

_ENTRY_BYTES = 16
_START_KEY = bytes.fromhex("463b96181691fc9c")


def is_book(head: bytes) -> bool:
    """Recognize a book by the order of its 8-byte position keys, since it has no signature."""
    keys = [head[at : at + 8] for at in range(0, len(head) - 7, _ENTRY_BYTES)]
    if _START_KEY in keys:
        return True
    if 0 < len(keys) < 8 and not len(head) % _ENTRY_BYTES:
        # So few keys may be in order by chance, but no text has an entry's four unused bytes.
        ends = range(_ENTRY_BYTES, len(head) + 1, _ENTRY_BYTES)
        return (
            any(keys[0])
            and keys == sorted(keys)
            and not any(b"".join(head[end - 4 : end] for end in ends))
        )
    return b"\0" in head and len(set(keys)) >= 8 and keys == sorted(keys)


def line_ends(content: IO[bytes], plies: int | None) -> Iterator[chess.Board]:
    """One board, standing in turn at the end of each line. Transpositions are followed once."""
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(content, copy)
        whole = copy.seek(copy.tell() - copy.tell() % _ENTRY_BYTES)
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
