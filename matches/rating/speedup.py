"""How much faster one program is than another, from rounds in which each runs its bench once.

A coin decides which program goes first in a round. So whatever the machine does meanwhile, the
logarithms of the rounds' ratios lie symmetrically around the true one, and drift or a burst of
load widens the interval without moving it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

MIN_ROUNDS = 20
TRIMMED = 0.2
"""The share of the rounds at each end that is taken for outliers."""
LEVEL = 0.98
"""A test that ends at its first narrow interval prefers those that are too narrow by chance.
Intervals of this level then hold the truth in about 95% of the tests at worst."""
CLOCK_STEP = 0.001
"""Engines time their benches in milliseconds, and no number of rounds undoes that rounding."""
SHORTEST_BENCH = 0.1


@dataclass(frozen=True)
class Speedup:
    """A ratio of speeds and the half-width of its 95% interval, both as logarithms."""

    log_ratio: float
    margin: float

    @property
    def fraction(self) -> float:
        """0.02 means that the new program is 2% faster."""
        return math.expm1(self.log_ratio)

    @property
    def low(self) -> float:
        return math.expm1(self.log_ratio - self.margin)

    @property
    def high(self) -> float:
        return math.expm1(self.log_ratio + self.margin)

    @property
    def error(self) -> float:
        """To how many percent the ratio is known."""
        return 100 * math.expm1(self.margin)

    @property
    def differs(self) -> bool:
        return abs(self.log_ratio) > self.margin

    def __str__(self) -> str:
        return f"{self.fraction:+z.2%} (95%: {self.low:+z.2%} to {self.high:+z.2%})"


def estimate(rounds: Sequence[Sequence[float]], seconds: float) -> Speedup | None:
    """Return the speedup from each round's new and base speed, or None if there are too few.

    `seconds` is the length of the shorter bench. The estimate is the trimmed mean, and its error
    comes from the winsorized variance, as in Tukey and McLaughlin's trimmed t.
    """
    if len(rounds) < MIN_ROUNDS:
        return None
    ratios = sorted(math.log(new / base) for new, base in rounds)
    cut = int(TRIMMED * len(ratios))
    kept = ratios[cut : len(ratios) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = fmean(winsorized)
    squares = sum((ratio - centre) ** 2 for ratio in winsorized)
    standard_error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    margin = _t_quantile((1 + LEVEL) / 2, len(kept) - 1) * standard_error
    return Speedup(fmean(kept), max(margin, CLOCK_STEP / seconds))


def seconds_needed(error: float) -> float:
    """Return how long a bench must take if the ratio is to be known to `error` percent."""
    return max(SHORTEST_BENCH, CLOCK_STEP / math.log1p(error / 100))


def _t_quantile(probability: float, degrees: int) -> float:
    """Return a quantile of Student's t, by Fisher's expansion around the normal one."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return math.fsum(term / degrees**power for power, term in enumerate(terms))
