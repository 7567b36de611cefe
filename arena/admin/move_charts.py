"""Each side's score and time along a game, tied to the positions on its page."""

import csv
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from arena.admin.boards import Step
from arena.admin.charts import Figure, figure
from registry.outcomes import SIDES, WHITE

MAX_PAWNS = 10
# At this lead a game is mostly decided, so that more of it is less of a swing.
DECISIVE_PAWNS = 3
SMALLEST_SWING = 0.1


@dataclass(frozen=True)
class Move:
    side: str
    number: float
    score: float | None
    """In chess, pawns for White."""
    seconds: float | None
    step: int | None
    """Its place among the game's positions."""

    @property
    def shown_score(self) -> str:
        score = self.score or 0
        return f"{score:+.2f}" if abs(score) < MAX_PAWNS else f"{score:+.0f} or beyond"


@dataclass(frozen=True)
class Swing:
    before: Move
    after: Move
    label: str


class Moves:
    def __init__(self, metrics: str, steps: Sequence[Step], *, chess: bool) -> None:
        self.steps, self.chess = steps, chess
        try:
            rows = list(csv.DictReader(io.StringIO(metrics)))
        except csv.Error:
            rows = []
        # The opening's moves have no metrics, and a last search may have led to no move.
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

    @cached_property
    def swing(self) -> Swing | None:
        """Where one engine changed its mind most. Two engines may disagree all along."""
        changes = [
            (abs(_outlook(after) - _outlook(before)), before, after)
            for moves in self.of_side.values()
            for before, after in pairwise(move for move in moves if move.score is not None)
        ]
        if not changes:
            return None
        size, before, after = max(changes, key=lambda change: change[0])
        if size < SMALLEST_SWING or after.step is None:
            return None
        name = self.steps[after.step].label.split()[-1]
        return Swing(before, after, f"{after.number:g}{'.' if after.side == WHITE else '…'} {name}")

    def score_chart(self) -> Figure | None:
        label = "Pawns, for White" if self.chess else "As reported"
        chart = self._chart(lambda move: move.score, label)
        if chart and self.swing:
            at = self.swing.after
            mark: Figure = {"x": [_place(at)], "y": [at.score], "name": "Largest swing"}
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


def _place(move: Move) -> float:
    return move.number if move.side == WHITE else move.number + 0.5


def _outlook(move: Move) -> float:
    return math.tanh((move.score or 0) / DECISIVE_PAWNS)


def _number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _pawns(text: str | None, side: str) -> float | None:
    sign = 1 if side == WHITE else -1
    if text and "M" in text:
        return sign * (-MAX_PAWNS if text.startswith("-") else MAX_PAWNS)
    value = _number(text)
    return None if value is None else sign * max(-MAX_PAWNS, min(MAX_PAWNS, value / 100))
