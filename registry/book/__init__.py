"""The built-in chess book and the script that makes it."""

from functools import cache
from pathlib import Path

from registry.conditions import Conditions


def for_chess(conditions: Conditions) -> tuple[str, bytes]:
    """Return the name and the content of the book for these conditions."""
    return _book(chess960=conditions.chess960)


@cache
def _book(*, chess960: bool) -> tuple[str, bytes]:
    if not chess960:
        return "built-in", Path(__file__).with_name("built-in.epd").read_bytes()
    import chess  # noqa: PLC0415 (the chess rules are slow to import)

    positions = (chess.Board.from_chess960_pos(number).fen() for number in range(960))
    return "built-in Chess960", "\n".join(positions).encode()
