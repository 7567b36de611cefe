"""The fit: Bradley-Terry ratings estimated from all games at once, with their errors.

White's expected score is `p = 1 / (1 + exp(-gap))`, where the gap is White's strength less Black's,
plus a fitted first-move advantage. A draw is half a point. The vector `theta` holds the strengths
and then the advantage, all in natural log-odds. In this module, a pair is an ordered (White, Black)
with all the games that they have played, and a group is a set of engines connected by games.

No prior pulls on a rating, because such pulls add up along a chain of versions. Perfect scores stay
finite through Firth's bias reduction (Biometrika 80, 1993): each pair gets as many virtual draws as
its leverage, which is the share of its fitted gap that its own games determine. That comes to about
one virtual draw for each engine.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import NormalDist

from matches.arrays import Indexes, NDArray, Vector, np

from .algebra import SMALL_MATRIX, Operator, banded_places, conjugate_gradients, invert
from .sprt import Z95

POINTS = 400 / math.log(10)
"""The Elo points in one unit of natural log-odds."""
ADVANTAGE_PRIOR_SD = 100
"""The standard deviation, in Elo, of the prior of the first-move advantage. Its mean is 0."""
ADVANTAGE_PRECISION = (POINTS / ADVANTAGE_PRIOR_SD) ** 2
# Residuals look too small by one game for each fitted parameter, and say little in a tiny sample.
# So the variance factor is pulled toward 1 by imaginary decisive games: one for each parameter, and
# this many more.
STEADYING_GAMES = 4
# The fit ends when new leverages move no gap by more than this share of its standard error.
SETTLED = 0.002
# The rough fit is discarded if the first exact round moves a gap by more than this share.
NEARLY_SETTLED = 0.03
MAX_ROUNDS = 200
# Newton's method squares its error at each step, so a step this short is the last one needed.
SMALLEST_STEP = 1e-3
# One Newton step changes no gap by more than this, in natural log-odds.
LONGEST_STEP = 5
# With fewer pairs than this for each engine, as in an archive, the Hessian is so sparse that
# reordering the engines makes the fit quicker.
FEW_PAIRS = 20
# The rough fit only saves time, so its Newton steps, and the iterations of each, are limited.
ROUGH_STEPS = 30
ROUGH_ITERATIONS = 50
# A pair with less weight in the Hessian than this hardly holds its two ratings together.
FIRM_WEIGHT = 1e-3

Anchors = Mapping[str, float]
"""The ratings at which some engines are held, by ID. All anchors are in one group, even if no games
connect them."""


@dataclass(frozen=True)
class Results:
    """The games to fit, as parallel columns with one entry for each (White, Black) that has played.

    A pair may appear more than once, and its counts are then added up.
    """

    whites: Sequence[str] = ()
    blacks: Sequence[str] = ()
    white_wins: Sequence[int] = ()
    draws: Sequence[int] = ()
    black_wins: Sequence[int] = ()


@dataclass(frozen=True)
class Fitted:
    """One engine's fitted rating, with the results that it was fitted to."""

    rating: float
    error95: float
    """Half the width of the rating's 95% interval, relative to the anchors or else the group's
    mean."""
    group: int
    """The number of the engine's group. Ratings can be compared only within a group. Group 1 is the
    one with the anchors, or else the largest."""
    wins: int
    draws: int
    losses: int
    average_opponent: float = 0.0
    """The mean fitted rating of the engine's opponents, weighted by games."""

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        """The engine's share of the points, from 0 to 1."""
        return (self.wins + self.draws / 2) / self.games

    @property
    def draw_rate(self) -> float:
        return self.draws / self.games


