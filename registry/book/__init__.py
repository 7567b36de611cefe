"""The built-in chess books. `docs/files.md` says how each was made."""

from functools import cache
from pathlib import Path

from registry.conditions import Conditions

BALANCED, UNBALANCED = "balanced", "unbalanced"
NAMES = (BALANCED, UNBALANCED)
_STORED_AS = {
    BALANCED: ("built-in", "built-in.epd"),
    UNBALANCED: ("built-in unbalanced", "unbalanced.epd.xz"),
}


def for_chess(conditions: Conditions) -> tuple[str, bytes]:
    """Return the name and the content of the book for these conditions."""
    return _chess960() if conditions.chess960 else named(BALANCED)


@cache
def named(name: str) -> tuple[str, bytes]:
    """Return the name under which one of `NAMES` is stored, and the content of its file."""
    stored_as, file = _STORED_AS[name]
    return stored_as, Path(__file__).with_name(file).read_bytes()


@cache
def _chess960() -> tuple[str, bytes]:
    import chess  # noqa: PLC0415 (the chess rules are slow to import)

    positions = (chess.Board.from_chess960_pos(number).fen() for number in range(960))
    return "built-in Chess960", "\n".join(positions).encode()
