"""The default tuning method, which fits a model to all pairs so far and needs no step sizes.

Each parameter is played at a low, a middle and a high value. The results are accumulated in a few
sums for each parameter. At intervals the model in `matches.rating.optimum` is fitted to those sums,
and the three values are moved toward the best value that the model estimates.

A parameter's centre is the middle value, and its width is the distance from there to the other two.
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
"""Converts a lead in score (the share of the points, less 0.5) to Elo. It is the slope of the Elo
curve between equal players."""
USUAL_SD, PRIOR_PAIRS = 205, 10
"""The assumed standard deviation of a pair's result, in Elo. In the estimate of the real one, this
assumption weighs as much as `PRIOR_PAIRS` played pairs."""
RECENCY = 0.25
"""Pair n has the weight `n ** RECENCY`, so that early games, at outdated values, count less."""
FEWEST_PAIRS, MOST_PAIRS, GROWTH = 10, 500, 0.2
"""The model is refitted when the number of pairs has grown by the share `GROWTH`, but after at
least `FEWEST_PAIRS` and at most `MOST_PAIRS` new pairs."""
USUAL_CURVATURE, FIRST_WIDTH, MOST_WIDTH = 150, 0.15, 0.4
"""The curvature that is assumed before the first fit, the maximum width before that fit, and the
maximum width after it. Both widths are shares of the parameter's scale."""
SKEW_SD = 1.8
"""The standard deviation of the prior of the model's skew, which is k in `optimum`."""
_LOW, _MIDDLE, _HIGH = range(3)
# Each pair draws one of these 16 entries for each parameter: the first side's value and the
# second's. Entries with the middle value are those that measure the curvature.
_DESIGN = (
    *[(_LOW, _HIGH), (_HIGH, _LOW)] * 6,
    *[(_MIDDLE, _LOW), (_LOW, _MIDDLE), (_MIDDLE, _HIGH), (_HIGH, _MIDDLE)],
)


@dataclass
class Fit:
    """The result of fitting the model. Each list has one entry for each parameter.

    The lists are empty until a pair has been fitted that has no forfeit and is not two repeats.
    """

    pairs: int = 0
    """The number of pairs that had been counted when the fit was made."""
    values: list[float] = field(default_factory=list)
    """The recommended values."""
    lows: list[float] = field(default_factory=list)
    highs: list[float] = field(default_factory=list)
    """`lows` and `highs` are the ends of the 95% interval of each best value."""
    gains: list[float] = field(default_factory=list)
    """The Elo that each recommended value is expected to gain over the start value."""
    determined: list[bool] = field(default_factory=list)
    """Whether the games show that the parameter has an effect, or which way it should move."""
    centres: list[float] = field(default_factory=list)
    widths: list[float] = field(default_factory=list)
    """The next games are played at each value in `centres`, and this far to either side of it."""


@dataclass
class ModelState(TuningState):
    """The state of a `ModelTuner`: running sums over the pairs, and the latest fit."""

    pairs: int = 0
    """The number of pairs that have been counted."""
    used: int = 0
    """The number of pairs in the sums. Pairs with a forfeit and pairs of two repeats are left
    out."""
    repeats: int = 0
    """The number of pairs that were left out because both games were repeats."""
    weights: float = 0
    squared_weights: float = 0
    squared_results: float = 0
    """`weights`, `squared_weights` and `squared_results` are sums over the used pairs: of their
    weights, of the squares of those, and of the squares of their results in Elo."""
    sums: list[list[float]] = field(default_factory=list)
    """For each parameter, the nine weighted sums that `optimum.estimate` describes."""
    fit: Fit = field(default_factory=Fit)


