"""Read Ordo's files of name synonyms (its switch -Y) and of rating anchors (its switch -m)."""

import csv
import math
from collections.abc import Iterator
from typing import IO

from registry.errors import InvalidError
from registry.formats import source

MAX_BYTES = 4 * 1024**2


def aliases(file: IO[bytes], name: str) -> list[tuple[str, str]]:
    """Return a `(synonym, main name)` pair for each synonym in the file.

    A line is `"main name","synonym","synonym"`. `name` is the file's name, for error messages.
    """
    found = []
    with source.blamed_on(name):
        for number, (main, *synonyms) in _rows(file):
            if not main or (not synonyms and "=" in main):
                raise source.LineError(number, 'write the names as "main name","other name".')
            found += [(synonym, main) for synonym in synonyms if synonym]
    return found


def anchors(file: IO[bytes], name: str) -> list[tuple[str, float]]:
    """Return a `(player, rating)` pair for each line of the file, such as `"name",2800`.

    `name` is the file's name, for error messages. Raise InvalidError for a malformed line, or if
    the file names no anchor.
    """
    found = []
    with source.blamed_on(name):
        for number, (player, *values) in _rows(file):
            if values[1:]:
                problem = "an anchor has one rating, with a decimal point and no uncertainty."
                raise source.LineError(number, problem)
            try:
                rating = float(values[0])
            except (IndexError, ValueError):
                rating = math.nan
            if not player or not math.isfinite(rating):
                raise source.LineError(number, 'write an anchor as "name",2800.')
            found.append((player, rating))
        if not found:
            raise InvalidError("it names no anchor.")
    return found


def _rows(file: IO[bytes]) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each non-blank line, without its trailing empty cells."""
    text = source.Source(file, suffixes=(".csv", ".txt"), max_bytes=MAX_BYTES).whole_text()
    for number, line in enumerate(text.split("\n"), 1):
        try:
            # Ordo treats a tab before a quote like a space.
            [row] = csv.reader([line.strip().replace(",\t", ", ")], skipinitialspace=True)
        except csv.Error as error:
            raise source.LineError(number, f"{error}.") from None
        cells = [cell.strip() for cell in row]
        if line.count('"') % 2 or any(cell.startswith(("“", "”", "„")) for cell in cells):
            raise source.LineError(number, 'a name must begin and end with a plain quote, ".')
        if ";" in "".join(line.split('"')[::2]) or any("\t" in cell for cell in cells):
            raise source.LineError(number, "separate the columns with commas, as Ordo does.")
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells
