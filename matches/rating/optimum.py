"""Estimates the best value of each tuned parameter from sums over pairs of games.

In the model, playing a parameter at the value u costs `h ((u - t)^2 + k (u - m)^3)` Elo, and the
costs of all parameters add up:

    t    the best value
    h    the curvature, which says how much the parameter matters
    k    the skew, which makes one side of t steeper than the other
    m    the centre of the values that are currently being played

All values are measured from the parameter's start, in units of its scale.

1. In each pair, each parameter draws which side plays `m + c` and which `m - c`. One time in four,
   one side plays m, which measures h. Nine sums for each parameter hold all that the pairs have
   shown. Pair n has the weight n^0.25, so that games at values that were left behind fade.
2. The model is fitted again whenever the pairs have grown by a fifth, and at least every 500 pairs.
   The likelihood is computed on a grid of t and h, and k has a normal prior with an SD of 1.8.
3. The priors of t and h are learned from all parameters together. That is how the model finds out
   that an engine is well tuned already. An interval also allows for one parameter being far off.
4. m moves toward the value of least expected cost, by at most c. Then c moves, by at most a factor
   of two, toward `(s^2 / (8 N h^2 1.8^2))^(1/6)`, which balances noise against skew. N is the
   number of pairs in all, and s the SD of a pair's result in Elo.
"""

from dataclasses import dataclass
from typing import Any

from matches.arrays import NDArray, np

Array = NDArray[Any]

SHARP = 1000
"""A curvature above this means that the parameter's scale is too large. That magnifies its skew, so
the prior of k is widened."""
CURVATURES = np.geomspace(1, 1e5, 21)
"""The grid of values of h."""
USUAL_CURVATURES = np.geomspace(10, 1000, 5)
"""The centres of the candidate priors of h."""
GRID_POINTS, GRID_REACH = 81, 2
"""The number of cells in the grid of t, and how far it reaches to either side of m."""
IDLE_SHARE = 0.25
"""The prior probability that a parameter has no effect."""
DISTANCES = np.geomspace(0.008, 1, 9)
"""The scales of the candidate priors of t. A small one stands for an engine that is well tuned
already."""
OUTLIER_DISTANCE, OUTLIER_SHARES = 0.5, (0.15, 0.5)
"""An interval allows for one parameter being far from its best value although the others are not.
`OUTLIER_DISTANCE` is the scale of the prior of t in that case. `OUTLIER_SHARES` is the case's
probability for a parameter that the games have determined, and for one that they have not."""
RULED_OUT = 0.02
"""The games rule out a best value whose likelihood is below this share of the greatest."""
INERTIA = 2
"""Moving a parameter by u must promise `INERTIA * u^2` Elo, so that noise alone moves it little."""
CLEAR_ODDS = 3
"""A parameter's effect counts as shown if it makes the results this many times likelier than no
effect does."""
LIKELY = 2 / 3
"""A parameter's direction counts as shown if the new value has this chance of beating the start."""
LEEWAY = 0.05
"""How far a parameter may move while the games show neither its effect nor its direction."""


@dataclass(frozen=True)
class Estimates:
    """The results of `estimate`, in the model's units. Each array has one entry per parameter."""

    aim: Array
    """The value around which the next games should be played."""
    value: Array
    """The recommended value. It is `aim`, but kept near the start unless `is_determined`."""
    low: Array
    high: Array
    """`low` and `high` are the ends of a 95% interval of the best value."""
    gain: Array
    """How much stronger `value` is expected to be than the start, in Elo."""
    curvature: Array
    """The estimate of h."""
    is_determined: Array
    """Whether the games show that the parameter has an effect, or at least which way it should
    move."""


