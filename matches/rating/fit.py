"""Bradley-Terry ratings fitted to all games at once, with errors.

A draw is half a point, and White has a fitted first-move advantage. Parameters are held in natural
log-odds, the advantage last.

No prior pulls on a rating, because such pulls add up along a chain of versions. Perfect scores stay
finite through Firth's bias reduction (Biometrika 80, 1993): each pair gets as many virtual draws
as its leverage, which comes to about one for each engine in all.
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
ADVANTAGE_PRIOR_SD = 100
ADVANTAGE_PRECISION = (POINTS / ADVANTAGE_PRIOR_SD) ** 2
# Residuals look too small by one game for each fitted parameter, and say little in a tiny sample.
# That many games plus these, all decisive, pull the variance factor toward 1.
STEADYING_GAMES = 4
# The fit ends when new leverages move no gap by more than this share of its standard error.
SETTLED = 0.002
# A rough fit is given up if the first exact round moves a gap by more than this share.
NEARLY_SETTLED = 0.03
MAX_ROUNDS = 200
# Newton's method squares its error, so a step this short is the last one needed.
SMALLEST_STEP = 1e-3
LONGEST_STEP = 5
# With fewer pairs than this for each engine, as in an archive, reordering makes the fit quicker.
FEW_PAIRS = 20
# The rough fit only saves time, so its Newton steps, and the iterations of each, are limited.
ROUGH_STEPS = 30
ROUGH_ITERATIONS = 50
# A pair with less weight in the Hessian than this hardly holds its two ratings together.
FIRM_WEIGHT = 1e-3

Anchors = Mapping[str, float]
"""Engines that are held at these ratings. That joins their groups."""


@dataclass(frozen=True)
class Results:
    """Columns with an entry for each ordered pair that has played. A pair may come twice."""

    whites: Sequence[str] = ()
    blacks: Sequence[str] = ()
    white_wins: Sequence[int] = ()
    draws: Sequence[int] = ()
    black_wins: Sequence[int] = ()


@dataclass(frozen=True)
class Fitted:
    rating: float
    error95: float
    group: int
    """Ratings compare only within a group. Group 1 is the anchors', else the largest."""
    wins: int
    draws: int
    losses: int
    average_opponent: float = 0.0
    """The mean of its opponents' fitted ratings, over its games."""

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games

    @property
    def draw_rate(self) -> float:
        return self.draws / self.games


@dataclass(frozen=True)
class Fit:
    ratings: Mapping[str, Fitted]
    """Only engines that have games."""
    advantage: float = 0.0
    advantage_error95: float = 0.0
    draw_rate: float = 0.0
    draw_rate_between_equals: float = 0.0
    updating: bool = False
    """It lacks the latest games, and a new one is being made."""
    gap_errors: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    """The standard error of the difference of any two ratings, in the order of their IDs."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {id: place for place, id in enumerate(sorted(self.ratings))}

    def los(self, one: str, other: str) -> float | None:
        """Return the likelihood that `one` is stronger, or None if their groups differ."""
        upper, lower = self.ratings[one], self.ratings[other]
        if upper.group != lower.group or self.gap_errors is None:
            return None
        lead = upper.rating - lower.rating
        error = float(self.gap_errors[self._places[one], self._places[other]])
        # Between two anchors, there is no doubt.
        return NormalDist().cdf(lead / max(error, 1e-6))


@dataclass(frozen=True)
class Solution:
    """A fit with the covariance of its ratings, which is large, and so is not kept in a `Fit`."""

    fit: Fit
    ids: list[str]
    covariance: Vector
    """In natural log-odds, with each group's level held somewhere."""
    variance_factor: float
    """A rating's real variance over the covariance's."""


def fit(results: Results, starts: Mapping[str, float], anchors: Anchors | None = None) -> Fit:
    """`starts` has every engine's start rating. They only set the level of each group."""
    solution = solve(results, starts, anchors)
    covariance, scale = solution.covariance, POINTS * math.sqrt(solution.variance_factor)
    variances, errors = covariance.diagonal(), np.empty(covariance.shape, np.float32)
    # Row by row, no second matrix of doubles is needed.
    for i, row in enumerate(covariance):
        errors[i] = scale * np.sqrt(np.maximum(variances[i] + variances - 2 * row, 0))
    return replace(solution.fit, gap_errors=errors)