@dataclass(frozen=True)
class Fit:
    """The fitted ratings of all engines, with the figures that apply to their games as a whole."""

    ratings: Mapping[str, Fitted]
    """The rating of each engine that has games, by ID."""
    advantage: float = 0.0
    """White's first-move advantage, in Elo."""
    advantage_error95: float = 0.0
    draw_rate: float = 0.0
    draw_rate_between_equals: float = 0.0
    """The estimated draw rate between two equally strong players."""
    updating: bool = False
    """Whether this fit lacks the latest games, and a new fit is being computed."""
    gap_errors: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    """A matrix with the standard error of the difference of any two ratings. Its rows and columns
    are in the order of the sorted IDs."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {id: place for place, id in enumerate(sorted(self.ratings))}

    def los(self, one: str, other: str) -> float | None:
        """Return the probability that the engine `one` is stronger than the engine `other`.

        That is the likelihood of superiority. Return None if the two engines are in different
        groups, or if the fit has no `gap_errors`. Raise KeyError if either engine has no rating in
        the fit.
        """
        upper, lower = self.ratings[one], self.ratings[other]
        if upper.group != lower.group or self.gap_errors is None:
            return None
        lead = upper.rating - lower.rating
        error = float(self.gap_errors[self._places[one], self._places[other]])
        # The error between two anchors is 0, which must not be divided by.
        return NormalDist().cdf(lead / max(error, 1e-6))


@dataclass(frozen=True)
class Solution:
    """A `Fit` with the covariance of its ratings, which is too large to keep in every `Fit`."""

    fit: Fit
    ids: list[str]
    """The engine IDs, in the order of the rows of `covariance`."""
    covariance: Vector
    """The ratings' covariance in natural log-odds. Each group's level is pinned at an arbitrary
    member, so only the variances of differences within a group have a meaning."""
    variance_factor: float
    """The factor that turns `covariance` into the real covariance. Draws bring it below 1."""


def fit(results: Results, starts: Mapping[str, float], anchors: Anchors | None = None) -> Fit:
    """Fit ratings to `results`, with the errors of the differences between them.

    `starts` must have a start rating for every engine. Those only set each group's level: a group
    without anchors gets the mean of its start ratings.
    """
    solution = solve(results, starts, anchors)
    covariance, scale = solution.covariance, POINTS * math.sqrt(solution.variance_factor)
    variances, errors = covariance.diagonal(), np.empty(covariance.shape, np.float32)
    # Working row by row avoids a second large matrix of doubles.
    for i, row in enumerate(covariance):
        errors[i] = scale * np.sqrt(np.maximum(variances[i] + variances - 2 * row, 0))
    return replace(solution.fit, gap_errors=errors)


def solve(
    results: Results, starts: Mapping[str, float], anchors: Anchors | None = None
) -> Solution:
    """Fit ratings as `fit` does, but return their covariance instead of filling in `gap_errors`.

    Use it to plan further games, or where `Fit.los` is not needed: here that returns None.
    """
    if not results.whites:
        return Solution(Fit({}), [], np.zeros((0, 0)), 1.0)
    games = _Games(results, anchors or {})
    theta, node_covariance = _solve(games)
    factor, scores = games.variance_factor(theta), games.scores()
    error_scale = POINTS * math.sqrt(factor)
    strength = (theta[games.node] + games.offset) * POINTS
    covariance = node_covariance[:-1, :-1]
    if not np.array_equal(games.node, np.arange(len(games.ids))):
        covariance = node_covariance[np.ix_(games.node, games.node)]
    anchored = games.anchored[0] if games.anchored else None
    start = np.array([(anchors or {}).get(id, starts[id]) for id in games.ids])
    groups = sorted(games.groups, key=lambda members: (anchored not in members, -len(members)))
    ratings, opponents = {}, games.mean_of_opponents(strength)
    for number, members in enumerate(groups, 1):
        # The reference is a weighted sum of ratings: an anchor alone, or the group's mean.
        weights = (members == anchored if anchored in members else np.ones(len(members))) * 1.0
        weights /= weights.sum()
        levels = strength[members] + weights @ (start[members] - strength[members])
        errors = Z95 * error_scale * np.sqrt(_variances(covariance, members, weights))
        for i, rating, error in zip(members, levels, errors, strict=True):
            wins, draws, losses = scores[i]
            opponent = float(opponents[i] + rating - strength[i])
            ratings[games.ids[i]] = Fitted(
                float(rating), float(error), number, wins, draws, losses, opponent
            )
    found = Fit(
        ratings,
        advantage=float(theta[-1] * POINTS),
        advantage_error95=Z95 * error_scale * math.sqrt(node_covariance[-1, -1]),
        draw_rate=float(games.draws.sum() / games.count.sum()),
        draw_rate_between_equals=games.draw_rate_between_equals(theta),
    )
    return Solution(found, games.ids, covariance, factor)


def _variances(covariance: Vector, members: Indexes, weights: Vector) -> Vector:
    """Return the variance of each member's rating, relative to a reference rating.

    `members` are indexes into `covariance`. The reference is the sum of their ratings, each
    multiplied by its entry in `weights`.
    """
    of_all = np.zeros(len(covariance))
    of_all[members] = weights
    shared = (of_all @ covariance)[members]
    variances: Vector = covariance.diagonal()[members] - 2 * shared + weights @ shared
    return np.maximum(variances, 0)


class _Games:
    """The results as arrays with one entry for each pair, and the model's formulas on them.

    A node is the index of an engine's strength in `theta`. A pair's row x in the design matrix is
    +1 at White's node and at the advantage, and -1 at Black's node. x' is x transposed.

    `as_white` and `as_black` give each pair's engines as indexes into `ids`. `white` and `black`
    give their nodes.
    """

    def __init__(self, results: Results, anchors: Anchors) -> None:
        whites, blacks = results.whites, results.blacks
        self.ids: list[str] = sorted({*whites, *blacks})
        index = {id: i for i, id in enumerate(self.ids)}
        white, black = (
            np.fromiter(map(index.__getitem__, ids), np.intp) for ids in (whites, blacks)
        )
        # The pairs are merged and sorted, so the order of the database's rows changes no digit.
        pairs, pair_of_row = np.unique(white * len(index) + black, return_inverse=True)
        self.as_white, self.as_black = np.divmod(pairs, len(index))
        # Each engine has its own node, except that all anchors share one. An anchor differs from
        # that node by a fixed `offset`.
        self.anchored = [index[id] for id in anchors if id in index]
        node, self.offset = np.arange(len(self.ids)), np.zeros(len(self.ids))
        for i in self.anchored:
            node[i] = self.anchored[0]
            self.offset[i] = (anchors[self.ids[i]] - anchors[self.ids[node[i]]]) / POINTS
        self.node: Indexes = np.unique(node, return_inverse=True)[1]
        self.size = int(self.node.max()) + 2
        if self.size > SMALL_MATRIX and len(pairs) < FEW_PAIRS * self.size:
            met = self.node[self.as_white], self.node[self.as_black]
            self.node = banded_places(self.size - 1, *met)[self.node]
        self.white, self.black = self.node[self.as_white], self.node[self.as_black]
        self.stated_gap = self.offset[self.as_white] - self.offset[self.as_black]
        self.wins, self.draws, self.losses = (
            np.bincount(pair_of_row, np.fromiter(column, np.float64))
            for column in (results.white_wins, results.draws, results.black_wins)
        )
        self.count = self.wins + self.draws + self.losses
        self.points = self.wins + self.draws / 2
        self.groups = self.connected(self.white, self.black)

        # Games say nothing about a group's level, so a prior that holds one member at zero distorts
        # nothing. It makes the Hessian invertible.
        self.precision = np.zeros(self.size)
        self.precision[[self.node[members[0]] for members in self.groups]] = 1
        self.precision[-1] = ADVANTAGE_PRECISION

    def margin(self, theta: Vector) -> Vector:
        """Return `x' theta` for each pair: White's lead, without the anchors' offsets."""
        margin: Vector = theta[self.white] - theta[self.black] + theta[-1]
        return margin

    def gap(self, theta: Vector) -> Vector:
        """Return White's lead in log-odds for each pair, including the anchors' offsets."""
        gap: Vector = self.margin(theta) + self.stated_gap
        return gap

    def spread(self, values: Vector) -> Vector:
        """Return the sum of each pair's row x times its entry in `values`, shaped like `theta`."""
        sums = np.bincount(self.white, values, self.size)
        sums -= np.bincount(self.black, values, self.size)
        sums[-1] = values.sum()
        return sums.astype(np.float64)

    def expected(self, theta: Vector) -> Vector:
        """Return White's expected score p for each pair."""
        return 0.5 + 0.5 * np.tanh(self.gap(theta) / 2)

    def slope(self, theta: Vector) -> Vector:
        """Return `p (1 - p)` for each pair, where p is White's expected score.

        This form stays accurate when p is nearly 1.
        """
        odds = np.exp(-np.abs(self.gap(theta)))
        slope: Vector = odds / (1 + odds) ** 2
        return slope

    def node_sums(self, values: Vector) -> Vector:
        """Return, for each node, the sum of `values` over the pairs in which it plays."""
        sums = np.bincount(self.white, values, self.size)
        sums += np.bincount(self.black, values, self.size)
        return sums.astype(np.float64)

    def hessian_diagonal(self, weight: Vector) -> Vector:
        """Return the Hessian's diagonal. A pair's `weight` is its games times `p (1 - p)`."""
        # Games between two anchors say nothing about the node that they share.
        sums = self.node_sums(weight * (self.white != self.black))
        sums[-1] = weight.sum()
        return sums + self.precision

    def put_covariance(self, theta: Vector, matrix: Vector) -> None:
        """Overwrite `matrix` with the inverse Hessian at `theta`, without virtual draws.

        The matrix is large, so the caller reuses it from round to round.
        """
        weight = self.count * self.slope(theta)
        hessian = matrix
        hessian.fill(0)
        np.subtract.at(hessian, (self.white, self.black), weight)
        np.subtract.at(hessian, (self.black, self.white), weight)
        hessian[-1] = hessian[:, -1] = self.spread(weight)
        np.fill_diagonal(hessian, self.hessian_diagonal(weight))
        invert(hessian)

    def margin_variance(self, c: Vector) -> Vector:
        """Return `x' c x` for each pair: the variance of its gap, given the covariance `c`."""
        w, b = self.white, self.black
        variance: Vector = c[w, w] + c[b, b] - 2 * c[w, b] + c[-1, -1] + 2 * (c[-1, w] - c[-1, b])
        return variance

    def variance_factor(self, theta: Vector) -> float:
        """Return the observed variance of a game's score over the model's, `p (1 - p)`.

        Draws bring the ratio below 1.
        """
        p = self.expected(theta)
        observed = self.wins * (1 - p) ** 2 + self.draws * (0.5 - p) ** 2 + self.losses * p**2
        steadying = (len(theta) + STEADYING_GAMES) / 4
        return float((observed.sum() + steadying) / ((self.count * p * (1 - p)).sum() + steadying))

    def draw_rate_between_equals(self, theta: Vector) -> float:
        """Return the draw rate between equal players that explains the number of draws.

        The chance of a draw is taken to be proportional to the geometric mean of the chances to win
        and to lose (Davidson, JASA 65, 1970).
        """
        evenness, drawn, low, high = 4 * self.slope(theta), self.draws.sum(), 0.0, 1.0
        for _ in range(20):
            rate = (low + high) / 2
            chances = evenness / (1 + np.sqrt(1 + evenness * ((1 / rate - 1) ** 2 - 1)))
            low, high = (rate, high) if self.count @ chances < drawn else (low, rate)
        return round(rate, 4)

    def scores(self) -> list[list[int]]:
        """Return each engine's `[wins, draws, losses]`, in the order of `ids`."""
        columns = [
            np.bincount(self.as_white, as_white, len(self.ids))
            + np.bincount(self.as_black, as_black, len(self.ids))
            for as_white, as_black in (
                (self.wins, self.losses),
                (self.draws, self.draws),
                (self.losses, self.wins),
            )
        ]
        return list(np.array(columns, np.int64).T.tolist())

    def mean_of_opponents(self, values: Vector) -> Vector:
        """Return, for each engine, the mean of its opponents' `values`, weighted by games."""
        own = np.concatenate([self.as_white, self.as_black])
        others = np.concatenate([self.as_black, self.as_white])
        counts = np.tile(self.count, 2)
        means: Vector = np.bincount(own, counts * values[others]) / np.bincount(own, counts)
        return means

    def connected(self, white: Indexes, black: Indexes) -> list[Indexes]:
        """Return the groups that are formed by linking each node in `white` to its node in `black`.

        Each group is an array of indexes into `ids`.
        """
        label = np.arange(self.size - 1)
        while not np.array_equal(label[white], label[black]):
            lowest = np.minimum(label[white], label[black])
            np.minimum.at(label, white, lowest)
            np.minimum.at(label, black, lowest)
            label = label[label]
        of_engines = label[self.node]
        return [np.flatnonzero(of_engines == root) for root in dict.fromkeys(of_engines.tolist())]


