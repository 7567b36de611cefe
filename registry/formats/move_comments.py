"""Add nodes, time left and the PV to a chess game's PGN comments, as fastchess writes them.

Nothing extra is stored for these comments. The nodes are in the scoresheet, the time left follows
from the moves' times and the time control, and the PV (principal variation) is in the protocol log.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import takewhile

from registry.conditions import time_control
from registry.conditions.clock import ChessClock
from registry.errors import InvalidError
from registry.formats import pgn_records, scoresheet
from registry.formats.scoresheet import Scoresheet
from registry.games.outcomes import SIDES

NODES, TIME_LEFT, PV = CHOICES = ("nodes", "timeleft", "pv")
ALL = "all"
_MOVE = re.compile(
    r"""[a-h][1-8][a-h][1-8][nbrqk]?    # e7e8q
      | [PNBRQ]@[a-h][1-8]              # N@f3, a drop in crazyhouse""",
    re.VERBOSE,
)
_LOG_LINE = re.compile(
    r"""^ [ ]* [0-9.]+ [ ] (?:white|black) [ ]
        ( < [ ] (?:go|step) \b | > [ ] (?:info|bestmove) ) (.*)     # 0.153 white < go depth 5""",
    re.VERBOSE | re.MULTILINE,
)
_LOG_GAP = re.compile(r"^\.\.\. \d+ lines left out \.\.\.$", re.MULTILINE)


def parse(text: str) -> frozenset[str]:
    """Parse a choice of comment fields, such as `nodes,pv` or `all`, into a set of `CHOICES`.

    An empty `text` gives an empty set. Raise InvalidError for an unknown field.
    """
    wanted = frozenset(filter(None, map(str.strip, text.split(","))))
    if unknown := wanted - {*CHOICES, ALL}:
        raise InvalidError(
            f"A move's comment cannot have {min(unknown)[:40]!r}. Choose among "
            f"{', '.join(CHOICES)}, with commas between them, or {ALL}.",
            fields=["comments"],
        )
    return frozenset(CHOICES) if ALL in wanted else wanted


def pgn_of(given: str | None, stored_sheet: str | None, log: str, wanted: Collection[str]) -> str:
    """Return a stored game's PGN, with the `wanted` fields added to each move's comment.

    A full comment is `{+0.13/12 0.290s, tl=9.810s, n=96, pv="e2e4"}`. A field that is not known for
    a move is left out. `given` is the record of a game that was imported or reported as text, and
    is returned unchanged. Without it or a chess scoresheet, the result is empty.
    """
    if given or not stored_sheet or not (sheet := scoresheet.loads(stored_sheet)).chess:
        return given or ""
    columns = []
    if TIME_LEFT in wanted:
        columns.append((", tl={}s", _time_left(sheet)))
    if NODES in wanted:
        columns.append((", n={}", [n if n.isdecimal() else "" for n in sheet.column("nodes")]))
    if PV in wanted:
        columns.append((', pv="{}"', _variations(sheet, log)))
    filled = ([cell and form.format(cell) for cell in cells] for form, cells in columns)
    return sheet.pgn(map("".join, zip(*filled, strict=True)))


def _time_left(sheet: Scoresheet) -> list[str]:
    """Return the mover's time left after each move, including the increment and any new period.

    The text is empty for a side that has no clock.
    """
    assert sheet.chess
    header = pgn_records.only_game(f"{sheet.chess.header}\n*")
    clocks = _clocks(header.tags if header else {})
    cells = []
    for side, seconds in zip(sheet.column("color"), sheet.seconds(), strict=True):
        if clock := clocks.get(side):
            clock.charge(seconds)
        cells.append(f"{clock.left:.3f}" if clock else "")
    return cells


def _clocks(tags: Mapping[str, str]) -> dict[str, ChessClock]:
    """Return each side's starting clock as the worker set it. A side without one is left out.

    The time control tags already include any time odds. `TimeFactor` is the worker's own scaling.
    """
    clocks = {}
    for side in SIDES:
        stated = tags.get(f"{side.title()}TimeControl", tags.get("TimeControl", ""))
        # A side without a clock has `-` or `0.1/move`.
        with suppress(InvalidError, ValueError, ArithmeticError):
            control = time_control.parse(stated)
            if "TimeFactor" in tags:
                control = control.times(float(tags["TimeFactor"]))
            clocks[side] = ChessClock(control)
    return clocks


def _variations(sheet: Scoresheet, log: str) -> list[str]:
    """Return the PV for each row of `sheet`, or an empty string where it is not known.

    A long `log` is stored without its middle, so the searches after the gap are matched to rows by
    counting back from the last move.
    """
    statuses, scores = sheet.column("status"), sheet.column("engine_score")
    head, *tail = map(_scored_lines, _LOG_GAP.split(log, maxsplit=1))
    lines = dict(enumerate(head))
    # An engine that failed may never have been asked to search, so counting back is safe only if
    # the game ended with a move.
    if tail and statuses[-1:] == ["bestmove"]:
        lines.update(enumerate(tail[0], len(statuses) - len(tail[0])))
    return [_pv_in(lines.get(row, "")) if score else "" for row, score in enumerate(scores)]


def _scored_lines(log: str) -> list[str]:
    """Return, for each search in `log`, the last `info` line before `bestmove`, or "" if none.

    That line has the search's score.
    """
    lines: list[str] = []
    latest, is_searching = "", False
    for kind, rest in _LOG_LINE.findall(log):
        if kind.startswith("<"):
            lines.append("")
            latest, is_searching = "", True
        elif kind == "> info":
            latest = rest
        elif is_searching:
            lines[-1], is_searching = latest, False
    return lines


def _pv_in(line: str) -> str:
    """Return the moves after `pv` in an `info` line, up to any `...` where the log has cut it."""
    words = list(takewhile(lambda word: word != "string", line.split()))
    if "..." in words:
        # The word before the cut may be incomplete, as `e7e8` is of `e7e8q`.
        del words[max(words.index("...") - 1, 0) :]
    if "pv" not in words:
        return ""
    return " ".join(takewhile(_MOVE.fullmatch, words[words.index("pv") + 1 :]))
