"""Parameters to tune, as OpenBench and fishtest list them.

name, int|float, value, min, max, c_end, r_end      OpenBench
name,value,min,max,c_end,r_end                      fishtest, where all are integers
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from registry.errors import InvalidError, TooLargeError
from registry.formats import source
from registry.inputs.text import require_line

MAX_BYTES = 1024**2
MAX_PARAMETERS = 2000
MAX_MAGNITUDE = 1e15
_NUMBERS = ("value", "min", "max", "c_end", "r_end")
_FORM = "Write `name, int|float, value, min, max, c_end, r_end`; the type may be left out."


@dataclass(frozen=True)
class Parameter:
    name: str
    integer: bool
    start: float
    low: float
    high: float
    c_end: float
    r_end: float
    typed: bool = True
    """Its line has the column with the type."""

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def rounded(self, value: float) -> float:
        return round(value) if self.integer else float(f"{value:.8g}")

    def text(self, value: float) -> str:
        """As an engine is given it."""
        return str(self.rounded(value))

    def line(self, value: float) -> str:
        cells = [
            *map(self.text, (value, self.low, self.high)),
            f"{self.c_end:.12g}",
            f"{self.r_end:.12g}",
        ]
        name = self.name
        if set(name) & set(',;"'):
            name = '"' + name.replace('"', '""') + '"'
        if self.typed:
            return ", ".join([name, "int" if self.integer else "float", *cells])
        return ",".join([name, *cells])


def text_of(file: IO[bytes], name: str) -> str:
    with source.blamed_on(name):
        return source.Source(file, name, (".txt", ".csv"), MAX_BYTES).whole_text()


def parse(text: str) -> list[Parameter]:
    if len(text) > MAX_BYTES:
        raise TooLargeError("it is larger than the limit of 1 MB.")
    found: dict[str, Parameter] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        line = line.strip("\ufeff").strip()  # noqa: PLW2901
        if not line.strip(",;\t ") or line.lstrip('"').startswith(("#", "//", "sep=")):
            continue
        if not found and not re.search(r"\d", line) and "name" in line.lower():
            _require_usual_columns(number, _cells(line))
            continue
        try:
            one = _parameter(_cells(line))
        except (InvalidError, csv.Error) as error:
            raise source.LineError(number, str(error)) from None
        if found.setdefault(" ".join(one.name.casefold().split()), one) is not one:
            raise source.LineError(number, f"{one.name} is listed twice.")
        if len(found) > MAX_PARAMETERS:
            raise TooLargeError(f"it has more than the limit of {MAX_PARAMETERS:,} parameters.")
    if not found:
        raise InvalidError(f"it lists no parameter. {_FORM}")
    return list(found.values())


def write(parameters: Iterable[Parameter], values: Iterable[float]) -> list[str]:
    return [one.line(value) for one, value in zip(parameters, values, strict=True)]


def _cells(line: str) -> list[str]:
    """A spreadsheet that writes decimal commas separates by semicolons, or by tabs."""
    line = re.sub(r"\s+(#|//).*", "", line)
    delimiter = next((mark for mark in ";\t" if line.count(mark) >= 5), ",")
    if delimiter == "\t" and re.search(r",\s", line):
        delimiter = ","
    cells = [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _require_usual_columns(number: int, headings: Sequence[str]) -> None:
    """Columns go by their place, so headings in another order must not pass unseen."""
    order = ["name|param", "type|int|kind", "val|start|def|init", "min|low", "max|high", "c", "r"]
    if len(headings) == 6:
        del order[1]
    fitting = (re.match(start, one.lower()) for start, one in zip(order, headings, strict=False))
    if len(headings) != len(order) or not all(fitting):
        raise source.LineError(number, f"these are not the expected columns. {_FORM}")


def _parameter(cells: Sequence[str]) -> Parameter:
    typed = len(cells) > 1 and cells[1].lower() in ("int", "float")
    if len(cells) == 7 and not typed:
        raise InvalidError(f"the type must be int or float, not {cells[1][:40]!r}. {_FORM}")
    if len(cells) != 6 + typed:
        raise InvalidError(f"it has {len(cells)} columns, not {6 + typed}. {_FORM}")
    name = require_line(cells[0], "the name", 200)
    if not name or "=" in name:
        raise InvalidError("the name is empty or has a `=`.")
    start, low, high, c_end, r_end = map(_number, _NUMBERS, cells[-5:])
    integer = not typed or cells[1].lower() == "int"
    if not low < high:
        raise InvalidError(f"the min of {name}, {low:g}, is not below its max, {high:g}.")
    if not low <= start <= high:
        raise InvalidError(f"the value of {name}, {start:g}, is not from {low:g} to {high:g}.")
    if min(c_end, r_end) <= 0:
        raise InvalidError(f"c_end and r_end of {name} must be above 0.")
    if integer and not (low.is_integer() and high.is_integer()):
        raise InvalidError(f"{name} is an integer, but its bounds are not. Give it the type float.")
    return Parameter(name, integer, start, low, high, c_end, r_end, typed)


def _number(column: str, cell: str) -> float:
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = math.nan
    if not abs(value) <= MAX_MAGNITUDE:
        raise InvalidError(f"the {column} must be a number, not {cell[:40]!r}.")
    # 1,000 may be a thousand, or one with a decimal comma.
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        raise InvalidError(
            f"the {column}, {cell}, can be read in two ways. Write it without a comma."
        )
    return value
