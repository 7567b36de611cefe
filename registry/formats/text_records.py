"""A record in any notation, as a controller gives it."""

import re
from collections.abc import Mapping

from registry.formats import pgn

# What a PGN record has beside its moves, and what differs between two runs of one game:
# [Date "2026.01.02"], {0.31s}, and the closing 1-0 with whatever is printed after it.
_BESIDE_THE_MOVES = re.compile(
    r"""
    ^ \[ \w+ [ ] " .* $
    | \{ [^{}]* \}
    | (?<!\S) (?: 1-0 | 0-1 | 1/2-1/2 ) (?!\S) [\s\S]*
    """,
    re.VERBOSE | re.MULTILINE,
)


def play_in(record: str) -> str:
    """What is equal for two records of one game; empty if it has no moves."""
    text = record.strip()
    if re.match(r'\[\w+ "', text):
        text = _BESIDE_THE_MOVES.sub("", text)
    return " ".join(text.split())


def export(record: str, tags: Mapping[str, str]) -> str:
    """A PGN game without moves, and the record as its comment."""
    comment = "{" + " ".join(record.replace("}", ")").split()) + "} " if record else ""
    return f"{pgn.write_tags(tags)}\n{comment}{tags['Result']}\n\n"
