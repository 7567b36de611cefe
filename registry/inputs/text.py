"""Keeps users' and engines' text from turning into something else."""

import re
from collections.abc import Iterable, Sequence

from registry.errors import InvalidError

UNCOMMITTED = "uncommitted changes"
"""The words by which the client knows the note that a tested branch has such changes."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_COLOURS = re.compile(
    r"""\x1b \[ [0-9;?]* [A-Za-z]     # ESC[31m, ESC[2K
      | [?\ufffd] \[ [0-9;]* m        # ?[1;31m""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[-+]?(M?\d[\d.:e+-]*)")


def require_line(value: str, what: str, limit: int) -> str:
    """One line of printable text, safe in a protocol line, a PGN tag or a TSV cell."""
    if len(value) > limit:
        raise InvalidError(f"{what} is longer than the limit of {limit} characters.")
    if _CONTROL.search(value) or "\t" in value or "\n" in value:
        raise InvalidError(f"{what} must be one line of text without control characters.")
    return value


def one_line(text: str, limit: int) -> str:
    """Somebody else's text, made fit for `require_line`."""
    return printable(" ".join(text.split()))[:limit]


def storable(text: str) -> str:
    """Free text without the characters that a database cannot hold."""
    if text.isascii():
        return text.replace("\0", "\ufffd")
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Text that cannot drive a terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def without_colours(text: str) -> str:
    """An engine's output without its terminal codes, also once they were made printable."""
    return _COLOURS.sub("", text)


def cell(value: object) -> object:
    """A CSV or TSV value that a spreadsheet will not run as a formula."""
    if not isinstance(value, str):
        return value
    formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
    return printable("'" + value if formula else value)


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def some(names: list[str], most: int = 5) -> str:
    """Return the first names and the number of the others, as in `a, b and 3 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Aligned columns. A heading that starts with `>` aligns its column to the right."""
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
