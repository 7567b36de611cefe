"""Simultaneous perturbation stochastic approximation (Spall, 1992), as fishtest schedules it.

An engine plays itself with its parameters pulled apart, and they follow the winner. An iteration is
one pair of games. Its draws follow from the seed and its number alone, so a pair that is played
again, or counted after a restart, is the same experiment.
"""

import math
import secrets
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field
from random import Random

from registry.formats import parameters as files
from registry.formats import source
from registry.formats.parameters import Parameter
from registry.inputs.fields import declare
from registry.inputs.text import count

from .base import Experiment, Pairing, PairResult, Player, Summary
from .requests import ExperimentRequest

ALPHA, GAMMA, STABILITY = 0.602, 0.101, 0.1
# A smaller step would often give both sides the same integer.
LEAST_INTEGER_STEP = 0.5
NAMED_IN_A_LINE = 5


@dataclass
class Moved:
    values: list[float] = field(default_factory=list)
    """Each parameter's value, unrounded. The list is empty before the first pair."""


@dataclass(kw_only=True)
class Spsa(Experiment):
    METHOD, ADAPTS, TRACE_POINTS = "spsa", True, 128

    engine: str
    parameters: list[Parameter]
    seed: int
    state: Moved = field(default_factory=Moved)

    @property
    def values(self) -> list[tuple[Parameter, float]]:
        """Each parameter with its present value."""
        values = self.state.values or [one.start for one in self.parameters]
        return list(zip(self.parameters, values, strict=True))

    @property
    def text(self) -> str:
        """The parameters' file with the present values."""
        return "\n".join([*files.write(self.parameters, [v for _, v in self.values]), ""])

    def describe(self) -> str:
        return count(self.games, "game")

    def ask(self, pair: int) -> Pairing:
        plus: list[list[str]] = []
        minus: list[list[str]] = []
        for (one, value), (sign, lot) in zip(self.values, self._draws(pair), strict=True):
            step = sign * self._c(one, pair)
            for side, tried in ((plus, one.clip(value + step)), (minus, one.clip(value - step))):
                played = math.floor(tried + lot) if one.integer else tried
                side.append([one.name, *map(one.text, (played, one.low, one.high))])
        return Player(self.engine, "plus", tuned=plus), Player(self.engine, "minus", tuned=minus)

    def tell(self, pair: int, result: PairResult) -> None:
        lead, iterations = sum(game.half_points for game in result) - 2, self.games // 2
        offset = STABILITY * iterations
        decay = ((offset + iterations) / (offset + pair + 1)) ** ALPHA
        self.state.values = [
            one.clip(value + one.r_end * one.c_end**2 * decay / self._c(one, pair) * sign * lead)
            for (one, value), (sign, _) in zip(self.values, self._draws(pair), strict=True)
        ]

    def point(self) -> Sequence[float]:
        return [value for _, value in self.values]

    def summary(self) -> Summary:
        rounded = [{"name": one.name, "value": one.rounded(value)} for one, value in self.values]
        return Summary(
            f"{count(len(self.parameters), 'parameter')} of {self.engine}",
            "  ".join(f"{one.name} {value:.4g}" for one, value in self.values[:NAMED_IN_A_LINE]),
            {"parameters": rounded, "text": self.text},
        )

    def _c(self, one: Parameter, pair: int) -> float:
        c: float = one.c_end * (self.games // 2 / (pair + 1)) ** GAMMA
        return max(c, LEAST_INTEGER_STEP) if one.integer else c

    def _draws(self, pair: int) -> list[tuple[int, float]]:
        """Return each parameter's sign, and the random number that rounds it if it is whole."""
        random = Random(f"{self.seed} {pair + 1}")
        return [(1 if random.random() < 0.5 else -1, random.random()) for _ in self.parameters]


@dataclass(frozen=True)
class TuneRequest(ExperimentRequest):
    KIND, NOUN = "tune", "tuning"
    ABOUT = "Tune an engine's options by SPSA."

    engine: str = declare(MISSING, str, "ENGINE", "whose options are tuned", names="engine")
    games: int = declare(MISSING, int, "N", "how many games; a pair is one iteration", low=2)
    parameters: str = declare("", str, "TEXT", "the text of the parameters' file")
    register: str = declare("", str, "NEW", "the ID for a version with the tuned values")

    def experiment(self, engines: Sequence[str]) -> Spsa:
        with source.blamed_on("The parameters"):
            tuned = files.parse(self.parameters)
        seed = secrets.randbits(31)
        return Spsa(games=self.games, engine=engines[0], parameters=tuned, seed=seed)
