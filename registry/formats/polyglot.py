"""Read the lines of play in a Polyglot opening book."""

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
    """Return whether `head`, the first bytes of a file, looks like a Polyglot book.

    The format has no signature, so it is recognized by its sorted 8-byte position keys.
    """
    keys = [head[at : at + 8] for at in range(0, len(head) - 7, _ENTRY_BYTES)]
    if _START_KEY in keys:
        return True
    if 0 < len(keys) < 8 and not len(head) % _ENTRY_BYTES:
        # A few keys may be sorted by chance, so also require each entry's last four bytes to be
        # zero, which they never are in text.
        ends = range(_ENTRY_BYTES, len(head) + 1, _ENTRY_BYTES)
        return (
            any(keys[0])
            and keys == sorted(keys)
            and not any(b"".join(head[end - 4 : end] for end in ends))
        )
    return b"\0" in head and len(set(keys)) >= 8 and keys == sorted(keys)


def line_ends(content: IO[bytes], plies: int | None) -> Iterator[chess.Board]:
    """Yield the board at the end of each line in the book, or after `plies` moves of the line.

    The same board object is yielded each time, so use it before asking for the next. Transpositions
    are followed only once. Raise InvalidError if the book is damaged, or has no move from the start
    position.
    """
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
        # With a limit of `plies`, a position that is reached sooner has more moves ahead of it, so
        # the depth is part of its key.
        place = (chess.polyglot.zobrist_hash(board), depth if plies else 0)
        if place in seen:
            continue
        seen.add(place)
        onward = [] if depth == plies else _moves(book, board)
        waiting += [(depth, move) for move in onward]
        if not onward:
            yield board


def _moves(book: chess.polyglot.MemoryMappedReader, board: chess.Board) -> list[chess.Move]:
    """Return the book's legal moves on `board` with a weight above zero, in reverse order."""
    return [entry.move for entry in book.find_all(board)][::-1]
