"""Everything that one process has been sent, in bounded memory, for replaying a failure."""

from collections import deque
from typing import NamedTuple

from registry.formats import engine_input

PIECE_BYTES = 64 * 1024
"""Between games, the latest input is compressed if it has grown to this size."""
MAX_PIECE_BYTES = 1024**2
"""At this size the latest input is compressed even during a game."""
MAX_KEPT_BYTES = 256 * 1024
MAX_RATIO = 32
"""A piece counts as shrunk by no more than this, which also bounds the unpacked input."""


class _Piece(NamedTuple):
    compressed: bytes
    lines: int
    cost: int


class InputLog:
    """Keeps the first piece, which has the handshake and the options, and the latest pieces.

    Pieces end between games, so what is left out of the middle is whole games.
    """

    def __init__(self) -> None:
        self._latest = bytearray()
        self._pieces: deque[_Piece] = deque()
        self._cost = self._lines_left_out = 0

    def add(self, data: bytes) -> None:
        self._latest += data
        if len(self._latest) > MAX_PIECE_BYTES:
            self._end_piece()

    def begin_game(self) -> None:
        if len(self._latest) > PIECE_BYTES:
            self._end_piece()

    def diagnostics(self) -> dict[str, object]:
        pieces = [piece.compressed for piece in self._pieces]
        found: dict[str, object] = {
            "input": engine_input.pack([*pieces, engine_input.compress(self._latest)])
        }
        if self._lines_left_out:
            found["input_lines_left_out"] = self._lines_left_out
        return found

    def _end_piece(self) -> None:
        compressed = engine_input.compress(self._latest)
        cost = max(len(compressed), len(self._latest) // MAX_RATIO)
        self._pieces.append(_Piece(compressed, self._latest.count(b"\n"), cost))
        self._cost += cost
        self._latest.clear()
        while self._cost > MAX_KEPT_BYTES and len(self._pieces) > 2:
            self._cost -= self._pieces[1].cost
            self._lines_left_out += self._pieces[1].lines
            del self._pieces[1]
