"""Tuning by simultaneous perturbation stochastic approximation (SPSA; Spall, 1992).

An iteration is one pair of games, in which the engine plays itself. Each parameter is raised by a
step c on one side and lowered by c on the other, with a random choice of side. Then each value
moves toward the winner's, by a / c for each point by which the winner leads. The step c and the
gain a shrink over the run on fishtest's schedule. In iteration k of N:

    c = c_end (N / k)^0.101                          at least 0.5 for an integer
    a = r_end c_end^2 (1.1 N / (0.1 N + k))^0.602

A pair's random numbers depend only on the seed and the pair's number. A pair therefore has the same
perturbation if it is played again, or counted after a restart.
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
"""`ALPHA` and `GAMMA` are the exponents with which the gain a and the step c shrink. `STABILITY` is
the share of all iterations that is added to the iteration's number in a, to damp the first
moves."""
LEAST_INTEGER_STEP = 0.5
"""The minimum c of an integer parameter. A smaller step would often give both sides the same
value."""
STEPS_IN_A_RANGE, USUAL_R_END = 20, 0.002
"""By default, a parameter's `c_end` is its scale over `STEPS_IN_A_RANGE`, and its `r_end` is
`USUAL_R_END`."""


@dataclass
class SpsaState(TuningState):
    """The state of an SPSA tuning: where the parameters have moved to."""

    values: list[float] = field(default_factory=list)
    """Each parameter's value, unrounded. The list is empty before the first pair."""


@dataclass(kw_only=True)
class Spsa(Tuner):
    """A tuner that moves every parameter a little toward the winner's value after each pair."""

    METHOD, TRACE_POINTS = "spsa", 128

    state: SpsaState = field(default_factory=SpsaState)

    def describe(self) -> str:
        return f"{count(self.games, 'game')}, by SPSA"

    def settings(self, pair: int) -> tuple[list[Setting], list[Setting]]:
        plus: list[Setting] = []
        minus: list[Setting] = []
        rows = zip(self.parameters, self.point(), self.bounds(), self._draws(pair), strict=True)
        for parameter, value, (low, high), (sign, rounding) in rows:
            step = sign * self._c(parameter, pair)
            for side, wanted in ((plus, value + step), (minus, value - step)):
                tried = min(max(wanted, low), high)
                side.append(
                    setting(parameter, math.floor(tried + rounding) if parameter.integer else tried)
                )
        return plus, minus

    def learn(self, pair: int, result: PairResult) -> None:
        lead, iterations = sum(game.half_points for game in result) - 2, self.games // 2
        offset = STABILITY * iterations
        decay = ((offset + iterations) / (offset + pair + 1)) ** ALPHA
        rows = zip(self.parameters, self.point(), self.bounds(), self._draws(pair), strict=True)
        self.state.values = []
        for parameter, value, (low, high), (sign, _) in rows:
            a = (parameter.r_end or USUAL_R_END) * _c_end(parameter) ** 2 * decay
            moved = value + a / self._c(parameter, pair) * sign * lead
            self.state.values.append(min(max(moved, low), high))

    def findings(self) -> list[Finding]:
        return list(map(Finding, self.parameters, self.point(), self.bounds()))

    def point(self) -> Sequence[float]:
        """Return each parameter's current value, unrounded."""
        return self.state.values or [parameter.start for parameter in self.parameters]

    def _c(self, parameter: Parameter, pair: int) -> float:
        """Return the step c: how far each side's value is from the current one in this `pair`."""
        c: float = _c_end(parameter) * (self.games // 2 / (pair + 1)) ** GAMMA
        return max(c, LEAST_INTEGER_STEP) if parameter.integer else c

    def _draws(self, pair: int) -> list[tuple[int, float]]:
        """Return two random numbers for each parameter in this `pair`.

        The first is +1 if the first side gets the higher value, and otherwise -1. The second is
        between 0 and 1, and rounds an integer parameter's value up or down at random.
        """
        random = Random(f"{self.seed} {pair + 1}")
        return [(1 if random.random() < 0.5 else -1, random.random()) for _ in self.parameters]


def _c_end(parameter: Parameter) -> float:
    """Return the parameter's step c in the last iteration: its own `c_end`, or the default."""
    return parameter.c_end or scale_of(parameter) / STEPS_IN_A_RANGE
