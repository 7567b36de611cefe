"""The sequential probability ratio test (SPRT), and Elo estimates with confidence intervals.

The functions take counts of results, ordered from the worst result to the best. Each count is
called a cell. Games have 3 cells: losses, draws and wins. Pairs of games have 5, the pentanomial:
pairs with 0, 0.5, 1, 1.5 and 2 points. A score is the share of the points, from 0 to 1.

This is the generalized SPRT. A hypothesis states only an Elo difference, so it is represented by
the distribution over the cells that has this difference and makes the observed counts most likely.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from .elo import expected_score

MODELS = ("logistic", "normalized")
"""The scales of an SPRT's bounds. Logistic Elo follows from the mean score alone. Normalized Elo
divides the lead in score by its standard deviation, so it does not depend on the draw rate."""
EMPTY_CELL = 0.001
"""The count that replaces 0 in the LLR, whose computation needs every cell to be possible."""
Z95 = NormalDist().inv_cdf(0.975)
"""The half-width of a 95% interval, in standard errors: about 1.96."""
MAX_LOGISTIC_BOUND = 2000
"""How far from 0 `elo0` and `elo1` may be. The limit applies to both models."""
NORMALIZED_POINTS = 800 / math.log(10)
"""The normalized Elo of a lead in score that equals one game's standard deviation."""
PRIOR_WIDTHS = 2
"""For `Sprt.pairs_needed`: the standard deviation of the prior of the true Elo difference, as a
multiple of `elo1 - elo0`."""
CLEAR_CASE = 2
"""For `Sprt.pairs_needed`: the prior is dropped once the score is more than this many standard
errors from the score that lies midway between `elo0` and `elo1`."""
_QUANTILES = [NormalDist().inv_cdf((i + 0.5) / 41) for i in range(41)]
"""Equally likely values of a standard normal variable, for averaging over its distribution."""


@dataclass(frozen=True)
class Estimate:
    """An estimated Elo difference between two players, with its 95% confidence interval."""

    elo: float
    low: float | None
    high: float | None
    """`low` and `high` are the ends of the interval. None means that an end is unbounded."""
    los: float
    """The likelihood of superiority: the probability, from 0 to 1, that the difference is above
    0."""

    @property
    def error95(self) -> float | None:
        """The distance from `elo` to the further end of the interval, or None if unbounded."""
        if self.low is None or self.high is None:
            return None
        return max(self.elo - self.low, self.high - self.elo)

    def interval(self, digits: int = 1) -> str:
        """Format the interval with `digits` decimals, as in `[-1.5, +8.0]` or `[+3.0, +inf]`."""
        low = "-inf" if self.low is None else f"{self.low:+.{digits}f}"
        high = "+inf" if self.high is None else f"{self.high:+.{digits}f}"
        return f"[{low}, {high}]"

    def text(self, digits: int = 1) -> str:
        """Format the Elo and its interval with `digits` decimals, as in `+3.2 [-1.5, +8.0]`."""
        return f"{self.elo:+.{digits}f} {self.interval(digits)}"


