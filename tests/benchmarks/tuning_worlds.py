"""Simulated engines whose best parameter values are known, for testing the tuners.

Such an engine is called a world. Most functions here take a numpy random generator and return one.
The tuning model was shaped on all worlds but four: every parameter leaning on every other, 70%
draws, costs that level off, and the kink. Those four are held out, so do not fit the model to them.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from matches.experiments.base import GameResult
from matches.experiments.tuner import ModelTuner
from registry.formats.parameters import Parameter
from tests.benchmarks.statistics import chances


@dataclass
class World:
    """A simulated engine: its parameters, and how their values affect its strength."""

    parameters: list[Parameter]
    optima: np.ndarray
    """Each parameter's best value, or NaN for a parameter that has no effect."""
    loss: Callable
    """A function that returns the Elo that an array of values loses against the optima."""
    draws: float = 0.3
    ahead: int = 0
    """The number of pairs that are scheduled before the first result is in, as with many
    workers."""
    crashes: Callable = lambda _values: False
    """A function that returns whether an array of values makes the engine crash."""


def floats(starts):
    """Return a float parameter with the range 0 to 1 for each of the start values."""
    return [Parameter(f"p{n}", False, float(start), 0, 1) for n, start in enumerate(starts)]


def even(rng):
    """Return a world of ten parameters that matter equally, each starting 0.2 from its optimum."""
    optima = rng.uniform(0.35, 0.65, 10)
    starts = optima + 0.2 * rng.choice([-1, 1], 10)
    return World(floats(starts), optima, lambda x: 125 * ((x - optima) ** 2).sum())


def uneven(size, lost):
    """Return a maker of worlds with `size` parameters, whose start values lose `lost` Elo.

    Curvatures differ widely, costs are skewed, and each parameter interacts with one other. Three
    in ten parameters have no effect.
    """

    def make(rng):
        optima, skews = rng.uniform(0.35, 0.65, size), rng.uniform(-3, 3, size)
        matters = rng.permutation(size) >= 0.3 * size
        roots = np.sqrt(rng.lognormal(np.log(100), 1.5, size)) * matters
        others = (np.arange(size) + rng.integers(1, size, size)) % size
        halves = rng.choice([-0.5, 0.5], size)

        def loss(x):
            z = roots * np.expm1(skews * (x - optima)) / skews
            return ((z + halves * z[others]) ** 2).sum()

        starts = scaled(lambda by, way=rng.normal(size=size): optima + by * way, loss, lost)  # noqa: B008
        return World(floats(starts), np.where(matters, optima, np.nan), loss)

    return make


def scaled(moved, loss, lost):
    """Return the values `moved(distance)` for the distance at which `loss` is `lost` Elo."""
    low, high = 0, 1
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (low, middle) if loss(moved(middle).clip(0, 1)) > lost else (middle, high)
    return moved(middle).clip(0, 1)


def valley(rng):
    """Return a world in which every parameter interacts with every other."""
    optima, axes = rng.uniform(0.35, 0.65, 16), np.linalg.qr(rng.normal(size=(16, 16)))[0]
    curvatures, way = np.geomspace(20, 800, 16), rng.normal(size=16)

    def loss(x):
        return curvatures @ (axes @ (x - optima)) ** 2

    return World(floats(scaled(lambda by: optima + by * way, loss, 50)), optima, loss)


def small_integers(rng):
    """Return a world of integer parameters that each have from two to ten values."""
    tops = rng.integers(1, 10, 12)
    optima, starts = rng.integers(0, tops + 1), rng.integers(0, tops + 1)
    costs = rng.uniform(2, 10, 12) / np.sqrt(tops)
    rows = enumerate(zip(starts.tolist(), tops.tolist(), strict=True))
    parameters = [Parameter(f"p{n}", True, start, 0, top) for n, (start, top) in rows]
    return World(parameters, optima, lambda x: costs @ np.abs(x - optima) ** 1.5)


def at_the_ends(rng):
    """Return a world in which each best value is at an end of its range."""
    optima, slopes = rng.choice([0.0, 1.0], 10), rng.uniform(5, 25, 10)
    return World(floats(rng.uniform(0.3, 0.7, 10)), optima, lambda x: slopes @ np.abs(x - optima))


def careless_ranges(rng):
    """Return a world whose best values, from 10 to 10,000, all have the same huge range.

    A value's cost depends on its ratio to the best value.
    """
    optima, costs = np.round(10 ** rng.uniform(1, 4, 20)), rng.lognormal(np.log(15), 1, 20)
    starts = np.round(optima * rng.lognormal(0, 0.35, 20)).tolist()
    parameters = [Parameter(f"p{n}", True, x, -100_000, 100_000) for n, x in enumerate(starts)]
    return World(parameters, optima, lambda x: costs @ np.log(np.maximum(x / optima, 0.01)) ** 2)


def far_beyond(rng):
    """Return a world with huge ranges, in which each best value is 10 to 60 times the start."""
    starts, optima = rng.integers(5, 20, 4).tolist(), rng.integers(200, 300, 4)
    parameters = [Parameter(f"p{n}", True, x, -100_000, 100_000) for n, x in enumerate(starts)]
    return World(parameters, optima, lambda x: 15 * (((x - optima) / optima) ** 2).sum())