@dataclass(kw_only=True)
class ModelTuner(Tuner):
    """A tuner that estimates each parameter's best value by fitting a model to all results.

    `tell` never refits the model. The caller must call `refit` and `adopt` whenever `is_fit_due`.
    """

    METHOD, TRACE_POINTS = "model", 64

    state: ModelState = field(default_factory=ModelState)

    def describe(self) -> str:
        return f"{count(self.games, 'game')}, from a model"

    def settings(self, pair: int) -> tuple[list[Setting], list[Setting]]:
        random_bytes = Random(f"{self.seed} {pair}").randbytes(len(self.parameters))
        drawn = list(
            zip(self._settings, (_DESIGN[byte % 16] for byte in random_bytes), strict=True)
        )
        return [three[a] for three, (a, _) in drawn], [three[b] for three, (_, b) in drawn]

    def learn(self, pair: int, result: PairResult) -> None:  # noqa: ARG002
        state = self.state
        state.pairs += 1
        if any(game.first_forfeited or game.second_forfeited for game in result):
            # The forfeit may have narrowed a range, so the cached settings are dropped.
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
            # a and b are the two sides' values in the model's units. f1 to f3 are the model's
            # features, and w1 to w3 are the same with the pair's weight.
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
        """Whether the stored fit includes every pair that has been counted."""
        return self.state.fit.pairs >= self.state.pairs

    @property
    def is_fit_due(self) -> bool:
        """Whether enough pairs have been counted since the last fit to make a new one."""
        fitted = self.state.fit.pairs
        return self.state.pairs - fitted >= min(max(GROWTH * fitted, FEWEST_PAIRS), MOST_PAIRS)

    def refit(self) -> Fit:
        """Fit the model to the pairs so far, and return the fit without storing it.

        This is slow, so call it outside any lock. Pass the result to `adopt`.
        """
        from matches.rating import optimum  # noqa: PLC0415 (numpy is slow to import)

        state, units = self.state, self._units
        if not state.used:
            return Fit(state.pairs)
        variance = (state.squared_results + PRIOR_PAIRS * USUAL_SD**2) / (state.used + PRIOR_PAIRS)
        # The model expects sums in which each pair is weighted by 1 / variance. This factor scales
        # the unequal weights to the amount of information that they hold.
        factor = state.weights / state.squared_weights / variance

        def in_units(ranges: Sequence[Sequence[float]]) -> list[list[float]]:
            both = zip(ranges, units, strict=True)
            return [[(r[0] - at) / scale, (r[-1] - at) / scale] for r, (at, scale) in both]

        def as_values(found: Sequence[float]) -> list[float]:
            return [at + scale * float(u) for u, (at, scale) in zip(found, units, strict=True)]

        found = optimum.estimate(
            [[factor * total for total in sums] for sums in state.sums],
            in_units(self._tried()),
            in_units(self.bounds()),
            [
                parameter.integer / scale
                for parameter, (_, scale) in zip(self.parameters, units, strict=True)
            ],
            SKEW_SD,
        )
        values, lows, highs, aims = (
            as_values(array.tolist()) for array in (found.value, found.low, found.high, found.aim)
        )
        fit = Fit(
            state.pairs, values, lows, highs, found.gain.tolist(), found.is_determined.tolist()
        )
        rows = zip(self._windows(), aims, found.curvature.tolist(), units, strict=True)
        for parameter, ((centre, width), aim, curvature, (_, scale)) in zip(
            self.parameters, rows, strict=True
        ):
            reach = max(width, parameter.integer)
            fit.centres.append(min(max(aim, centre - reach), centre + reach))
            wanted = scale * min(self._best_width(curvature, variance), MOST_WIDTH)
            fit.widths.append(min(max(wanted, width / 2), width * 2))
        return fit

    def adopt(self, fit: Fit) -> None:
        """Store `fit` and choose further pairs from it, if it is newer than the stored fit.

        Another process may have stored a later fit while this one was being made.
        """
        if fit.pairs > self.state.fit.pairs:
            self.state.fit = fit
            vars(self).pop("_settings", None)

    def findings(self) -> list[Finding]:
        fit, found = self.state.fit, []
        for n, (parameter, bounds) in enumerate(zip(self.parameters, self.bounds(), strict=True)):
            numbers = (parameter.start, *bounds)
            if fit.values:
                numbers = fit.values[n], fit.lows[n], fit.highs[n]
            value, low, high = (
                parameter.rounded(min(max(x, bounds[0]), bounds[1])) for x in numbers
            )
            gain = round(fit.gains[n], 2) + 0.0 if fit.values else 0.0
            is_determined = bool(fit.values) and fit.determined[n]
            found.append(Finding(parameter, value, bounds, (low, high), gain, is_determined))
        return found

    def point(self) -> Sequence[float]:
        """Return the chart's numbers: all values, all intervals' lower ends, all upper ends."""
        rows = [(finding.value, *(finding.interval or ())) for finding in self.findings()]
        return [number for column in zip(*rows, strict=True) for number in column]

    def status(self, findings: Sequence[Finding]) -> str:
        """Return a status line: how many parameters are determined, and those that gain most."""
        determined = sorted(
            (finding for finding in findings if finding.is_determined),
            key=lambda finding: -(finding.gain or 0),
        )
        tally = f"{len(determined):,} of {len(findings):,} determined"
        return f"{tally}  {super().status(determined)}".strip()

    @cached_property
    def _units(self) -> list[tuple[float, float]]:
        """Each parameter's origin and scale.

        The model sees a value as `(value - origin) / scale`.
        """
        return [
            (parameter.rounded(parameter.start), _hinted_scale(parameter))
            for parameter in self.parameters
        ]

    @cached_property
    def _settings(self) -> list[list[Setting]]:
        """For each parameter, the settings of its low, middle and high value."""
        both = zip(self.parameters, self._tried(), strict=True)
        return [[setting(parameter, value) for value in three] for parameter, three in both]

    def _best_width(self, curvature: float, variance: float) -> float:
        """Return the width that estimates a best value most exactly, as a share of the scale.

        A small width leaves more error from noise, and a large one more from the skew. `curvature`
        is the parameter's h in the model, and `variance` is that of a pair's result in Elo.
        """
        width: float = (variance / (4 * self.games * (curvature * SKEW_SD) ** 2)) ** (1 / 6)
        return width

    def _windows(self) -> list[tuple[float, float]]:
        """Return each parameter's centre and width, from the latest fit or else from its start."""
        if (fit := self.state.fit).centres:
            return list(zip(fit.centres, fit.widths, strict=True))
        width = min(self._best_width(USUAL_CURVATURE, USUAL_SD**2), FIRST_WIDTH)
        return [(origin, width * scale) for origin, scale in self._units]

    def _tried(self) -> list[tuple[float, float, float]]:
        """Return the low, middle and high value at which each parameter is currently played."""
        rows = zip(self.parameters, self._windows(), self.bounds(), strict=True)
        return [_three_values(parameter, *window, *bounds) for parameter, window, bounds in rows]


def _hinted_scale(parameter: Parameter) -> float:
    """Return the parameter's scale, adjusted by its `c_end` if the parameters file gives one.

    A `c_end` is usually a twentieth of the scale. One that differs changes the scale by a factor of
    up to 2, but never to more than the width of the range.
    """
    scale = scale_of(parameter)
    hint: float = (20 * parameter.c_end / scale) ** 0.5 if parameter.c_end else 1
    return min(scale * min(max(hint, 0.5), 2), parameter.high - parameter.low)


def _three_values(
    parameter: Parameter, centre: float, width: float, least: float, most: float
) -> tuple[float, float, float]:
    """Return the low, middle and high value to play: `centre`, and `width` to either side of it.

    All three are kept between `least` and `most`. For an integer parameter they are rounded.
    """
    centre = min(max(centre, least), most)
    # Near an end of the range, the width shrinks by up to half to keep the centre in the middle.
    width = min(width, max(min(centre - least, most - centre), width / 2))
    if parameter.integer:
        centre, width = round(centre), max(round(width), 1)
    low, high = max(centre - width, least), min(centre + width, most)
    return low, parameter.rounded((low + high) / 2), high