def solve(
    results: Results, starts: Mapping[str, float], anchors: Anchors | None = None
) -> Solution:
    if not results.whites:
        return Solution(Fit({}), [], np.zeros((0, 0)), 1.0)
    games = _Games(results, anchors or {})
    theta, of_nodes = _solve(games)
    factor, scores = games.variance_factor(theta), games.scores()
    error_scale = POINTS * math.sqrt(factor)
    strength = (theta[games.node] + games.offset) * POINTS
    covariance = of_nodes[:-1, :-1]
    if not np.array_equal(games.node, np.arange(len(games.ids))):
        covariance = of_nodes[np.ix_(games.node, games.node)]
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
        advantage_error95=Z95 * error_scale * math.sqrt(of_nodes[-1, -1]),
        draw_rate=float(games.draws.sum() / games.count.sum()),
        draw_rate_between_equals=games.draw_rate_between_equals(theta),
    )
    return Solution(found, games.ids, covariance, factor)


def _variances(covariance: Vector, members: Indexes, weights: Vector) -> Vector:
    """Of each member's distance from a weighted sum of the members."""
    of_all = np.zeros(len(covariance))
    of_all[members] = weights
    shared = (of_all @ covariance)[members]
    variances: Vector = covariance.diagonal()[members] - 2 * shared + weights @ shared
    return np.maximum(variances, 0)


class _Games:
    """The results as arrays. A pair's row x is +1 for White and the advantage, -1 for Black."""

    def __init__(self, results: Results, anchors: Anchors) -> None:
        whites, blacks = results.whites, results.blacks
        self.ids: list[str] = sorted({*whites, *blacks})
        index = {id: i for i, id in enumerate(self.ids)}
        white, black = (
            np.fromiter(map(index.__getitem__, ids), np.intp) for ids in (whites, blacks)
        )
        # With each pair once and in order, the order of the database's rows changes no digit.
        pairs, pair_of_row = np.unique(white * len(index) + black, return_inverse=True)
        self.as_white, self.as_black = np.divmod(pairs, len(index))
        # Each engine is a parameter, or node. Anchors share one, and stand off it by set amounts.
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

        # Games say nothing about a group's level, so holding one member at zero bends nothing.
        self.precision = np.zeros(self.size)
        self.precision[[self.node[members[0]] for members in self.groups]] = 1
        self.precision[-1] = ADVANTAGE_PRECISION

    def margin(self, theta: Vector) -> Vector:
        """x' theta for each pair."""
        margin: Vector = theta[self.white] - theta[self.black] + theta[-1]
        return margin

    def gap(self, theta: Vector) -> Vector:
        """White's lead in log-odds, for each pair."""
        gap: Vector = self.margin(theta) + self.stated_gap
        return gap

    def spread(self, values: Vector) -> Vector:
        """The sum of each pair's value times its x."""
        sums = np.bincount(self.white, values, self.size)
        sums -= np.bincount(self.black, values, self.size)
        sums[-1] = values.sum()
        return sums.astype(np.float64)

    def expected(self, theta: Vector) -> Vector:
        return 0.5 + 0.5 * np.tanh(self.gap(theta) / 2)

    def slope(self, theta: Vector) -> Vector:
        """p (1 - p), in a form that keeps its digits when p is nearly 1."""
        odds = np.exp(-np.abs(self.gap(theta)))
        slope: Vector = odds / (1 + odds) ** 2
        return slope

    def node_sums(self, values: Vector) -> Vector:
        """Return for each node the sum of the values of the pairs in which it plays."""
        sums = np.bincount(self.white, values, self.size)
        sums += np.bincount(self.black, values, self.size)
        return sums.astype(np.float64)

    def hessian_diagonal(self, weight: Vector) -> Vector:
        """Return the Hessian's diagonal, given each pair's weight."""
        # Games between two anchors say nothing about the node that they share.
        sums = self.node_sums(weight * (self.white != self.black))
        sums[-1] = weight.sum()
        return sums + self.precision

    def put_covariance(self, theta: Vector, matrix: Vector) -> None:
        """The inverse Hessian, without virtual draws. The matrix is large, and so is reused."""
        weight = self.count * self.slope(theta)
        hessian = matrix
        hessian.fill(0)
        np.subtract.at(hessian, (self.white, self.black), weight)
        np.subtract.at(hessian, (self.black, self.white), weight)
        hessian[-1] = hessian[:, -1] = self.spread(weight)
        np.fill_diagonal(hessian, self.hessian_diagonal(weight))
        invert(hessian)

    def margin_variance(self, c: Vector) -> Vector:
        """x' C x for each pair."""
        w, b = self.white, self.black
        variance: Vector = c[w, w] + c[b, b] - 2 * c[w, b] + c[-1, -1] + 2 * (c[-1, w] - c[-1, b])
        return variance

    def variance_factor(self, theta: Vector) -> float:
        """Observed over assumed variance of a score. Draws bring it below 1."""
        p = self.expected(theta)
        observed = self.wins * (1 - p) ** 2 + self.draws * (0.5 - p) ** 2 + self.losses * p**2
        steadying = (len(theta) + STEADYING_GAMES) / 4
        return float((observed.sum() + steadying) / ((self.count * p * (1 - p)).sum() + steadying))

    def draw_rate_between_equals(self, theta: Vector) -> float:
        """The rate that explains the draws, if their chance goes with the geometric mean of the
        chances to win and to lose (Davidson, JASA 65, 1970)."""
        evenness, drawn, low, high = 4 * self.slope(theta), self.draws.sum(), 0.0, 1.0
        for _ in range(20):
            rate = (low + high) / 2
            chances = evenness / (1 + np.sqrt(1 + evenness * ((1 / rate - 1) ** 2 - 1)))
            low, high = (rate, high) if self.count @ chances < drawn else (low, rate)
        return round(rate, 4)

    def scores(self) -> list[list[int]]:
        """Each engine's wins, draws and losses."""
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
        """Return for each engine the mean of its opponents' values, over its games."""
        own = np.concatenate([self.as_white, self.as_black])
        others = np.concatenate([self.as_black, self.as_white])
        counts = np.tile(self.count, 2)
        means: Vector = np.bincount(own, counts * values[others]) / np.bincount(own, counts)
        return means

    def connected(self, white: Indexes, black: Indexes) -> list[Indexes]:
        """Return the engines of each connected part of the graph of these pairs of nodes."""
        label = np.arange(self.size - 1)
        while not np.array_equal(label[white], label[black]):
            lowest = np.minimum(label[white], label[black])
            np.minimum.at(label, white, lowest)
            np.minimum.at(label, black, lowest)
            label = label[label]
        of_engines = label[self.node]
        return [np.flatnonzero(of_engines == root) for root in dict.fromkeys(of_engines.tolist())]


