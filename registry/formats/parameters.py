"""Read and write lists of parameters to tune. Each line has one of these forms:

name                                                the engine is asked for the rest
name, int|float, value, min, max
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
from registry.inputs.options import option_key
from registry.inputs.text import require_line

MAX_BYTES = 1024**2
MAX_PARAMETERS = 2000
MAX_MAGNITUDE = 1e15
_NUMBERS = ("value", "min", "max", "c_end", "r_end")
FORM = "Write `name, int|float, value, min, max`, or only the name. `c_end, r_end` may follow."
"""The hint about the expected format that ends error messages."""


@dataclass(frozen=True)
class Parameter:
    """An engine option to tune, with its start value and its bounds."""

    name: str
    integer: bool
    start: float
    low: float
    high: float
    c_end: float | None = None
    """SPSA's perturbation size at the end of the tuning."""
    r_end: float | None = None
    """SPSA's learning rate at the end of the tuning."""
    typed: bool = True
    """Whether the parameter's line has the `int|float` column, so that it is written back alike."""

    def rounded(self, value: float) -> float:
        """Round `value` to an integer, or to 8 significant digits for a float parameter."""
        return round(value) if self.integer else float(f"{value:.8g}")

    def text(self, value: float) -> str:
        """Return `value` rounded and formatted as it is sent to an engine."""
        return str(self.rounded(value))

    def line(self, value: float) -> str:
        """Return the parameter's line for a file, in its original form but with `value`."""
        cells = [*map(self.text, (value, self.low, self.high))]
        if self.c_end:
            cells += [f"{self.c_end:.12g}", f"{self.r_end:.12g}"]
        name = self.name
        if set(name) & set(',;"'):
            name = '"' + name.replace('"', '""') + '"'
        kind = "int" if self.integer else "float"
        line = ", ".join([name, kind, *cells]) if self.typed else ",".join([name, *cells])
        # A parameter with equal bounds cannot be tuned and `parse` rejects it, so its line is
        # commented out.
        return line if self.low < self.high else f"# {line}"


def text_of(file: IO[bytes], name: str) -> str:
    """Return the text of a parameter file, unpacked and decoded. `name` is for error messages."""
    with source.blamed_on(name):
        return source.Source(file, name, (".txt", ".csv"), MAX_BYTES).whole_text()


def parse(text: str) -> list[Parameter | str]:
    """Return a `Parameter` for each line, or just the name for a line that has nothing else.

    Blank lines, comments and a row of headings are skipped. Raise InvalidError for a malformed
    line, a repeated name or an empty list.
    """
    if len(text) > MAX_BYTES:
        raise TooLargeError("it is larger than the limit of 1 MB.")
    found: dict[str, Parameter | str] = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        line = line.strip("\ufeff").strip()  # noqa: PLW2901
        if not line.strip(",;\t ") or line.lstrip('"').startswith(("#", "//", "sep=")):
            continue
        try:
            cells = _cells(line)
            if not found and _are_headings(cells):
                _require_usual_columns(cells)
                continue
            name = _name(cells[0])
            if line.count(";") >= 3:
                _require_no_thousands(cells)
            parameter = _parameter(name, cells[1:]) if len(cells) > 1 else name
        except (InvalidError, csv.Error) as error:
            raise source.LineError(number, str(error)) from None
        if option_key(name) in found:
            raise source.LineError(number, f"{name} is listed twice.")
        found[option_key(name)] = parameter
        if len(found) > MAX_PARAMETERS:
            raise TooLargeError(f"it has more than the limit of {MAX_PARAMETERS:,} parameters.")
    if not found:
        raise InvalidError(f"it lists no parameter. {FORM}")
    return list(found.values())


def write(parameters: Iterable[Parameter], values: Iterable[float]) -> list[str]:
    """Return the lines of a parameter file in which each parameter has its value from `values`."""
    return [parameter.line(value) for parameter, value in zip(parameters, values, strict=True)]


def _cells(line: str) -> list[str]:
    """Split a line into cells, without any trailing comment.

    Semicolons and tabs are delimiters too, since spreadsheets with decimal commas use them.
    """
    line = re.sub(r"\s+(#|//).*", "", line).rstrip(";,\t ")
    delimiter = next((mark for mark in ";\t" if line.count(mark) >= 3), ",")
    if delimiter == "\t" and re.search(r",\s", line):
        delimiter = ","
    cells = [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells or [""]


def _are_headings(cells: Sequence[str]) -> bool:
    words = " ".join(cells).lower()
    if len(cells) == 1:
        return words in ("name", "parameter", "option")
    return "name" in words and not re.search(r"\d", words)


def _require_usual_columns(headings: Sequence[str]) -> None:
    """Raise InvalidError unless the headings are in the expected order.

    Columns are read by position, so another order would be misread silently.
    """
    order = [
        "name|param|opt",
        "type|int|kind",
        "val|start|def|init",
        "min|low",
        "max|high",
        "c",
        "r",
    ]
    if len(headings) in (4, 6):
        del order[1]
    fitting = (
        re.match(start, heading.lower()) for start, heading in zip(order, headings, strict=False)
    )
    if len(headings) not in (1, 4, 5, 6, 7) or not all(fitting):
        raise InvalidError(f"these are not the expected columns. {FORM}")


def _require_no_thousands(cells: Sequence[str]) -> None:
    """Raise InvalidError for a number such as `1.000`.

    A spreadsheet that separates cells by semicolons may write a thousand in that way.
    """
    for cell in cells[1:]:
        if re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell):
            raise InvalidError(f"{cell} can be read in two ways. Write it without the point.")


def _name(cell: str) -> str:
    name = require_line(cell, "the name", 200)
    if not name or "=" in name:
        raise InvalidError("the name is empty or has a `=`.")
    return name


def _parameter(name: str, cells: Sequence[str]) -> Parameter:
    """Parse and validate the `cells` that follow `name` in a line."""
    typed = cells[0].lower() in ("int", "float")
    if not typed and len(cells) in (4, 6) and cells[0].isalpha():
        raise InvalidError(f"the type must be int or float, not {cells[0][:40]!r}. {FORM}")
    if len(cells) - typed not in (3, 5):
        raise InvalidError(
            f"it has {len(cells) + 1} columns, not {4 + typed} or {6 + typed}. {FORM}"
        )
    start, low, high, *steps = map(_number, _NUMBERS, cells[typed:])
    c_end, r_end = steps or (None, None)
    integer = not typed or cells[0].lower() == "int"
    if not low < high:
        raise InvalidError(f"the min of {name}, {low:g}, is not below its max, {high:g}.")
    if not low <= start <= high:
        raise InvalidError(f"the value of {name}, {start:g}, is not from {low:g} to {high:g}.")
    if steps and min(steps) <= 0:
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
    # `1,000` is ambiguous: the comma may separate thousands or decimals.
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
        raise InvalidError(
            f"the {column}, {cell}, can be read in two ways. Write it without a comma."
        )
    return value