@dataclass(frozen=True)
class Sprt:
    """The settings of an SPRT, which tests whether an Elo difference is `elo0` or `elo1`.

    The test passes when its log-likelihood ratio (LLR) rises above `upper`, and fails when the LLR
    falls below `lower`. Invalid settings raise ValueError.
    """

    elo0: float
    """The Elo difference under the null hypothesis, at which the test should fail."""
    elo1: float
    """The Elo difference under the alternative hypothesis, at which the test should pass."""
    model: str = "logistic"
    """The scale of `elo0` and `elo1`, which is one of `MODELS`."""
    alpha: float = 0.05
    """The probability of a pass if the true difference is `elo0`."""
    beta: float = 0.05
    """The probability of a fail if the true difference is `elo1`."""

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise ValueError(f"The model must be one of {', '.join(MODELS)}.")
        if not self.elo0 < self.elo1:
            raise ValueError(f"elo0 ({self.elo0:g}) must be below elo1 ({self.elo1:g}).")
        if not (self.alpha > 0 and self.beta > 0 and self.alpha + self.beta < 1):
            raise ValueError("alpha and beta must be above 0 and add up to less than 1.")
        if max(-self.elo0, self.elo1) > MAX_LOGISTIC_BOUND:
            raise ValueError(f"Bounds must be within {MAX_LOGISTIC_BOUND} Elo of zero.")

    @property
    def lower(self) -> float:
        """The LLR below which the test fails: `ln(beta / (1 - alpha))`."""
        return math.log(self.beta) - math.log(1 - self.alpha)

    @property
    def upper(self) -> float:
        """The LLR above which the test passes: `ln((1 - beta) / alpha)`."""
        return math.log(1 - self.beta) - math.log(self.alpha)

    def llr(self, counts: Sequence[int]) -> float:
        """Return the log-likelihood ratio of `elo1` over `elo0`, given the results in `counts`.

        `counts` has 3 cells for games or 5 for pairs, from the worst result to the best. A positive
        ratio favours `elo1`. Raise ValueError if a normalized bound is so large that no
        distribution has that strength.
        """
        cells = _filled(counts)
        most_likely = _logistic if self.model == "logistic" else _normalized
        # q0 and q1 are the cells' probabilities under `elo0` and under `elo1`.
        q0, q1 = (most_likely(_shares(cells), elo) for elo in (self.elo0, self.elo1))
        return sum(n * math.log(p1 / p0) for n, p0, p1 in zip(cells, q0, q1, strict=True))

    def pairs_needed(self, pairs: Sequence[int], llr: float) -> int:
        """Return how many more pairs the test is expected to need for a verdict.

        `pairs` has the pentanomial counts so far, and `llr` is their log-likelihood ratio.

        The LLR is modelled as a Brownian motion, whose mean time to reach a bound is Wald's average
        sample number. The motion's drift depends on the true strength, so the time is averaged over
        the drifts that are plausible after these pairs. If the score is clearly far from the middle
        of `elo0` and `elo1`, the drift that has been observed so far is used alone.
        """
        padded, middle = _padded(pairs), (self.elo0 + self.elo1) / 2
        mean, variance = _moments(_shares(padded))
        # `step` is the variance that one pair adds to the LLR, and time is measured in that
        # variance. `neutral_score` is the mean score at which the LLR has no drift.
        if self.model == "logistic":
            step = (expected_score(self.elo1, 0) - expected_score(self.elo0, 0)) ** 2 / variance
            neutral_score = expected_score(middle, 0)
        else:
            step = 2 * ((self.elo1 - self.elo0) / NORMALIZED_POINTS) ** 2
            neutral_score = 0.5 + middle / NORMALIZED_POINTS * math.sqrt(2 * variance)
        elapsed = step * sum(pairs)
        if elapsed and abs(mean - neutral_score) > CLEAR_CASE * math.sqrt(variance / sum(padded)):
            drifts = [llr / elapsed]
        else:
            precision = PRIOR_WIDTHS**-2 + elapsed
            drifts = [llr / precision + z / math.sqrt(precision) for z in _QUANTILES]
        below, above = max(llr - self.lower, 0), max(self.upper - llr, 0)
        return math.ceil(fmean(_exit_time(drift, below, above) for drift in drifts) / step)


def _exit_time(drift: float, below: float, above: float) -> float:
    """Return the mean time that a Brownian motion needs to reach either of two bounds.

    The motion has a variance of 1 and a mean change of `drift` per unit of time. `below` and
    `above` are its distances to the lower and the upper bound at the start.
    """
    if abs(drift) < 1e-6:
        return below * above
    if drift < 0:
        drift, below, above = -drift, above, below
    upper_chance = math.expm1(-2 * drift * below) / math.expm1(-2 * drift * (below + above))
    return (upper_chance * above - (1 - upper_chance) * below) / drift


def estimate(counts: Sequence[int]) -> Estimate:
    """Return the logistic Elo difference that `counts` show, with its 95% interval.

    `counts` has 3 cells for games or 5 for pairs, from the worst result to the best. For the
    interval and the likelihood of superiority, one result is added to the worst cell and one to the
    best. Otherwise a few results, or many equal ones, would look exact. The Elo itself is computed
    without those two, and is finite even for a perfect score.
    """
    padded = _padded(counts)
    mean, variance = _moments(_shares(padded))
    error = math.sqrt(variance / sum(padded))
    low, high = mean - Z95 * error, mean + Z95 * error
    perfect = not any(counts[1:]) or not any(counts[:-1])
    return Estimate(
        elo=_elo(_moments(_shares(_softened(counts) if perfect else counts))[0]),
        low=_elo(low) if low > 0 else None,
        high=_elo(high) if high < 1 else None,
        los=NormalDist().cdf((mean - 0.5) / error),
    )


def normalized_estimate(pairs: Sequence[int]) -> Estimate:
    """Return the normalized Elo difference of the pentanomial `pairs`, with its 95% interval.

    As in fishtest, normalized Elo is `(score - 0.5) / sd * 800 / ln(10)`, where sd is the standard
    deviation of one game's score. The interval is widened so that it also covers the interval of
    the counts with one worst and one best pair added, as in `estimate`.
    """

    def lead(counts: Sequence[float]) -> float:
        mean, variance = _moments(_shares(counts))
        # A pair's score is the mean of two games, so one game has twice its variance.
        return NORMALIZED_POINTS * (mean - 0.5) / math.sqrt(2 * variance)

    padded = _padded(pairs)
    centre, error = lead(padded), Z95 * NORMALIZED_POINTS / math.sqrt(2 * sum(padded))
    nelo = lead(_softened(pairs) if sum(map(bool, pairs)) == 1 else pairs)
    return Estimate(nelo, min(nelo, centre) - error, max(nelo, centre) + error, estimate(pairs).los)