def estimate(sums: Any, tried: Any, bounds: Any, steps: Any, skew_sd: float) -> Estimates:
    """Fit the model and return its estimates. Each array argument has one row per parameter.

    Let a and b be the parameter's values on the two sides of a pair. The pair's features are
    `a - b`, `a^2 - b^2` and `a^3 - b^3`. A row of `sums` has nine sums over all pairs: six for the
    upper triangle of the features' outer product, and three for their products with the pair's
    result in Elo. All nine are divided by the variance of that result.

    `tried` has the lowest and the highest value that is being played, and `bounds` has the allowed
    range. `steps` has the distance between an integer's values, or 0 for a float. `skew_sd` is the
    standard deviation of the prior of k.
    """
    sums, tried, bounds, steps = (np.asarray(rows, float) for rows in (sums, tried, bounds, steps))
    centre = tried.mean(axis=1, keepdims=True)
    edges = _grid(centre, np.maximum(np.diff(tried) / 2, 1e-9))
    t = (edges[:, 1:] + edges[:, :-1]) / 2
    log_likelihood, skew = _likelihood(sums, t, centre, skew_sd)
    # A parameter without any effect has a log-likelihood of 0.
    peak = np.maximum(log_likelihood.max(axis=(1, 2)), 0)
    likelihood, if_idle = np.exp(log_likelihood - peak[:, None, None]), np.exp(-peak)
    posterior, curvature_prior = _posterior(likelihood, if_idle, edges)
    active_chance = posterior.sum(axis=(1, 2)) + 1e-300

    # The expected cost of u is `h u^2 - 2 ht u + hk (u - centre)^3` plus a constant, where h, ht
    # and hk are the posterior means of h, h * t and h * k.
    by_t = posterior @ CURVATURES
    h, ht = by_t.sum(axis=1, keepdims=True), (by_t * t).sum(axis=1, keepdims=True)
    hk = ((posterior * skew) @ CURVATURES).sum(axis=1, keepdims=True)

    def cost(u: Array) -> Array:
        """Return the Elo that each value in `u` is expected to lose against the start value."""
        found: Array = h * u**2 - 2 * ht * u + hk * ((u - centre) ** 3 + centre**3)
        return found

    def playable(u: Array) -> Array:
        """Return `u` with integer parameters rounded, and all values within their bounds."""
        step = np.where(steps > 0, steps, 1)[:, None]
        whole = np.where(steps[:, None] > 0, np.round(u / step) * step, u)
        return np.clip(whole, bounds[:, :1], bounds[:, 1:])

    # The cubic term is trusted only among the values that are being played.
    choices = playable(np.hstack([ht / (h + INERTIA), tried]))
    best = np.argmin(cost(choices) + INERTIA * choices**2, axis=1, keepdims=True)
    aim = np.take_along_axis(choices, best, axis=1)
    has_effect = active_chance * IDLE_SHARE >= CLEAR_ODDS * (1 - active_chance) * (1 - IDLE_SHARE)
    of_t = _shares(posterior.sum(axis=2))
    beats_start = (of_t * (abs(t - aim) < abs(t))).sum(axis=1) >= LIKELY
    is_determined = has_effect | (beats_start & (abs(aim[:, 0]) > LEEWAY))
    value = np.where(is_determined[:, None], aim, playable(np.clip(aim, -LEEWAY, LEEWAY)))

    likelihood_of_t = likelihood @ curvature_prior
    as_outlier = _masses(edges, OUTLIER_DISTANCE) * likelihood_of_t
    share = np.where(is_determined[:, None], *OUTLIER_SHARES)
    chances = (1 - share) * of_t + share * _shares(as_outlier)
    # A range may extend beyond the grid. Only the games, not a prior, may rule out such values.
    is_beyond = (bounds - edges[:, [0, -1]]) * [-1, 1] > 0
    fits = likelihood_of_t[:, [0, -1]] > RULED_OUT * likelihood_of_t.max(axis=1, keepdims=True)
    is_open = is_beyond & (fits | ~is_determined[:, None])
    low, high = playable(np.where(is_open, bounds, _interval(chances, edges))).T
    # The fit may put t beyond an end of the range although the cost turns up just before that end.
    # No game was played between the end and the centre, so those values cannot be ruled out.
    below_centre, above_centre = playable(centre + steps[:, None] * [-1, 1]).T
    at_minimum, at_maximum = low <= bounds[:, 0], high >= bounds[:, 1]
    high = np.where(at_minimum, np.maximum(high, below_centre), high)
    low = np.where(at_maximum, np.minimum(low, above_centre), low)
    return Estimates(
        aim=aim[:, 0],
        value=value[:, 0],
        low=np.minimum(low, value[:, 0]),
        high=np.maximum(high, value[:, 0]),
        gain=-cost(value)[:, 0],
        curvature=(_shares(posterior.sum(axis=1)) @ np.sqrt(CURVATURES)) ** 2,
        is_determined=is_determined,
    )


