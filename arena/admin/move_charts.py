"""Charts of each side's score and time per move in one game, linked to the board on its page."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from arena.admin.boards import Step
from arena.admin.charts import Figure, figure
from registry.games.outcomes import BLACK, SIDES, WHITE, other

MAX_PAWNS = 10
"""Chess scores are clamped to this many pawns, and a mate counts as this many."""
# At this lead a game is mostly decided, so a further gain counts for less in a swing.
DECISIVE_PAWNS = 3
SMALLEST_SWING = 0.1
"""The smallest change in expected score, on a scale from -1 to 1, that is marked as a swing."""
LEAD_PAWNS = 1
"""The score from which a side counts as leading."""
_SCORE_SIGN = re.compile(
    r"[-+] (?= (?: M\d+ | \d+\.\d\d ) / )   # the first sign of -0.13/12 or +M3/9", re.VERBOSE
)


@dataclass(frozen=True)
class Move:
    """What one engine reported for one of its moves."""

    side: str
    number: float
    score: float | None
    """In chess, the score in pawns from White's side. In other games, the score as reported."""
    seconds: float | None
    step: int | None
    """The index of the position after this move among the game's steps, or None if unknown."""

    @property
    def shown_score(self) -> str:
        score = self.score or 0
        return f"{score:+.2f}" if abs(score) < MAX_PAWNS else f"{score:+.0f} or beyond"


@dataclass(frozen=True)
class Swing:
    """A change between two consecutive scores of one engine, and the move that is marked for it.

    `step` is the index of the marked move among the game's steps, and `label` is its notation.
    """

    title: str
    before: Move
    after: Move
    step: int
    label: str


