"""Simultaneous perturbation stochastic approximation (Spall, 1992), as fishtest schedules it.

An engine plays itself with its parameters pulled apart, and they follow the winner. An iteration is
one pair of games. Its draws follow from the seed and its number alone, so a pair that is played
again, or counted after a restart, is the same experiment.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from registry.formats.parameters import Parameter
from registry.inputs.text import count

from .base import PairResult
from .tuning import Finding, Setting, Tuner, TuningState, scale_of, setting

ALPHA, GAMMA, STABILITY = 0.602, 0.101, 0.1
# A smaller step would often give both sides the same integer.
LEAST_INTEGER_STEP = 0.5
STEPS_IN_A_RANGE, USUAL_R_END = 20, 0.002


@dataclass
class Moved(TuningState):
    values: list[float] = field(default_factory=list)
    """Each parameter's value, unrounded. The list is empty before the first pair."""


@dataclass(kw_only=True)
class Spsa(Tuner):
    METHOD, TRACE_POINTS = "spsa", 128

    state: Moved = field(default_factory=Moved)

    def describe(self) -> str:
        return f"{count(self.games, 'game')}, by SPSA"

    def settings(self, pair: int) -> tuple[list[Setting], list[Setting]]:
        plus: list[Setting] = []
        minus: list[Setting] = []
        rows = zip(self.parameters, self.point(), self.bounds(), self._draws(pair), strict=True)
        for one, value, (low, high), (sign, lot) in rows:
            step = sign * self._c(one, pair)
            for side, wanted in ((plus, value + step), (minus, value - step)):
                tried = min(max(wanted, low), high)
                side.append(setting(one, math.floor(tried + lot) if one.integer else tried))
        return plus, minus

    def learn(self, pair: int, result: PairResult) -> None:
        lead, iterations = sum(game.half_points for game in result) - 2, self.games // 2
        offset = STABILITY * iterations
        decay = ((offset + iterations) / (offset + pair + 1)) ** ALPHA
        rows = zip(self.parameters, self.point(), self.bounds(), self._draws(pair), strict=True)
        self.state.values = []
        for one, value, (low, high), (sign, _) in rows:
            a = (one.r_end or USUAL_R_END) * _c_end(one) ** 2 * decay
            moved = value + a / self._c(one, pair) * sign * lead
            self.state.values.append(min(max(moved, low), high))

    def findings(self) -> list[Finding]:
        return list(map(Finding, self.parameters, self.point(), self.bounds()))

    def point(self) -> Sequence[float]:
        return self.state.values or [one.start for one in self.parameters]

    def _c(self, one: Parameter, pair: int) -> float:
        c: float = _c_end(one) * (self.games // 2 / (pair + 1)) ** GAMMA
        return max(c, LEAST_INTEGER_STEP) if one.integer else c

    def _draws(self, pair: int) -> list[tuple[int, float]]:
        """Return each parameter's sign, and the random number that rounds it if it is whole."""
        random = Random(f"{self.seed} {pair + 1}")
        return [(1 if random.random() < 0.5 else -1, random.random()) for _ in self.parameters]


def _c_end(one: Parameter) -> float:
    return one.c_end or scale_of(one) / STEPS_IN_A_RANGE