def _solve(games: _Games) -> tuple[Vector, Vector]:
    """Return the fitted `theta` and its covariance.

    The leverages and the ratings depend on each other, so they are updated in turn until the
    ratings settle. After `MAX_ROUNDS`, the result is returned even if they have not.
    """
    theta = _rough_fit(games) if games.size > SMALL_MATRIX else np.zeros(games.size)
    is_rough = bool(theta.any())
    covariance = np.empty((games.size, games.size))
    for _ in range(MAX_ROUNDS):
        games.put_covariance(theta, covariance)
        variance = games.margin_variance(covariance)
        leverage = games.count * games.slope(theta) * variance
        before, is_last = theta, False
        while not is_last:
            theta, is_last = _newton_step(games, theta, leverage, covariance.dot, games.size)
        squared_moves = games.margin(theta - before) ** 2
        if (squared_moves <= SETTLED**2 * variance).all():
            break
        if is_rough and (squared_moves > NEARLY_SETTLED**2 * variance).any():
            # Perfect scores between clusters of engines can allow several solutions. A poor start
            # could lead to a different one, so the fit starts again from zero.
            theta = np.zeros(games.size)
        is_rough = False
    return theta, covariance


def _rough_fit(games: _Games) -> Vector:
    """Return an approximate `theta` for `_solve` to start from, without inverting the Hessian.

    The leverages come from the first terms of the inverse's Neumann series about the diagonal. If
    most engines have many opponents, the result is so close that one exact round confirms it. If
    the steps do not settle, as in a long chain of versions, the result is unreliable and zeros are
    returned.
    """
    white, black, size = games.white, games.black, games.size
    meeting = np.minimum(white, black) * size + np.maximum(white, black)
    meeting = np.unique(meeting, return_inverse=True)[1]
    theta = np.zeros(size)
    for _ in range(ROUGH_STEPS):
        weight = games.count * games.slope(theta) * (white != black)
        # `alone` is each node's variance if its opponents' ratings were certain. `variance` adds
        # their uncertainty.
        alone = 1 / games.hessian_diagonal(weight)
        covariance = np.bincount(meeting, weight)[meeting] * alone[white] * alone[black]
        variance = alone * (1 + games.node_sums(weight * covariance))
        leverage = weight * (variance[white] + variance[black] - 2 * covariance)
        near_inverse = partial(np.multiply, alone)
        theta, is_last = _newton_step(games, theta, leverage, near_inverse, ROUGH_ITERATIONS)
        if is_last:
            # If only a perfect score joins two clusters, the series misses its leverage and the gap
            # grows without limit. The firm pairs then form too many groups.
            firm = weight > FIRM_WEIGHT
            if len(games.connected(white[firm], black[firm])) == len(games.groups):
                return theta
            break
    return np.zeros(size)


