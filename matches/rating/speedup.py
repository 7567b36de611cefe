"""Estimates how much faster one program is than another, from rounds of benches.

In a round, each program runs its bench once, in a random order. So whatever else the machine does
meanwhile, the logarithms of the rounds' speed ratios lie symmetrically around the true one. Drift
or a burst of load widens the interval without biasing it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

MIN_ROUNDS = 20
TRIMMED = 0.2
"""The share of the rounds at each extreme that is treated as outliers."""
LEVEL = 0.98
"""The nominal confidence level of the interval that is reported as 95%. A test that stops at its
first narrow interval favours intervals that are too narrow by chance. With this level, they still
contain the true ratio in about 95% of the tests at worst."""
CLOCK_STEP = 0.001
"""The resolution of an engine's bench time, in seconds. More rounds cannot undo that rounding."""
SHORTEST_BENCH = 0.1
"""The minimum length of a bench in seconds, however large an error is allowed."""


@dataclass(frozen=True)
class Speedup:
    """An estimate of the new program's speed over the base's, with its 95% interval."""

    log_ratio: float
    """The natural logarithm of the ratio of the speeds."""
    margin: float
    """Half the width of the interval of `log_ratio`."""

    @property
    def fraction(self) -> float:
        """The gain in speed as a fraction: 0.02 means that the new program is 2% faster."""
        return math.expm1(self.log_ratio)

    @property
    def low(self) -> float:
        """The lower end of the 95% interval of `fraction`."""
        return math.expm1(self.log_ratio - self.margin)

    @property
    def high(self) -> float:
        """The upper end of the 95% interval of `fraction`."""
        return math.expm1(self.log_ratio + self.margin)

    @property
    def error(self) -> float:
        """The margin of error in percent: 0.5 means that the ratio is known to about 0.5%."""
        return 100 * math.expm1(self.margin)

    @property
    def differs(self) -> bool:
        """Whether the 95% interval excludes equal speeds."""
        return abs(self.log_ratio) > self.margin

    def __str__(self) -> str:
        return f"{self.fraction:+z.2%} (95%: {self.low:+z.2%} to {self.high:+z.2%})"


def estimate(rounds: Sequence[Sequence[float]], seconds: float) -> Speedup | None:
    """Return the speedup that `rounds` show, or None if there are fewer than `MIN_ROUNDS`.

    Each round is the new program's speed and the base's. `seconds` is the length of the shorter
    bench, which limits the precision. The estimate is the trimmed mean, and its error comes from
    the winsorized variance, as in Tukey and McLaughlin's trimmed t.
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
    """Return the seconds that a bench must take for the ratio to be known to `error` percent."""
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
