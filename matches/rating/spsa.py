"""Simultaneous perturbation stochastic approximation (Spall, 1992), as fishtest schedules it.

An iteration is one pair of games. Its draws follow from the seed and its number alone, so a pair
that is played again, or counted after a restart, is the same experiment.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from registry.formats.parameters import Parameter

ALPHA, GAMMA, STABILITY = 0.602, 0.101, 0.1
# A smaller step would often give both sides the same integer.
LEAST_INTEGER_STEP = 0.5


@dataclass(frozen=True)
class Spsa:
    parameters: Sequence[Parameter]
    iterations: int
    seed: int

    def sides(self, values: Sequence[float], k: int) -> tuple[list[float], list[float]]:
        """What the first and the second side play in iteration `k`, which counts from 1."""
        first: list[float] = []
        second: list[float] = []
        for one, value, (sign, lot) in zip(self.parameters, values, self._draws(k), strict=True):
            step = sign * self._c(one, k)
            for side, tried in ((first, one.clip(value + step)), (second, one.clip(value - step))):
                side.append(math.floor(tried + lot) if one.integer else tried)
        return first, second

    def updated(self, values: Sequence[float], k: int, lead: int) -> list[float]:
        """`lead` is the first side's wins less its losses."""
        offset = STABILITY * self.iterations
        decay = ((offset + self.iterations) / (offset + k)) ** ALPHA
        return [
            one.clip(value + one.r_end * one.c_end**2 * decay / self._c(one, k) * sign * lead)
            for one, value, (sign, _) in zip(self.parameters, values, self._draws(k), strict=True)
        ]

    def _c(self, one: Parameter, k: int) -> float:
        c: float = one.c_end * (self.iterations / k) ** GAMMA
        return max(c, LEAST_INTEGER_STEP) if one.integer else c

    def _draws(self, k: int) -> list[tuple[int, float]]:
        """For each parameter its sign, and the lot that rounds an integer."""
        random = Random(f"{self.seed} {k}")
        return [(1 if random.random() < 0.5 else -1, random.random()) for _ in self.parameters]
