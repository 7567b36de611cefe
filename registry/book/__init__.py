"""The built-in chess opening books: a balanced one, an unbalanced one, and one for Chess960.

`docs/reference/files.md` says how each was made.
"""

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
    """Return the name and content of the default book: the Chess960 one, or the balanced one."""
    return _chess960() if conditions.chess960 else named(BALANCED)


@cache
def named(name: str) -> tuple[str, bytes]:
    """Return the stored name and the file content of the built-in book `name`, one of `NAMES`."""
    stored_as, file = _STORED_AS[name]
    return stored_as, Path(__file__).with_name(file).read_bytes()


@cache
def _chess960() -> tuple[str, bytes]:
    import chess  # noqa: PLC0415 (the chess rules are slow to import)

    positions = (chess.Board.from_chess960_pos(number).fen() for number in range(960))
    return "built-in Chess960", "\n".join(positions).encode()
