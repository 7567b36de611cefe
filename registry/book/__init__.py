"""The built-in chess book and the script that makes it."""

from functools import cache
from pathlib import Path

from registry.conditions import Conditions


def for_chess(conditions: Conditions) -> tuple[str, bytes]:
    """A book's name and content."""
    if conditions.chess960:
        return "built-in Chess960", _chess960()
    return "built-in", _standard()


@cache
def _standard() -> bytes:
    return Path(__file__).with_name("built-in.epd").read_bytes()


@cache
def _chess960() -> bytes:
    import chess  # noqa: PLC0415 (the chess rules are slow to import)

    return "\n".join(chess.Board.from_chess960_pos(n).fen() for n in range(960)).encode()