class Moves:
    """The moves of one game, read from its `metrics` CSV and matched to its positions, `steps`."""

    def __init__(
        self, metrics: str, steps: Sequence[Step], *, chess: bool, result: str = ""
    ) -> None:
        self.steps, self.chess, self.result = steps, chess, result
        try:
            rows = list(csv.DictReader(io.StringIO(metrics)))
        except csv.Error:
            rows = []
        # The opening's moves have no metrics, and the last search may have produced no move.
        made = sum(row.get("status", "bestmove") == "bestmove" for row in rows)
        first = len(steps) - made
        self.of_side: dict[str, list[Move]] = {side: [] for side in SIDES}
        for step, row in enumerate(rows, first):
            if (own := self.of_side.get(side := row.get("color") or "")) is not None:
                score = row.get("engine_score")
                own.append(
                    Move(
                        side,
                        _number(row.get("move_number")) or len(own) + 1,
                        _pawns(score, side) if chess else _number(score),
                        _number(row.get("wall_time_seconds")),
                        min(step, len(steps) - 1) if first > 0 else None,
                    )
                )

    def steps_for_white(self) -> list[Step]:
        """Return the steps, with the scores in their comments given from White's side.

        The referee writes each score from the mover's side. A game without metrics keeps its
        comments unchanged, because another program wrote them.
        """
        black = {move.step for move in self.of_side[BLACK] if move.score}
        return [
            replace(step, comment=_negated(step.comment)) if place in black else step
            for place, step in enumerate(self.steps)
        ]

    @cached_property
    def swing(self) -> Swing | None:
        """The move to mark: the turning point of a won game, or the largest swing of any other.

        It is None if the scores show no such move, or if the game's positions are unknown.
        """
        return self._turning_point() if self.result in SIDES else self._largest_swing()

    def _turning_point(self) -> Swing | None:
        """Return the move after which the winner's lead lasted to the end, or None.

        The winner's scores are used if it has any, since a loser may never see its loss. A score is
        for the position that the engine was given, so the move to mark is the one before. If the
        winner led from the opening on, its largest gain is marked.
        """
        sign = 1 if self.result == WHITE else -1
        moves = self._scored(self.result) or self._scored(other(self.result))
        behind = [at for at, move in enumerate(moves) if sign * (move.score or 0) < LEAD_PAWNS]
        if not behind:
            return self._largest_swing(toward=sign)
        if behind[-1] == len(moves) - 1:
            return None
        before, after = moves[behind[-1] : behind[-1] + 2]
        return self._swing("Turning point", before, after, plies_back=1)

    def _largest_swing(self, toward: int = 0) -> Swing | None:
        """Return the largest change between two consecutive scores of one engine, or None.

        Scores of different engines are not compared, because they may disagree all game. `toward`
        is 1 to count only White's gains, -1 for only Black's, and 0 for both.
        """
        changes = [
            (change * toward if toward else abs(change), before, after)
            for side in SIDES
            for before, after in pairwise(self._scored(side))
            if (change := _expected_score(after) - _expected_score(before))
        ]
        if not changes:
            return None
        size, before, after = max(changes, key=lambda change: change[0])
        return self._swing("Largest swing", before, after) if size >= SMALLEST_SWING else None

    def _scored(self, side: str) -> list[Move]:
        return [move for move in self.of_side[side] if move.score is not None]

    def _swing(self, title: str, before: Move, after: Move, plies_back: int = 0) -> Swing | None:
        """Return a `Swing` that marks the move `plies_back` plies before `after`.

        Return None if the position of `after` is unknown.
        """
        if after.step is None:
            return None
        step = after.step - plies_back
        fen, name = self.steps[step - 1].fen.split(), self.steps[step].label.split()[-1]
        label = f"{fen[-1]}{'.' if fen[1] == 'w' else '…'} {name}"
        return Swing(title, before, after, step, label)

    def score_chart(self) -> Figure | None:
        """Return a chart of both sides' scores with the swing circled, or None without scores."""
        label = "Pawns, for White" if self.chess else "As reported"
        chart = self._chart(lambda move: move.score, label)
        if chart and self.swing:
            at = self.swing.after
            mark: Figure = {"x": [_place(at)], "y": [at.score], "name": self.swing.title}
            mark |= {"mode": "markers", "hoverinfo": "skip"}
            mark["marker"] = {"symbol": "circle-open", "size": 14, "color": "#d9534f"}
            mark["marker"]["line"] = {"width": 2.5}
            chart["data"].append(mark)
        return chart

    def time_chart(self) -> Figure | None:
        return self._chart(lambda move: move.seconds, "Seconds")

    def _chart(self, value: Callable[[Move], float | None], label: str) -> Figure | None:
        traces = [
            {
                "x": list(map(_place, moves)),
                "y": list(map(value, moves)),
                "customdata": [move.step for move in moves],
                "name": side.title(),
                "mode": "lines",
                "meta": side,
            }
            for side, moves in self.of_side.items()
            if any(value(move) is not None for move in moves)
        ]
        return figure(traces, "Move", label) if traces else None


def _negated(comment: str) -> str:
    """Return `comment` with the sign of its first score reversed."""
    return _SCORE_SIGN.sub(lambda sign: "+" if sign[0] == "-" else "-", comment, count=1)


def _place(move: Move) -> float:
    """Return the x value of `move` in a chart. Black's move is half a move after White's."""
    return move.number if move.side == WHITE else move.number + 0.5


def _expected_score(move: Move) -> float:
    """Return the move's score on a scale from -1 to 1, on which large leads differ little."""
    return math.tanh((move.score or 0) / DECISIVE_PAWNS)


def _number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _pawns(text: str | None, side: str) -> float | None:
    """Convert a score from `side`, in centipawns or as a mate, to clamped pawns for White."""
    sign = 1 if side == WHITE else -1
    if text and "M" in text:
        return sign * (-MAX_PAWNS if text.startswith("-") else MAX_PAWNS)
    value = _number(text)
    return None if value is None else sign * max(-MAX_PAWNS, min(MAX_PAWNS, value / 100))
