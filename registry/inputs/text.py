"""Validate, sanitize and format text that comes from users and engines."""

import re
from collections.abc import Iterable, Sequence

from registry.errors import InvalidError

UNCOMMITTED = "uncommitted changes"
"""The phrase by which the client and the services recognize a run's note that a tested branch has
uncommitted changes."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_COLOURS = re.compile(
    r"""\x1b \[ [0-9;?]* [A-Za-z]     # ESC[31m, ESC[2K
      | [?\ufffd] \[ [0-9;]* m        # ?[1;31m""",
    re.VERBOSE,
)
# This matches numbers and mate scores, such as `-0.5` or `+M3`, which are no formulas.
_NUMBER = re.compile(r"[-+]?(M?\d[\d.:e+-]*)")


def require_line(value: str, what: str, limit: int) -> str:
    """Return `value` if it is one line of at most `limit` characters, without control characters.

    Such text is safe in a protocol line, a PGN tag or a TSV cell. Otherwise raise InvalidError,
    with a message that calls the value `what`.
    """
    if len(value) > limit:
        raise InvalidError(f"{what} is longer than the limit of {limit} characters.")
    if _CONTROL.search(value) or "\t" in value or "\n" in value:
        raise InvalidError(f"{what} must be one line of text without control characters.")
    return value


def one_line(text: str, limit: int) -> str:
    """Return `text` as one printable line, cut to `limit` characters."""
    return printable(" ".join(text.split()))[:limit]


def storable(text: str) -> str:
    """Return `text` with U+FFFD in place of NULs and surrogates, which a database cannot hold."""
    if text.isascii():
        return text.replace("\0", "\ufffd")
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Return `text` with U+FFFD in place of control characters, so that a terminal can show it.

    Tabs and newlines stay.
    """
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def without_colours(text: str) -> str:
    """Remove terminal escape codes, such as colours, even if `printable` has replaced their ESC."""
    return _COLOURS.sub("", text)


def cell(value: object) -> object:
    """Return `value` as a CSV or TSV cell, escaped so that no spreadsheet runs it as a formula."""
    if not isinstance(value, str):
        return value
    formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
    return printable("'" + value if formula else value)


def count(number: int, noun: str) -> str:
    """Return a number with its noun in the singular or plural: `1 game`, `1,200 matches`."""
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def some(names: list[str], most: int = 5) -> str:
    """Join the first `most` names and count the others, as in `a, b and 3 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Return the lines of a text table. A heading that starts with `>` right-aligns its column."""
    cells = [[name.removeprefix(">") for name in header]]
    cells += [[" ".join(str(value).split()) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pad = [str.rjust if name.startswith(">") else str.ljust for name in header]
    return [
        "  ".join(
            fit(text, width) for fit, text, width in zip(pad, row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
