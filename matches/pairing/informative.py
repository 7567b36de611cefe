"""Informative pairing: the pair whose two games shrink the wanted ratings' summed variance most.

With C the ratings' covariance in natural log-odds, and x = e_i - e_j for a pair:

    v = x' C x      k = 1 / sqrt(1 + pi v / 8)      p = logistic(k (r_i - r_j))
    w = 2 k p (1 - p)                               gain = w |C x|^2 / (1 + w v)

The norm is over the wanted engines. `k` is MacKay's allowance for an uncertain gap (Neural
Computation 4, 1992). A pair takes w (C x)(C x)' / (1 + w v) from C whatever its result, so many
can be chosen from one fit.
"""

import math

from matches.arrays import Indexes, Mask, Vector, np

EVERY_PAIR_UP_TO = 100
"""Among more engines, each meets only those near it in rating and a few others."""
NEAR, OTHERS = 8, 4
LEVEL_GAP = 1.2
"""In the choice, all gaps up to this one (208 points) count as equal. Their games tell nearly as
much, while pairing a lucky engine with those that it only seems to match would prolong its luck."""


def candidates(
    ratings: Vector, playable: Mask, group: Indexes, lot: np.random.Generator
) -> tuple[Indexes, Indexes]:
    """The pairs that are worth looking at. `playable` is a matrix."""
    players = np.flatnonzero(playable.any(axis=1))
    looked_at = np.ones_like(playable)
    if len(players) > EVERY_PAIR_UP_TO:
        looked_at[:] = False
        # Newcomers share one rating, and must not only ever meet each other.
        distance = np.abs(ratings[:, None] - ratings) + 1e-3 * lot.random(playable.shape)
        distance[~playable] = np.inf
        rows = np.arange(len(ratings))[:, None]
        looked_at[rows, np.argpartition(distance, 2 * NEAR, axis=1)[:, : 2 * NEAR]] = True
        looked_at[rows, lot.choice(players, (len(ratings), OTHERS))] = True
        distance[group[:, None] == group] = np.inf
        looked_at[rows, distance.argmin(axis=1)[:, None]] = True
    first, second = np.nonzero(np.triu((looked_at | looked_at.T) & playable))
    order = lot.permutation(len(first))
    return first[order], second[order]


class Planner:
    """Follows C, and each candidate's v and |C x|^2, through the pairs that are added."""

    def __init__(
        self, ratings: Vector, covariance: Vector, wanted: Mask, first: Indexes, second: Indexes
    ) -> None:
        self.ratings, self.covariance, self.wanted = ratings, covariance.copy(), wanted
        self.first, self.second = first, second
        self._variance = self._of_pairs(covariance)
        self._norm = self._of_pairs(covariance[:, wanted] @ covariance[wanted])

    def best(self, allowed: Mask | None = None) -> tuple[int, int] | None:
        """`allowed` is over the candidates."""
        gaps = np.abs(self.ratings[self.first] - self.ratings[self.second])
        weight = information(np.maximum(gaps, LEVEL_GAP), self._variance)
        gain = weight * self._norm / (1 + weight * self._variance)
        if allowed is not None:
            gain[~allowed] = -np.inf
        if not len(gain) or gain[place := gain.argmax()] == -np.inf:
            return None
        return int(self.first[place]), int(self.second[place])

    def add(self, i: int, j: int) -> float:
        """Returns the pair's w."""
        column, shrink, weight = downdate(self.ratings, self.covariance, i, j, 2)
        seen = column * self.wanted
        # C has lost shrink * column column' by now, so this is what C gave before.
        image = self.covariance @ seen + shrink * column * (column @ seen)
        along = column[self.first] - column[self.second]
        across = image[self.first] - image[self.second]
        self._variance = np.maximum(self._variance - shrink * along**2, 0)
        self._norm += shrink * along * (shrink * along * (seen @ seen) - 2 * across)
        return weight

    def _of_pairs(self, matrix: Vector) -> Vector:
        """x' M x for each candidate."""
        i, j = self.first, self.second
        return np.maximum(matrix[i, i] + matrix[j, j] - 2 * matrix[i, j], 0)


def information(gap: Vector, variance: Vector) -> Vector:
    """The w of a pair of games."""
    k = 1 / np.sqrt(1 + math.pi * variance / 8)
    odds = np.exp(-k * np.abs(gap))
    weight: Vector = 2 * k * odds / (1 + odds) ** 2
    return weight


def downdate(
    ratings: Vector, covariance: Vector, i: int, j: int, games: int
) -> tuple[Vector, float, float]:
    """Take from the covariance what these games will tell. Returns C x, its factor, and w."""
    column = covariance[i] - covariance[j]
    variance = np.maximum(column[i] - column[j], 0)
    weight = float(information(ratings[i] - ratings[j], variance)) * games / 2
    shrink = float(weight / (1 + weight * variance))
    covariance -= np.outer(shrink * column, column)
    return column, shrink, weight


def least_variances(covariance: Vector, playable: Mask) -> Vector:
    """What would be left after endless games of the playable pairs."""
    label = components(playable)
    followers = np.flatnonzero(label != np.arange(len(label)))
    shared = covariance[:, followers] - covariance[:, label[followers]]
    among = shared[followers] - shared[label[followers]]
    # The gap between two anchors is known already, which makes this singular.
    among[np.diag_indices_from(among)] += 1e-9
    explained = (shared * np.linalg.solve(among, shared.T).T).sum(axis=1)
    least: Vector = np.maximum(covariance.diagonal() - explained, 0)
    return least


def components(linked: Mask) -> Indexes:
    """For each engine, the first of those that a path of links leads to."""
    label = np.full(len(linked), -1)
    for start in range(len(linked)):
        reached = np.array([start] if label[start] < 0 else [], np.intp)
        while len(reached):
            label[reached] = start
            reached = np.flatnonzero(linked[reached].any(axis=0) & (label < 0))
    return label