def _padded(counts: Sequence[int]) -> list[int]:
    """Return `counts` with one more result in the worst cell and one more in the best."""
    return [counts[0] + 1, *counts[1:-1], counts[-1] + 1]


def _softened(counts: Sequence[int]) -> list[float]:
    """Return `counts`, whose results are all in one cell, changed so that their Elo is finite.

    Such counts can have an infinite Elo or normalized Elo. Half a result is moved one cell toward
    an even score, which leaves them more extreme than the next best whole counts. Counts that are
    empty, or all in the middle cell, get one worst and one best result instead.
    """
    cell, middle = counts.index(max(counts)), len(counts) // 2
    if cell == middle or not any(counts):
        return [*_padded(counts)]
    softened: list[float] = [*counts]
    softened[cell] -= 0.5
    softened[cell + 1 if cell < middle else cell - 1] += 0.5
    return softened


def _elo(score: float) -> float:
    """Return the logistic Elo difference at which the expected score is `score`."""
    return 400 * math.log10(score / (1 - score))


def _filled(counts: Sequence[int]) -> list[float]:
    """Return `counts` with `EMPTY_CELL` in place of each 0."""
    return [count or EMPTY_CELL for count in counts]


def _shares(cells: Sequence[float]) -> list[float]:
    """Return each cell's share of the total."""
    total = sum(cells)
    return [cell / total for cell in cells]


def _scores(cells: int) -> list[float]:
    """Return the score that each of this many cells stands for: 0, 0.5 and 1 for 3 cells."""
    return [i / (cells - 1) for i in range(cells)]


def _moments(shares: Sequence[float]) -> tuple[float, float]:
    """Return the mean and the variance of the score, given each cell's probability in `shares`."""
    weighted = list(zip(shares, _scores(len(shares)), strict=True))
    mean = sum(share * score for share, score in weighted)
    return mean, sum(share * (score - mean) ** 2 for share, score in weighted)


def _logistic(shares: list[float], elo: float) -> list[float]:
    """Return the cell probabilities of logistic Elo `elo` that best fit the observed `shares`."""
    target = expected_score(elo, 0)
    return _tilt(shares, [score - target for score in _scores(len(shares))])


def _normalized(shares: list[float], elo: float) -> list[float]:
    """Return the cell probabilities of normalized Elo `elo` that best fit the observed `shares`.

    The probabilities q must satisfy `(mean - 0.5) / sd = t`. Here mean and sd are those of the
    score under q, and t is `elo` in standard deviations of one game or one pair. That condition is
    not linear in q. Each round therefore linearizes it around the latest q, which gives a
    coefficient in c for each cell's score a, and solves the linear problem with `_tilt`.

    Raise ValueError if no distribution has this Elo.
    """
    cells = len(shares)
    t = elo * math.log(10) / 800 * (math.sqrt(2) if cells == 5 else 1)
    q = [1 / cells] * cells
    for _ in range(10):
        mean, variance = _moments(q)
        scale = t / (2 * math.sqrt(variance))
        c = [a - 0.5 - scale * (variance + (a - mean) ** 2) for a in _scores(cells)]
        if not min(c) < 0 < max(c):
            raise ValueError(f"A bound of {elo:g} is too large for the normalized model.")
        previous, q = q, _tilt(shares, c)
        if max(abs(a - b) for a, b in zip(previous, q, strict=True)) < 1e-9:
            break
    return q


def _tilt(shares: list[float], c: list[float]) -> list[float]:
    """Return the cell probabilities that best fit `shares`, among those under which `c` has mean 0.

    `c` has a number for each cell, and must have both signs. For a cell with the observed share f
    and the number ci, the most likely probability is `f / (1 + x * ci)`. The Lagrange multiplier x
    is the root of the sum of `f * ci / (1 + x * ci)` over all cells.

    That sum falls monotonically between two poles, so Newton's method is safe as long as a step
    that leaves the bracket around the root is replaced by the bracket's midpoint.
    """
    terms = list(zip(shares, c, strict=True))
    low, high, x = -1 / max(c), -1 / min(c), 0.0
    for _ in range(200):
        value = sum(f * ci / (1 + x * ci) for f, ci in terms)
        step = value / sum(f * (ci / (1 + x * ci)) ** 2 for f, ci in terms)
        low, high = (x, high) if value > 0 else (low, x)
        if abs(step) <= 1e-15 * max(1, abs(x)):
            break
        x = x + step if low < x + step < high else (low + high) / 2
    return [f / (1 + x * ci) for f, ci in terms]
