"""Tuning from a model, which keeps sums over all pairs and sizes its own steps.

Each parameter is played at a low, a middle and a high value. Now and then the model in
`matches.rating.optimum` is fitted to the sums, and those values are moved to where it points.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from registry.formats.parameters import Parameter
from registry.inputs.text import count

from .base import PairResult
from .tuning import Finding, Setting, Tuner, TuningState, scale_of, setting

ELO_PER_SCORE = 695
"""The slope of the Elo curve between equal players."""
USUAL_SD, PRIOR_PAIRS = 205, 10
"""The SD of a pair's result in Elo. It counts as that many pairs beside those that are played."""
RECENCY = 0.25
"""Pair n has the weight n to this power, so that games at values that were left behind fade."""
FEWEST_PAIRS, MOST_PAIRS, GROWTH = 10, 500, 0.2
"""The model is fitted again when the pairs have grown by `GROWTH`, within these two counts."""
USUAL_CURVATURE, FIRST_WIDTH, MOST_WIDTH = 150, 0.15, 0.4
"""A width is a share of its parameter's scale."""
SKEW_SD = 1.8
_LOW, _MIDDLE, _HIGH = range(3)
# The pairs in which one side has the middle value are those that measure the curvature.
_DESIGN = (
    *[(_LOW, _HIGH), (_HIGH, _LOW)] * 6,
    *[(_MIDDLE, _LOW), (_LOW, _MIDDLE), (_MIDDLE, _HIGH), (_HIGH, _MIDDLE)],
)


@dataclass
class Fit:
    """What the model made of the first `pairs`. Each list has an entry for each parameter."""

    pairs: int = 0
    values: list[float] = field(default_factory=list)
    lows: list[float] = field(default_factory=list)
    highs: list[float] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)
    determined: list[bool] = field(default_factory=list)
    centres: list[float] = field(default_factory=list)
    widths: list[float] = field(default_factory=list)
    """The next games are played at each centre, and this far to either side of it."""


@dataclass
class Learned(TuningState):
    pairs: int = 0
    used: int = 0
    """The pairs in the sums. Pairs with a forfeit and pairs of repeats are left out."""
    repeats: int = 0
    weights: float = 0
    squared_weights: float = 0
    squared_results: float = 0
    sums: list[list[float]] = field(default_factory=list)
    """Nine for each parameter, as `optimum.estimate` takes them."""
    fit: Fit = field(default_factory=Fit)


