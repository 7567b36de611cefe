"""Chooses the pairs of games that most reduce the summed variance of the wanted ratings.

The wanted ratings are those that a rating run is asked to make precise. A pair is two games between
engines i and j, one with each colour. Ratings are in natural log-odds.

    r                               the ratings
    C                               the ratings' covariance matrix
    x                               the vector with +1 for i and -1 for j; x' is its transpose
    v = x' C x                      the variance of the gap between i and j
    k = 1 / sqrt(1 + pi v / 8)      an allowance for that uncertainty
    p = logistic(k (r_i - r_j))     the expected score of i
    w = 2 k p (1 - p)               the information that the pair gives about the gap
    gain = w |C x|^2 / (1 + w v)    the fall in the summed variance

The norm |C x| is taken over the wanted engines only. k is from MacKay (Neural Computation 4, 1992).
A pair subtracts `w (C x)(C x)' / (1 + w v)` from C whatever its result, so many pairs can be chosen
from one fit.
"""

import math

from matches.arrays import Indexes, Mask, Vector, np

EVERY_PAIR_UP_TO = 100
"""With up to this many engines, every playable pair is a candidate."""
NEAR, OTHERS = 8, 4
"""With more engines, each engine's candidates are the `2 * NEAR` nearest in rating, `OTHERS` random
ones, and the nearest in another group."""
LEVEL_GAP = 1.2
"""When a pair is chosen, all rating gaps up to this one (208 Elo) count as equal. Such games give
nearly the same information, and pairing a lucky engine with those that it only seems to match would
prolong its luck."""


def candidates(
    ratings: Vector, playable: Mask, group: Indexes, rng: np.random.Generator
) -> tuple[Indexes, Indexes]:
    """Return the pairs worth considering, as two parallel arrays of engine indexes.

    `playable[i, j]` says whether i and j may play each other. `group` has the number of each
    engine's group of connected engines. The pairs are in random order.
    """
    players = np.flatnonzero(playable.any(axis=1))
    looked_at = np.ones_like(playable)
    if len(players) > EVERY_PAIR_UP_TO:
        looked_at[:] = False
        # New engines all have the same rating. The noise keeps them from always meeting the same
        # few of each other.
        distance = np.abs(ratings[:, None] - ratings) + 1e-3 * rng.random(playable.shape)
        distance[~playable] = np.inf
        rows = np.arange(len(ratings))[:, None]
        looked_at[rows, np.argpartition(distance, 2 * NEAR, axis=1)[:, : 2 * NEAR]] = True
        looked_at[rows, rng.choice(players, (len(ratings), OTHERS))] = True
        distance[group[:, None] == group] = np.inf
        looked_at[rows, distance.argmin(axis=1)[:, None]] = True
    first, second = np.nonzero(np.triu((looked_at | looked_at.T) & playable))
    order = rng.permutation(len(first))
    return first[order], second[order]


class Planner:
    """Chooses pairs one after another, allowing for what the earlier ones will reveal.

    Candidate n is the pair of engines `first[n]` and `second[n]`. `wanted` marks the engines whose
    ratings matter. As pairs are added, the planner updates its own copy of the covariance C, and
    each candidate's v and |C x|^2.
    """

    def __init__(
        self, ratings: Vector, covariance: Vector, wanted: Mask, first: Indexes, second: Indexes
    ) -> None:
        self.ratings, self.covariance, self.wanted = ratings, covariance.copy(), wanted
        self.first, self.second = first, second
        self._variance = self._of_pairs(covariance)
        self._norm = self._of_pairs(covariance[:, wanted] @ covariance[wanted])

    def best(self, allowed: Mask | None = None) -> tuple[int, int] | None:
        """Return the two engine indexes of the candidate with the greatest gain, or None.

        `allowed` has an entry for each candidate, and False excludes it. None means that no
        candidate is left.
        """
        gaps = np.abs(self.ratings[self.first] - self.ratings[self.second])
        weight = information(np.maximum(gaps, LEVEL_GAP), self._variance)
        gain = weight * self._norm / (1 + weight * self._variance)
        if allowed is not None:
            gain[~allowed] = -np.inf
        if not len(gain) or gain[place := gain.argmax()] == -np.inf:
            return None
        return int(self.first[place]), int(self.second[place])

    def add(self, i: int, j: int) -> float:
        """Allow for a pair of games between `i` and `j`, so that later choices build on it.

        Call this for each pair that is taken, because `best` records nothing. Return the pair's
        information w.
        """
        column, shrink, weight = downdate(self.ratings, self.covariance, i, j, 2)
        seen = column * self.wanted
        # `downdate` has already subtracted `shrink * column column'` from C. Adding that part back
        # gives the product of the old C with `seen`.
        image = self.covariance @ seen + shrink * column * (column @ seen)
        along = column[self.first] - column[self.second]
        across = image[self.first] - image[self.second]
        self._variance = np.maximum(self._variance - shrink * along**2, 0)
        self._norm += shrink * along * (shrink * along * (seen @ seen) - 2 * across)
        return weight

    def _of_pairs(self, matrix: Vector) -> Vector:
        """Return `x' matrix x` for each candidate pair, where x is +1 and -1 at its engines."""
        i, j = self.first, self.second
        return np.maximum(matrix[i, i] + matrix[j, j] - 2 * matrix[i, j], 0)


def information(gap: Vector, variance: Vector) -> Vector:
    """Return w, the information that a pair of games gives about two engines' rating gap.

    `gap` is the current estimate of that gap in natural log-odds, and `variance` is its variance.
    """
    k = 1 / np.sqrt(1 + math.pi * variance / 8)
    odds = np.exp(-k * np.abs(gap))
    weight: Vector = 2 * k * odds / (1 + odds) ** 2
    return weight


def downdate(
    ratings: Vector, covariance: Vector, i: int, j: int, games: int
) -> tuple[Vector, float, float]:
    """Reduce `covariance` in place by what `games` games between engines `i` and `j` will reveal.

    Return the vector C x from before the change, the factor by which its outer product was
    subtracted, and the games' information w.
    """
    column = covariance[i] - covariance[j]
    variance = np.maximum(column[i] - column[j], 0)
    weight = float(information(ratings[i] - ratings[j], variance)) * games / 2
    shrink = float(weight / (1 + weight * variance))
    covariance -= np.outer(shrink * column, column)
    return column, shrink, weight


def least_variances(covariance: Vector, playable: Mask) -> Vector:
    """Return each rating's remaining variance after endless games of the `playable` pairs.

    A target error that needs a smaller variance cannot be reached.
    """
    label = components(playable)
    followers = np.flatnonzero(label != np.arange(len(label)))
    shared = covariance[:, followers] - covariance[:, label[followers]]
    among = shared[followers] - shared[label[followers]]
    # The gap between two anchors has no variance, which would make this matrix singular.
    among[np.diag_indices_from(among)] += 1e-9
    explained = (shared * np.linalg.solve(among, shared.T).T).sum(axis=1)
    least: Vector = np.maximum(covariance.diagonal() - explained, 0)
    return least


def components(linked: Mask) -> Indexes:
    """Label the connected components of the graph with the adjacency matrix `linked`.

    Each engine's label is the lowest index in its component.
    """
    label = np.full(len(linked), -1)
    for start in range(len(linked)):
        reached = np.array([start] if label[start] < 0 else [], np.intp)
        while len(reached):
            label[reached] = start
            reached = np.flatnonzero(linked[reached].any(axis=0) & (label < 0))
    return label
