"""Normalize and export game records in any notation, such as those that a controller reports."""

import re
from collections.abc import Mapping

from registry.formats import pgn

# This matches the parts of a PGN record that may differ when the same game is played twice: [Date
# "2026.01.02"], {0.31s}, and the closing 1-0 with whatever is printed after it.
_BESIDE_THE_MOVES = re.compile(
    r"""
    ^ \[ \w+ [ ] " .* $
    | \{ [^{}]* \}
    | (?<!\S) (?: 1-0 | 0-1 | 1/2-1/2 ) (?!\S) [\s\S]*
    """,
    re.VERBOSE | re.MULTILINE,
)


def play_in(record: str) -> str:
    """Return `record` in a normal form for detecting repeated games, or "" if it has no moves.

    Whitespace is collapsed. A record that starts like PGN also loses its tags, comments and result.
    """
    text = record.strip()
    if re.match(r'\[\w+ "', text):
        text = _BESIDE_THE_MOVES.sub("", text)
    return " ".join(text.split())


def export(record: str, tags: Mapping[str, str]) -> str:
    """Return a PGN game that has `tags` and no moves, with `record` as its comment."""
    comment = "{" + " ".join(record.replace("}", ")").split()) + "} " if record else ""
    return f"{pgn.write_tags(tags)}\n{comment}{tags['Result']}\n\n"
