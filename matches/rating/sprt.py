"""The sequential probability ratio test on counts of games (3 cells) or of pairs (5 cells).

This is the generalized SPRT: under each hypothesis the counts are explained by the most likely
distribution that has the hypothesis's strength.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from .elo import expected_score

MODELS = ("logistic", "normalized")
EMPTY_CELL = 0.001
Z95 = NormalDist().inv_cdf(0.975)
MAX_LOGISTIC_BOUND = 2000
NORMALIZED_POINTS = 800 / math.log(10)
# What is assumed of the strength before any game: its SD, in widths of the bounds.
PRIOR_WIDTHS = 2
# A score this many standard errors from the middle of the bounds makes a clear case.
CLEAR_CASE = 2
_QUANTILES = [NormalDist().inv_cdf((i + 0.5) / 41) for i in range(41)]


@dataclass(frozen=True)
class Estimate:
    elo: float
    low: float | None
    high: float | None
    """The ends of the 95% interval. None is unbounded."""
    los: float
    """The likelihood of superiority."""

    @property
    def error95(self) -> float | None:
        """The distance to the interval's further end. None if that is unbounded."""
        if self.low is None or self.high is None:
            return None
        return max(self.elo - self.low, self.high - self.elo)

    def interval(self, digits: int = 1) -> str:
        low = "-inf" if self.low is None else f"{self.low:+.{digits}f}"
        high = "+inf" if self.high is None else f"{self.high:+.{digits}f}"
        return f"[{low}, {high}]"

    def text(self, digits: int = 1) -> str:
        return f"{self.elo:+.{digits}f} {self.interval(digits)}"


@dataclass(frozen=True)
class Sprt:
    """A test of `elo0` against `elo1`. Raises ValueError for one that cannot be run."""

    elo0: float
    elo1: float
    model: str = "logistic"
    alpha: float = 0.05
    beta: float = 0.05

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
        return math.log(self.beta) - math.log(1 - self.alpha)

    @property
    def upper(self) -> float:
        return math.log(1 - self.beta) - math.log(self.alpha)

    def llr(self, counts: Sequence[int]) -> float:
        """The log-likelihood ratio of counts that run from worst to best.

        Raises ValueError when normalized bounds are too large for any distribution to meet.
        """
        cells = _filled(counts)
        under = _logistic if self.model == "logistic" else _normalized
        q0, q1 = (under(_shares(cells), elo) for elo in (self.elo0, self.elo1))
        return sum(n * math.log(p1 / p0) for n, p0, p1 in zip(cells, q0, q1, strict=True))

    def pairs_needed(self, pairs: Sequence[int], llr: float) -> int:
        """Return how many more pairs the test is expected to take.

        The LLR is taken for a Brownian motion, whose mean time to either bound is Wald's average
        sample number. That is averaged over the drifts that the pairs so far leave open. In a
        clear case the strength is not near the bounds, so the LLR is taken to go on as it has.
        """
        padded, middle = _padded(pairs), (self.elo0 + self.elo1) / 2
        mean, variance = _moments(_shares(padded))
        if self.model == "logistic":
            step = (expected_score(self.elo1, 0) - expected_score(self.elo0, 0)) ** 2 / variance
            undecided = expected_score(middle, 0)
        else:
            step = 2 * ((self.elo1 - self.elo0) / NORMALIZED_POINTS) ** 2
            undecided = 0.5 + middle / NORMALIZED_POINTS * math.sqrt(2 * variance)
        elapsed = step * sum(pairs)
        if elapsed and abs(mean - undecided) > CLEAR_CASE * math.sqrt(variance / sum(padded)):
            drifts = [llr / elapsed]
        else:
            precision = PRIOR_WIDTHS**-2 + elapsed
            drifts = [llr / precision + z / math.sqrt(precision) for z in _QUANTILES]
        below, above = max(llr - self.lower, 0), max(self.upper - llr, 0)
        return math.ceil(fmean(_exit_time(drift, below, above) for drift in drifts) / step)


def _exit_time(drift: float, below: float, above: float) -> float:
    """For a Brownian motion with unit variance, which starts that far from its two bounds."""
    if abs(drift) < 1e-6:
        return below * above
    if drift < 0:
        drift, below, above = -drift, above, below
    upward = math.expm1(-2 * drift * below) / math.expm1(-2 * drift * (below + above))
    return (upward * above - (1 - upward) * below) / drift


def estimate(counts: Sequence[int]) -> Estimate:
    """The Elo difference with its 95% interval.

    One more result in the worst cell and one in the best keep a few results, or many that are
    alike, from looking exact. They do not enter the Elo itself.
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
    """In normalized Elo: the lead in score over a game's standard deviation, as fishtest has it.

    The interval also covers that of the counts as `estimate` pads them.
    """

    def lead(counts: Sequence[float]) -> float:
        mean, variance = _moments(_shares(counts))
        return NORMALIZED_POINTS * (mean - 0.5) / math.sqrt(2 * variance)

    padded = _padded(pairs)
    centre, error = lead(padded), Z95 * NORMALIZED_POINTS / math.sqrt(2 * sum(padded))
    own = lead(_softened(pairs) if sum(map(bool, pairs)) == 1 else pairs)
    return Estimate(own, min(own, centre) - error, max(own, centre) + error, estimate(pairs).los)


def _padded(counts: Sequence[int]) -> list[int]:
    return [counts[0] + 1, *counts[1:-1], counts[-1] + 1]


def _softened(counts: Sequence[int]) -> list[float]:
    """Move half a result one cell toward an even score, for counts that are all in one cell.

    Such counts have an infinite Elo or normalized Elo. Softened, they have a finite one that is
    still beyond that of the next best counts. Results that are all even are spread both ways.
    """
    cell, middle = counts.index(max(counts)), len(counts) // 2
    if cell == middle or not any(counts):
        return [*_padded(counts)]
    softened: list[float] = [*counts]
    softened[cell] -= 0.5
    softened[cell + 1 if cell < middle else cell - 1] += 0.5
    return softened


def _elo(score: float) -> float:
    return 400 * math.log10(score / (1 - score))


def _filled(counts: Sequence[int]) -> list[float]:
    return [count or EMPTY_CELL for count in counts]


def _shares(cells: Sequence[float]) -> list[float]:
    total = sum(cells)
    return [cell / total for cell in cells]


def _scores(cells: int) -> list[float]:
    return [i / (cells - 1) for i in range(cells)]


def _moments(shares: Sequence[float]) -> tuple[float, float]:
    weighted = list(zip(shares, _scores(len(shares)), strict=True))
    mean = sum(share * score for share, score in weighted)
    return mean, sum(share * (score - mean) ** 2 for share, score in weighted)


def _logistic(shares: list[float], elo: float) -> list[float]:
    target = expected_score(elo, 0)
    return _tilt(shares, [score - target for score in _scores(len(shares))])


def _normalized(shares: list[float], elo: float) -> list[float]:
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
    """The distribution nearest to `shares` under which `c` averages zero.

    The equation for x falls monotonically between two poles, so Newton's method is safe as long
    as a step that leaves the bracket is replaced by its midpoint.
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
