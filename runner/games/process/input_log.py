"""Records the input of one process in bounded memory, so that a failure can be replayed."""

from collections import deque
from typing import NamedTuple

from registry.formats import engine_input

PIECE_BYTES = 64 * 1024
"""Between games, the latest input is compressed if it has grown to this size."""
MAX_PIECE_BYTES = 1024**2
"""At this size the latest input is compressed even during a game."""
MAX_KEPT_BYTES = 256 * 1024
"""The total cost of the compressed pieces above which old pieces are dropped."""
MAX_RATIO = 32
"""A piece costs at least its raw size divided by this, which bounds the unpacked input too."""


class _Piece(NamedTuple):
    compressed: bytes
    lines: int
    cost: int


class InputLog:
    """The input of one process, stored as a series of compressed pieces.

    The first piece, which has the handshake and the options, is always kept, and so are the latest
    pieces. A piece ends between games unless it reaches `MAX_PIECE_BYTES`, so the input that is
    dropped from the middle normally consists of whole games.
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
        """Return the packed `input`, and the number of dropped lines if there are any."""
        pieces = [piece.compressed for piece in self._pieces]
        found: dict[str, object] = {
            "input": engine_input.pack([*pieces, engine_input.compress(self._latest)])
        }
        if self._lines_left_out:
            found["input_lines_left_out"] = self._lines_left_out
        return found

    def _end_piece(self) -> None:
        """Compress the latest input into a piece, and drop old pieces that exceed the budget."""
        compressed = engine_input.compress(self._latest)
        cost = max(len(compressed), len(self._latest) // MAX_RATIO)
        self._pieces.append(_Piece(compressed, self._latest.count(b"\n"), cost))
        self._cost += cost
        self._latest.clear()
        while self._cost > MAX_KEPT_BYTES and len(self._pieces) > 2:
            self._cost -= self._pieces[1].cost
            self._lines_left_out += self._pieces[1].lines
            del self._pieces[1]
