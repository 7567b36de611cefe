"""Bradley-Terry ratings fitted to all games at once, with errors.

A draw is half a point, and White has a fitted first-move advantage. Parameters are held in natural
log-odds, the advantage last.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .sprt import Z95

POINTS = 400 / math.log(10)
RATING_PRIOR_SD = 500
ADVANTAGE_PRIOR_SD = 100
# Residuals look too small by one game for each fitted parameter, and say little in a tiny sample.
# That many games plus these, all decisive, pull the variance factor toward 1.
STEADYING_GAMES = 4

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Results:
    """Columns with an entry for each ordered pair that has played."""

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
    """Ratings compare only within a group. Group 1 is the anchor's, else the largest."""


@dataclass(frozen=True)
class Fit:
    ratings: Mapping[str, Fitted]
    """Only engines that have games."""
    advantage: float = 0.0


def fit(results: Results, starts: Mapping[str, float], anchor: str | None = None) -> Fit:
    """`starts` has every engine's start rating."""
    if not results.whites:
        return Fit({})
    games = _Games(results)
    prior = np.array([starts[id] for id in games.ids] + [0.0]) / POINTS
    precision = (POINTS / np.array([RATING_PRIOR_SD] * len(games.ids) + [ADVANTAGE_PRIOR_SD])) ** 2
    theta, hessian = _maximize(games, prior, precision)
    covariance = np.linalg.inv(hessian) * games.variance_factor(theta)

    anchored = games.ids.index(anchor) if anchor in games.ids else None
    ratings = {}
    groups = sorted(games.groups(), key=lambda members: (anchored not in members, -len(members)))
    for number, members in enumerate(groups, 1):
        # The reference is a weighted sum of ratings: the anchor alone, or the group's mean.
        weights = (members == anchored if anchored in members else np.ones(len(members))) * 1.0
        weights /= weights.sum()
        block = covariance[np.ix_(members, members)]
        shared = block @ weights
        variance = np.maximum(block.diagonal() - 2 * shared + weights @ shared, 0)
        level = theta[members] + weights @ (prior[members] - theta[members])
        for i, rating, error in zip(
            members, level * POINTS, np.sqrt(variance) * POINTS, strict=True
        ):
            ratings[games.ids[i]] = Fitted(float(rating), float(Z95 * error), number)
    return Fit(ratings, float(theta[-1] * POINTS))


class _Games:
    def __init__(self, results: Results) -> None:
        whites, blacks = results.whites, results.blacks
        self.ids: list[str] = sorted({*whites, *blacks})
        index = {id: i for i, id in enumerate(self.ids)}
        self.white, self.black = (
            np.fromiter(map(index.__getitem__, ids), np.intp) for ids in (whites, blacks)
        )
        self.wins, self.draws, self.losses = (
            np.fromiter(column, np.float64)
            for column in (results.white_wins, results.draws, results.black_wins)
        )
        self.count = self.wins + self.draws + self.losses
        self.points = self.wins + self.draws / 2

    def margin(self, theta: Vector) -> Vector:
        margin: Vector = theta[self.white] - theta[self.black] + theta[-1]
        return margin

    def expected(self, theta: Vector) -> Vector:
        return 0.5 + 0.5 * np.tanh(self.margin(theta) / 2)

    def log_likelihood(self, theta: Vector) -> float:
        margin = self.margin(theta)
        return float((self.points * margin - self.count * np.logaddexp(0, margin)).sum())

    def derivatives(self, theta: Vector) -> tuple[Vector, Vector]:
        """The log-likelihood's gradient and its negated Hessian."""
        size, p = len(theta), self.expected(theta)
        weight = self.count * p * (1 - p)
        hessian = np.zeros((size, size))
        hessian[self.white, self.black] = -weight
        hessian += hessian.T
        np.fill_diagonal(hessian, -hessian.sum(axis=1))
        hessian[-1] = hessian[:, -1] = self._spread(weight, size)
        return self._spread(self.points - self.count * p, size), hessian

    def _spread(self, values: Vector, size: int) -> Vector:
        """Each pair's value added to White and to the advantage, and taken from Black."""
        sums = np.bincount(self.white, values, size) - np.bincount(self.black, values, size)
        sums[-1] = values.sum()
        return sums.astype(np.float64)

    def variance_factor(self, theta: Vector) -> float:
        """Observed over assumed variance of a score. Draws bring it below 1."""
        p = self.expected(theta)
        observed = self.wins * (1 - p) ** 2 + self.draws * (0.5 - p) ** 2 + self.losses * p**2
        steadying = (len(theta) + STEADYING_GAMES) / 4
        return float((observed.sum() + steadying) / ((self.count * p * (1 - p)).sum() + steadying))

    def groups(self) -> list[NDArray[np.intp]]:
        """The engines of each connected part of the graph of games."""
        label = np.arange(len(self.ids))
        while not np.array_equal(label[self.white], label[self.black]):
            lowest = np.minimum(label[self.white], label[self.black])
            np.minimum.at(label, self.white, lowest)
            np.minimum.at(label, self.black, lowest)
            label = label[label]
        return [np.flatnonzero(label == root) for root in set(label.tolist())]


def _maximize(games: _Games, prior: Vector, precision: Vector) -> tuple[Vector, Vector]:
    """Newton's method on the log-posterior, halving any step that overshoots."""

    def posterior(theta: Vector) -> float:
        return games.log_likelihood(theta) - float(precision @ (theta - prior) ** 2) / 2

    theta, height = prior, posterior(prior)
    while True:
        gradient, hessian = games.derivatives(theta)
        hessian[np.diag_indices_from(hessian)] += precision
        step = np.linalg.solve(hessian, gradient - precision * (theta - prior))
        while np.abs(step).max() > 1e-4 and (reached := posterior(theta + step)) <= height:
            step /= 2
        if np.abs(step).max() <= 1e-4:
            return theta + step, hessian
        theta, height = theta + step, reached