def _newton_step(
    games: _Games, theta: Vector, virtual_draws: Vector, near_inverse: Operator, iterations: int
) -> tuple[Vector, bool]:
    """Take one Newton step from `theta` toward the maximum likelihood.

    The likelihood is that of the real games and of each pair's `virtual_draws`. The step is found
    by `conjugate_gradients`, which gets `near_inverse` and `iterations`. It is halved until it
    improves the likelihood or is negligible.

    Return the new `theta`, and whether the step was so short that no further one is needed.
    """
    count, points = games.count + virtual_draws, games.points + virtual_draws / 2
    weight = count * games.slope(theta)

    def objective(theta: Vector) -> float:
        margin = games.gap(theta)
        likelihood = (points * margin - count * np.logaddexp(0, margin)).sum()
        return float(likelihood - games.precision @ theta**2 / 2)

    def hessian_times(vector: Vector) -> Vector:
        return games.spread(weight * games.margin(vector)) + games.precision * vector

    gradient = games.spread(points - count * games.expected(theta)) - games.precision * theta
    step = conjugate_gradients(hessian_times, gradient, near_inverse, iterations)
    step /= max(1, np.abs(games.margin(step)).max() / LONGEST_STEP)
    current = objective(theta)
    while np.abs(step).max() > SMALLEST_STEP and objective(theta + step) <= current:
        step /= 2
    return theta + step, bool(np.abs(step).max() <= SMALLEST_STEP)