@dataclass(kw_only=True)
class ModelTuner(Tuner):
    METHOD, TRACE_POINTS = "model", 64

    state: Learned = field(default_factory=Learned)

    def describe(self) -> str:
        return f"{count(self.games, 'game')}, from a model"

    def settings(self, pair: int) -> tuple[list[Setting], list[Setting]]:
        lots = Random(f"{self.seed} {pair}").randbytes(len(self.parameters))
        drawn = list(zip(self._settings, (_DESIGN[lot % 16] for lot in lots), strict=True))
        return [three[a] for three, (a, _) in drawn], [three[b] for three, (_, b) in drawn]

    def learn(self, pair: int, result: PairResult) -> None:  # noqa: ARG002
        state = self.state
        state.pairs += 1
        if any(game.first_forfeited or game.second_forfeited for game in result):
            # The forfeit may have narrowed a range.
            vars(self).pop("_settings", None)
            return
        if all(game.repeat for game in result):
            state.repeats += 1
            return
        elo = ELO_PER_SCORE * (sum(game.half_points for game in result) - 2) / 4
        state.used += 1
        weight = state.used**RECENCY
        state.weights += weight
        state.squared_weights += weight**2
        state.squared_results += elo**2
        state.sums = state.sums or [[0.0] * 9 for _ in self.parameters]
        rows = zip(state.sums, self._units, *result[0].values, strict=True)
        for sums, (origin, scale), first, second in rows:
            a, b = (first - origin) / scale, (second - origin) / scale
            f1, f2, f3 = a - b, a * a - b * b, a * a * a - b * b * b
            w1, w2, w3 = weight * f1, weight * f2, weight * f3
            sums[0] += w1 * f1
            sums[1] += w1 * f2
            sums[2] += w1 * f3
            sums[3] += w2 * f2
            sums[4] += w2 * f3
            sums[5] += w3 * f3
            sums[6] += w1 * elo
            sums[7] += w2 * elo
            sums[8] += w3 * elo

    @property
    def is_fitted(self) -> bool:
        """Whether the fit has seen every pair that was told."""
        return self.state.fit.pairs >= self.state.pairs

    @property
    def is_fit_due(self) -> bool:
        fitted = self.state.fit.pairs
        return self.state.pairs - fitted >= min(max(GROWTH * fitted, FEWEST_PAIRS), MOST_PAIRS)

    def refit(self) -> Fit:
        """Fit the model to the pairs so far. This is slow and changes nothing; see `adopt`."""
        from matches.rating import optimum  # noqa: PLC0415 (numpy is slow to import)

        state, units = self.state, self._units
        if not state.used:
            return Fit(state.pairs)
        variance = (state.squared_results + PRIOR_PAIRS * USUAL_SD**2) / (state.used + PRIOR_PAIRS)
        # Unequal weights hold as much information as this factor times their sum in equal ones.
        factor = state.weights / state.squared_weights / variance

        def in_units(ranges: Sequence[Sequence[float]]) -> list[list[float]]:
            both = zip(ranges, units, strict=True)
            return [[(r[0] - at) / scale, (r[-1] - at) / scale] for r, (at, scale) in both]

        def as_values(found: Sequence[float]) -> list[float]:
            return [at + scale * float(u) for u, (at, scale) in zip(found, units, strict=True)]

        found = optimum.estimate(
            [[factor * one for one in sums] for sums in state.sums],
            in_units(self._tried()),
            in_units(self.bounds()),
            [one.integer / scale for one, (_, scale) in zip(self.parameters, units, strict=True)],
            SKEW_SD,
        )
        values, lows, highs, aims = (
            as_values(one.tolist()) for one in (found.value, found.low, found.high, found.aim)
        )
        fit = Fit(
            state.pairs, values, lows, highs, found.gain.tolist(), found.is_determined.tolist()
        )
        rows = zip(self._windows(), aims, found.curvature.tolist(), units, strict=True)
        for one, ((centre, width), aim, curvature, (_, scale)) in zip(
            self.parameters, rows, strict=True
        ):
            reach = max(width, one.integer)
            fit.centres.append(min(max(aim, centre - reach), centre + reach))
            wanted = scale * min(self._best_width(curvature, variance), MOST_WIDTH)
            fit.widths.append(min(max(wanted, width / 2), width * 2))
        return fit

    def adopt(self, fit: Fit) -> None:
        """Go on from a fit, unless another process has stored a later one meanwhile."""
        if fit.pairs > self.state.fit.pairs:
            self.state.fit = fit
            vars(self).pop("_settings", None)

    def findings(self) -> list[Finding]:
        fit, found = self.state.fit, []
        for n, (one, bounds) in enumerate(zip(self.parameters, self.bounds(), strict=True)):
            numbers = (one.start, *bounds)
            if fit.values:
                numbers = fit.values[n], fit.lows[n], fit.highs[n]
            value, low, high = (one.rounded(min(max(x, bounds[0]), bounds[1])) for x in numbers)
            gain = round(fit.gains[n], 2) + 0.0 if fit.values else 0.0
            is_determined = bool(fit.values) and fit.determined[n]
            found.append(Finding(one, value, bounds, (low, high), gain, is_determined))
        return found

    def point(self) -> Sequence[float]:
        """Return all the values, then the lower ends of their intervals, then the upper ends."""
        rows = [(one.value, *(one.interval or ())) for one in self.findings()]
        return [number for column in zip(*rows, strict=True) for number in column]

    def status(self, findings: Sequence[Finding]) -> str:
        clear = sorted(
            (one for one in findings if one.is_determined), key=lambda one: -(one.gain or 0)
        )
        seen = f"{len(clear):,} of {len(findings):,} determined"
        return f"{seen}  {super().status(clear)}".strip()

    @cached_property
    def _units(self) -> list[tuple[float, float]]:
        """Each parameter's origin and scale, by which the model measures its values."""
        return [(one.rounded(one.start), _hinted_scale(one)) for one in self.parameters]

    @cached_property
    def _settings(self) -> list[list[Setting]]:
        both = zip(self.parameters, self._tried(), strict=True)
        return [[setting(one, value) for value in three] for one, three in both]

    def _best_width(self, curvature: float, variance: float) -> float:
        """Return the width at which the error from noise balances that from the skew."""
        width: float = (variance / (4 * self.games * (curvature * SKEW_SD) ** 2)) ** (1 / 6)
        return width

    def _windows(self) -> list[tuple[float, float]]:
        """Return each parameter's centre and width."""
        if (fit := self.state.fit).centres:
            return list(zip(fit.centres, fit.widths, strict=True))
        width = min(self._best_width(USUAL_CURVATURE, USUAL_SD**2), FIRST_WIDTH)
        return [(origin, width * scale) for origin, scale in self._units]

    def _tried(self) -> list[tuple[float, float, float]]:
        """Return each parameter's low, middle and high value."""
        rows = zip(self.parameters, self._windows(), self.bounds(), strict=True)
        return [_three_values(one, *window, *bounds) for one, window, bounds in rows]


def _hinted_scale(one: Parameter) -> float:
    """Return the parameter's scale. A file's `c_end`, usually a twentieth of it, may bend it."""
    scale = scale_of(one)
    hint: float = (20 * one.c_end / scale) ** 0.5 if one.c_end else 1
    return min(scale * min(max(hint, 0.5), 2), one.high - one.low)


def _three_values(
    one: Parameter, centre: float, width: float, least: float, most: float
) -> tuple[float, float, float]:
    centre = min(max(centre, least), most)
    # Near an end of the range, the width shrinks by up to half to keep the centre in the middle.
    width = min(width, max(min(centre - least, most - centre), width / 2))
    if one.integer:
        centre, width = round(centre), max(round(width), 1)
    low, high = max(centre - width, least), min(centre + width, most)
    return low, one.rounded((low + high) / 2), high