def cluster(rng):
    """Return a world like "Mixed" in `MAIN`, but with 70% draws and 200 workers."""
    return replace(uneven(20, 50)(rng), draws=0.7, ahead=600)


def cliffs(rng):
    """Return an `even` world in which three parameters crash the engine just past their optima."""
    world = even(rng)
    ways = np.sign(world.optima - [parameter.start for parameter in world.parameters])[:3]
    return replace(world, crashes=lambda x: (ways * (x[:3] - world.optima[:3]) > 0.05).any())


def plateaus(rng):
    """Return a world in which a parameter's cost levels off far from its optimum."""
    optima, depths = rng.uniform(0.2, 0.8, 12), rng.uniform(5, 30, 12)
    starts = (optima + rng.normal(0, 0.15, 12)).clip(0, 1)
    return World(floats(starts), optima, lambda x: depths @ -np.expm1(-(((x - optima) / 0.2) ** 2)))


def kinks(rng):
    """Return a world with linear costs, four times as steep on one side of the optimum."""
    optima, slopes = rng.uniform(0.3, 0.7, 12), rng.uniform(5, 25, 12) * rng.choice([-1, 1], 12)

    def loss(x):
        rise = slopes * (x - optima)
        return np.maximum(4 * rise, -rise).sum()

    return World(floats((optima + rng.normal(0, 0.15, 12)).clip(0, 1)), optima, loss)


def sharp_and_flat(rng):
    """Return a world with curvatures from 10 to 30,000, where each start loses about 3 Elo."""
    optima, curvatures = rng.uniform(0.4, 0.6, 16), np.geomspace(10, 30_000, 16)
    starts = (optima + rng.normal(0, np.sqrt(3 / curvatures))).clip(0, 1)
    return World(floats(starts), optima, lambda x: curvatures @ (x - optima) ** 2)


MAIN = {
    "Even": even,
    "Mixed": uneven(20, 50),
    "Many": uneven(100, 30),
    "Tuned": uneven(50, 2),
}
FURTHER = {
    "Small integers": small_integers,
    "At the ends": at_the_ends,
    "Careless ranges": careless_ranges,
    "Far beyond": far_beyond,
    "Cliffs": cliffs,
    "Sharp and flat": sharp_and_flat,
}
"""The model was designed with the results in these worlds and in `MAIN` in view."""
HELD_OUT = {
    "Valley": valley,
    "Cluster": cluster,
    "Plateaus": plateaus,
    "Kinks": kinks,
}
"""Worlds that were not used to design the model."""


def play(world, pairing, rng):
    """Simulate a pair between the two players of `pairing`, and return its result.

    If the values of both sides crash the engine, the side that has White forfeits each game.
    """
    values = tuple([float(setting[1]) for setting in side.tuned] for side in pairing)
    first, second = map(np.array, values)
    crashes = world.crashes(first), world.crashes(second)
    if any(crashes):
        at_fault = (bool(crashes[0]), not crashes[1])
        return tuple(GameResult(2 * (not at), False, at, not at, values=values) for at in at_fault)
    win, draw, _ = chances(world.loss(second) - world.loss(first), world.draws)
    rolls = rng.random(2).tolist()
    return tuple(GameResult(int(x < win) + int(x < win + draw), values=values) for x in rolls)


def tuned(method, make_world, games, seed):
    """Simulate a tuning of `games` games by the tuner class `method`.

    Return the world and the tuner.
    """
    rng = np.random.default_rng(seed)
    world = make_world(rng)
    tuning = method(games=games, engine="simulated", parameters=world.parameters, seed=seed)
    go_on(tuning, world, 0, rng)
    return world, tuning


def go_on(tuning, world, first_pair, rng):
    """Play the pairs of `tuning` from `first_pair` to its last, refitting the model when due."""
    pairs = tuning.games // 2
    asked = deque(map(tuning.ask, range(first_pair, min(first_pair + world.ahead, pairs))))
    for pair in range(first_pair, pairs):
        if pair + world.ahead < pairs:
            asked.append(tuning.ask(pair + world.ahead))
        tuning.tell(pair, play(world, asked.popleft(), rng))
        if isinstance(tuning, ModelTuner) and (tuning.is_fit_due or pair == pairs - 1):
            tuning.adopt(tuning.refit())


def remaining(world, tuning):
    """Return the Elo that the tuning's rounded values still lose against the optima."""
    values = [finding.parameter.rounded(finding.value) for finding in tuning.findings()]
    return float(world.loss(np.array(values)))


def at_start(world):
    """Return the Elo that the world's start values lose against the optima."""
    return float(world.loss(np.array([parameter.start for parameter in world.parameters])))


def held(world, tuning):
    """Return, for each parameter that has an effect, whether its interval contains its optimum."""
    both = zip(tuning.findings(), world.optima, strict=True)
    return [
        finding.interval[0] <= best <= finding.interval[1]
        for finding, best in both
        if not np.isnan(best)
    ]
