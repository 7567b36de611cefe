"""The scoresheet: the referee's record of a game's moves, with their scores and times.

A game's PGN and its metrics are generated from the scoresheet on demand. Chess moves are stored in
SAN, because repeats are found by SAN, also among imported games, and because an export would
otherwise have to replay each game.
"""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

from registry.errors import TooLargeError
from registry.formats.source import MAX_RECORD_BYTES
from registry.inputs.text import cell

WIDTH = 79
MAX_CELLS = 1_000_000
_WITHOUT_CHECKS = str.maketrans("", "", "+#")


@dataclass(frozen=True)
class ChessMoves:
    """The parts of a chess game's PGN other than the comments on its moves."""

    header: str
    fen: str
    """The position before the first move, even if the header has no `FEN` tag."""
    first_ply: int
    """The ply number of the first move, where 0 is White's move 1."""
    names: str
    """The moves in SAN, separated by spaces."""
    book_plies: int
    """The number of moves at the start of `names` that come from the opening book."""
    ending: str
    """The closing comment and the result."""

    def play(self) -> str:
        """Return the start position and the moves, as `pgn_records.play_of` would from the PGN."""
        moves = self.names.translate(_WITHOUT_CHECKS)
        return moves and f"{without_counters(self.fen)} {moves}"


@dataclass(frozen=True)
class Scoresheet:
    """One game's measurements, such as time, score and depth, and for chess also its moves.

    It is a table with a row for each move that an engine was asked for. Each column is stored as
    one string, with tabs between its cells.
    """

    names: list[str]
    """The names of the columns in the metrics, in order."""
    sides: dict[str, dict[str, str]]
    """For each colour, the cells that are the same in all its rows."""
    columns: dict[str, str]
    """The cells by column name: `color`, `microseconds`, and whatever the game and the engines
    report."""
    chess: ChessMoves | None
    """The header and moves of a chess game, or None for any other game."""

    def dumps(self) -> str:
        """Return the scoresheet as JSON, which `loads` reads."""
        return json.dumps(self, default=vars)

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield the metrics of each move as a dict by column name, without the empty cells."""
        cells = zip(*map(self._cells, self.columns), strict=False)
        for action, (seconds, own) in enumerate(zip(self.seconds(), cells, strict=False), 1):
            row = dict(zip(self.columns, own, strict=True))
            whole = self.sides.get(row.get("color", ""), {}) | row
            filled = {name: whole[name] for name in self.names if whole.get(name)}
            yield filled | {"action": action, "wall_time_seconds": seconds}

    def csv(self, *, header: bool = True) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        if header:
            writer.writerow(map(cell, self.names))
        writer.writerows([cell(row.get(name)) for name in self.names] for row in self.rows())
        return text.getvalue()

    def pgn(self, additions: Iterable[str] = ()) -> str:
        """Return the PGN of a chess game, with the mover's score, depth and time after each move.

        `additions` has a text for each row, which is appended to that move's comment.
        """
        assert self.chess
        game, names = self.chess, self.chess.names.split()
        scores, depths = self._cells("engine_score"), self._cells("depth")
        searched = map(_comment, scores, depths, self.seconds(), chain(additions, repeat("")))
        comments = chain(repeat("{book}", min(game.book_plies, len(names))), searched)
        words: list[str] = []
        for ply, (name, comment) in enumerate(zip(names, comments, strict=False), game.first_ply):
            if ply % 2 == 0:
                words += (f"{ply // 2 + 1}. {name}", comment)
            else:
                words += (name if words else f"{ply // 2 + 1}... {name}", comment)
        return write(game.header, [*words, *game.ending.split()])

    def column(self, name: str) -> list[str]:
        """Return the cells of column `name`, one for each row. A missing column has empty cells."""
        return list(islice(self._cells(name), len(self.columns.get("microseconds", "").split())))

    def seconds(self) -> list[float]:
        """Return the time that each row's move took, in seconds."""
        cells = self.columns.get("microseconds", "").split()
        return [float(text) / 1e6 if text.isdecimal() else 0 for text in cells]

    def _cells(self, name: str) -> Iterator[str]:
        return chain(self.columns.get(name, "").split("\t"), repeat(""))


def without_counters(fen: str) -> str:
    """Return a FEN without its halfmove clock and its move number."""
    return " ".join(fen.split()[:4])


def loads(text: str) -> Scoresheet:
    """Parse the JSON that `Scoresheet.dumps` writes."""
    values = json.loads(text)
    if values["chess"]:
        values["chess"] = ChessMoves(**values["chess"])
    return Scoresheet(**values)


def pgn_of(given: str | None, sheet: str | None) -> str:
    """Return a stored game's record: the text `given` if there is one, or else PGN from `sheet`.

    `sheet` is a scoresheet's JSON. The result is empty if there is neither text nor a chess game.
    """
    if given or not sheet:
        return given or ""
    found = loads(sheet)
    return found.pgn() if found.chess else ""


def require_bounded(sheet: Scoresheet) -> Scoresheet:
    """Return `sheet`, or raise TooLargeError if its PGN or its metrics would be huge.

    A small sheet can expand greatly, because the cells in `sides` repeat in every row. A sheet with
    a repeated column name is refused too.
    """
    rows = len(sheet.columns.get("microseconds", "").split(maxsplit=MAX_CELLS))
    moves = sheet.chess.names.split(maxsplit=MAX_CELLS) if sheet.chess else []
    cells = max(rows, len(moves)) * max(len(sheet.names), len(sheet.columns), 10)
    constant = sum(len(text) for own in sheet.sides.values() for text in own.values())
    size = len(sheet.dumps()) + rows * constant
    if cells > MAX_CELLS or size > MAX_RECORD_BYTES or len(set(sheet.names)) < len(sheet.names):
        raise TooLargeError(f"The game's moves are over the limit of {MAX_CELLS:,} cells or 16 MB.")
    return sheet


def write(header: str, words: Iterable[str]) -> str:
    """Return a record made of `header` and then `words`, wrapped to `WIDTH` characters a line."""
    lines, line = [header], ""
    for word in words:
        if not line:
            line = word
        elif len(line) + len(word) < WIDTH:
            line = f"{line} {word}"
        else:
            lines.append(line)
            line = word
    return "\n".join([*lines, line, ""])


def _comment(score: str, depth: str, seconds: float, addition: str) -> str:
    """Return a comment such as `{+0.13/12 0.290s}`, with the score in pawns."""
    if not score:
        return f"{{{seconds:.3f}s{addition}}}"
    sign = "" if score[0] in "-0" else "+"
    if score.removeprefix("-").isdecimal():
        score = f"{float(score) / 100:.2f}"
    return f"{{{sign}{score}/{depth or 0} {seconds:.3f}s{addition}}}"