def _solve(games: _Games) -> tuple[Vector, Vector]:
    """Return the parameters and their covariance. Leverages and ratings are found in turn."""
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
            # Sweeps between clusters can allow several solutions, and a poor start picks another.
            theta = np.zeros(games.size)
        is_rough = False
    return theta, covariance


def _rough_fit(games: _Games) -> Vector:
    """Return a start for `_solve` that is found without inverting the Hessian.

    The leverages come from the first terms of the inverse's Neumann series about the diagonal.
    If most engines have many opponents, the result is so close that one exact round confirms it.
    Where the steps do not settle, as in a long chain, they may have strayed, so zeros are returned.
    """
    white, black, size = games.white, games.black, games.size
    meeting = np.minimum(white, black) * size + np.maximum(white, black)
    meeting = np.unique(meeting, return_inverse=True)[1]
    theta = np.zeros(size)
    for _ in range(ROUGH_STEPS):
        weight = games.count * games.slope(theta) * (white != black)
        # Each node's variance if its opponents' ratings were certain, and then with their doubt.
        alone = 1 / games.hessian_diagonal(weight)
        covariance = np.bincount(meeting, weight)[meeting] * alone[white] * alone[black]
        variance = alone * (1 + games.node_sums(weight * covariance))
        leverage = weight * (variance[white] + variance[black] - 2 * covariance)
        near_inverse = partial(np.multiply, alone)
        theta, is_last = _newton_step(games, theta, leverage, near_inverse, ROUGH_ITERATIONS)
        if is_last:
            # The series cannot see a sweep that alone joins two clusters, and lets its gap run off.
            firm = weight > FIRM_WEIGHT
            if len(games.connected(white[firm], black[firm])) == len(games.groups):
                return theta
            break
    return np.zeros(size)


def _newton_step(
    games: _Games, theta: Vector, virtual_draws: Vector, near_inverse: Operator, iterations: int
) -> tuple[Vector, bool]:
    """Step toward the greatest likelihood of the real and virtual games, halving a long step.

    Return the new parameters, and whether the step was so short that no other is needed.
    """
    count, points = games.count + virtual_draws, games.points + virtual_draws / 2
    weight = count * games.slope(theta)

    def height(theta: Vector) -> float:
        margin = games.gap(theta)
        likelihood = (points * margin - count * np.logaddexp(0, margin)).sum()
        return float(likelihood - games.precision @ theta**2 / 2)

    def hessian_times(vector: Vector) -> Vector:
        return games.spread(weight * games.margin(vector)) + games.precision * vector

    gradient = games.spread(points - count * games.expected(theta)) - games.precision * theta
    step = conjugate_gradients(hessian_times, gradient, near_inverse, iterations)
    step /= max(1, np.abs(games.margin(step)).max() / LONGEST_STEP)
    now = height(theta)
    while np.abs(step).max() > SMALLEST_STEP and height(theta + step) <= now:
        step /= 2
    return theta + step, bool(np.abs(step).max() <= SMALLEST_STEP)