def _grid(centre: Array, width: Array) -> Array:
    """Return the cell edges of each parameter's grid of t, which is finest at `centre`.

    `width` is half the distance between the lowest and the highest value that is being played.
    """
    finest = width / 20
    places = np.linspace(-1, 1, GRID_POINTS + 1) * np.arcsinh(GRID_REACH / finest)
    edges: Array = centre + finest * np.sinh(places)
    return edges


def _likelihood(sums: Array, t: Array, centre: Array, skew_sd: float) -> tuple[Array, Array]:
    """Return the log-likelihood and the expected k, as arrays indexed by parameter, t and h.

    The cost is linear in k, whose prior is normal, so k is integrated out exactly.
    """
    a11, a12, a13, a22, a23, a33, b1, b2, b3 = sums.T[:, :, None]
    # As coefficients of u, u^2 and u^3, the cost's square is p = (p1, 1, 0) and its cube is q =
    # (q1, q2, 1). The sums form the symmetric matrix A (a11 to a33) and the vector b. The other
    # names are products of those: `paq` is p' A q, and `aq1` is the first entry of A q.
    p1, q1, q2 = -2 * t, 3 * centre**2, -3 * centre
    aq1, aq2, aq3 = q1 * a11 + q2 * a12 + a13, q1 * a12 + q2 * a22 + a23, q1 * a13 + q2 * a23 + a33
    pb, qb = (p1 * b1 + b2)[..., None], (q1 * b1 + q2 * b2 + b3)[..., None]
    pap = (p1**2 * a11 + 2 * p1 * a12 + a22)[..., None]
    paq, qaq = (p1 * aq1 + aq2)[..., None], (q1 * aq1 + q2 * aq2 + aq3)[..., None]
    h = CURVATURES
    skew_variance = skew_sd**2 * np.maximum(h / SHARP, 1)
    precision = 1 / skew_variance + h**2 * np.maximum(qaq, 0)
    skew = -(h * qb + h**2 * paq) / precision
    from_skew = skew**2 * precision - np.log(precision * skew_variance)
    return (from_skew - h**2 * pap) / 2 - h * pb, skew


def _posterior(likelihood: Array, if_idle: Array, edges: Array) -> tuple[Array, Array]:
    """Return the posterior by parameter, t and h, and the prior of h that was learned.

    `likelihood` is indexed by parameter, t and h. `if_idle` is each parameter's likelihood if it
    has no effect, and `edges` is the grid of t. The priors of t and of h are mixtures of
    candidates, weighted by how well each explains all the parameters.

    A parameter's posterior sums to less than 1. The rest is the probability that it has no effect.
    """
    t_priors = np.stack([_masses(edges, distance) for distance in DISTANCES], axis=1)
    distances = np.log(CURVATURES / USUAL_CURVATURES[:, None])
    # The constant 1e-3 allows for a parameter whose curvature is unlike all the others'.
    h_priors = _shares(
        np.vstack([np.exp(-((distances / sd) ** 2) / 2) + 1e-3 for sd in (0.7, 1.5, 3)])
    )
    if_active = (1 - IDLE_SHARE) * likelihood
    evidence = t_priors @ if_active @ h_priors.T + IDLE_SHARE * if_idle[:, None, None] + 1e-300
    log_weights = np.log(evidence).sum(axis=0)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    prior = t_priors.transpose(0, 2, 1) @ (weights / evidence) @ h_priors
    return prior * if_active, weights.sum(axis=0) @ h_priors


def _masses(edges: Array, scale: float) -> Array:
    """Return the prior probability of each grid cell between `edges`.

    The prior is a Student t distribution with 4 degrees of freedom, centre 0 and this `scale`.
    """
    x = edges / np.sqrt(4 * scale**2 + edges**2)
    return _shares(np.maximum(np.diff(3 * x - x**3), 0))


def _shares(rows: Array) -> Array:
    """Return `rows` with each row scaled to sum to 1. A row of zeros becomes uniform."""
    padded = rows + 1e-300
    shares: Array = padded / padded.sum(axis=1, keepdims=True)
    return shares


def _interval(chances: Array, edges: Array) -> Array:
    """Return the ends of each row's central 95% interval, from its cells' `chances` and `edges`."""
    below = np.cumsum(chances, axis=1)
    cells = np.stack([(below < 0.025).sum(axis=1), (below < 0.975).sum(axis=1) + 1], axis=1)
    return np.take_along_axis(edges, cells, axis=1)
