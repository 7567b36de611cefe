"""Simulated engines whose best values are known, for the tuners to be tried on."""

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
    parameters: list[Parameter]
    optima: np.ndarray
    """NaN for a parameter that does nothing."""
    loss: Callable
    """Gives the Elo that an array of values loses against the optima."""
    draws: float = 0.3
    ahead: int = 0
    """How many pairs are asked for before the first is told."""
    crashes: Callable = lambda _values: False


def floats(starts):
    return [Parameter(f"p{n}", False, float(start), 0, 1) for n, start in enumerate(starts)]


def even(lot):
    optima = lot.uniform(0.35, 0.65, 10)
    starts = optima + 0.2 * lot.choice([-1, 1], 10)
    return World(floats(starts), optima, lambda x: 125 * ((x - optima) ** 2).sum())


def uneven(size, lost):
    """Curvatures differ widely, costs are skewed, and each parameter leans on another one."""

    def make(lot):
        optima, skews = lot.uniform(0.35, 0.65, size), lot.uniform(-3, 3, size)
        matters = lot.permutation(size) >= 0.3 * size
        roots = np.sqrt(lot.lognormal(np.log(100), 1.5, size)) * matters
        others = (np.arange(size) + lot.integers(1, size, size)) % size
        halves = lot.choice([-0.5, 0.5], size)

        def loss(x):
            z = roots * np.expm1(skews * (x - optima)) / skews
            return ((z + halves * z[others]) ** 2).sum()

        starts = scaled(lambda by, way=lot.normal(size=size): optima + by * way, loss, lost)  # noqa: B008
        return World(floats(starts), np.where(matters, optima, np.nan), loss)

    return make


def scaled(moved, loss, lost):
    """Return the values that `moved` gives for the distance at which so much Elo is lost."""
    low, high = 0, 1
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (low, middle) if loss(moved(middle).clip(0, 1)) > lost else (middle, high)
    return moved(middle).clip(0, 1)


def valley(lot):
    """Every parameter leans on every other one."""
    optima, axes = lot.uniform(0.35, 0.65, 16), np.linalg.qr(lot.normal(size=(16, 16)))[0]
    curvatures, way = np.geomspace(20, 800, 16), lot.normal(size=16)

    def loss(x):
        return curvatures @ (axes @ (x - optima)) ** 2

    return World(floats(scaled(lambda by: optima + by * way, loss, 50)), optima, loss)


def small_integers(lot):
    """Ranges have from two to ten values."""
    tops = lot.integers(1, 10, 12)
    optima, starts = lot.integers(0, tops + 1), lot.integers(0, tops + 1)
    costs = lot.uniform(2, 10, 12) / np.sqrt(tops)
    rows = enumerate(zip(starts.tolist(), tops.tolist(), strict=True))
    parameters = [Parameter(f"p{n}", True, start, 0, top) for n, (start, top) in rows]
    return World(parameters, optima, lambda x: costs @ np.abs(x - optima) ** 1.5)


def at_the_ends(lot):
    """More is always better, or less is."""
    optima, slopes = lot.choice([0.0, 1.0], 10), lot.uniform(5, 25, 10)
    return World(floats(lot.uniform(0.3, 0.7, 10)), optima, lambda x: slopes @ np.abs(x - optima))


def careless_ranges(lot):
    """Values from 10 to 10,000 share one range, and their cost goes by their ratio to the best."""
    optima, costs = np.round(10 ** lot.uniform(1, 4, 20)), lot.lognormal(np.log(15), 1, 20)
    starts = np.round(optima * lot.lognormal(0, 0.35, 20)).tolist()
    parameters = [Parameter(f"p{n}", True, x, -100_000, 100_000) for n, x in enumerate(starts)]
    return World(parameters, optima, lambda x: costs @ np.log(np.maximum(x / optima, 0.01)) ** 2)


def far_beyond(lot):
    """The ranges tell nothing, and each best value is ten to sixty times the start."""
    starts, optima = lot.integers(5, 20, 4).tolist(), lot.integers(200, 300, 4)
    parameters = [Parameter(f"p{n}", True, x, -100_000, 100_000) for n, x in enumerate(starts)]
    return World(parameters, optima, lambda x: 15 * (((x - optima) / optima) ** 2).sum())


def cluster(lot):
    """Like the mixed world, with 70% draws and 200 workers."""
    return replace(uneven(20, 50)(lot), draws=0.7, ahead=600)


def cliffs(lot):
    """Like the even world. Three parameters crash the engine a little beyond their optima."""
    world = even(lot)
    ways = np.sign(world.optima - [one.start for one in world.parameters])[:3]
    return replace(world, crashes=lambda x: (ways * (x[:3] - world.optima[:3]) > 0.05).any())


def plateaus(lot):
    """Far from its optimum, a parameter does no further harm."""
    optima, depths = lot.uniform(0.2, 0.8, 12), lot.uniform(5, 30, 12)
    starts = (optima + lot.normal(0, 0.15, 12)).clip(0, 1)
    return World(floats(starts), optima, lambda x: depths @ -np.expm1(-(((x - optima) / 0.2) ** 2)))


def kinks(lot):
    """The cost is linear on each side of the optimum, and four times as steep on one."""
    optima, slopes = lot.uniform(0.3, 0.7, 12), lot.uniform(5, 25, 12) * lot.choice([-1, 1], 12)

    def loss(x):
        rise = slopes * (x - optima)
        return np.maximum(4 * rise, -rise).sum()

    return World(floats((optima + lot.normal(0, 0.15, 12)).clip(0, 1)), optima, loss)


def sharp_and_flat(lot):
    """Curvatures run from 10 to 30,000, and each parameter loses about 3 Elo."""
    optima, curvatures = lot.uniform(0.4, 0.6, 16), np.geomspace(10, 30_000, 16)
    starts = (optima + lot.normal(0, np.sqrt(3 / curvatures))).clip(0, 1)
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
"""The model was shaped on these worlds and on the main ones."""
HELD_OUT = {
    "Valley": valley,
    "Cluster": cluster,
    "Plateaus": plateaus,
    "Kinks": kinks,
}


def play(world, pairing, lot):
    """Return the result of a pair. The side that has White crashes first."""
    values = tuple([float(setting[1]) for setting in side.tuned] for side in pairing)
    first, second = map(np.array, values)
    crashes = world.crashes(first), world.crashes(second)
    if any(crashes):
        at_fault = (bool(crashes[0]), not crashes[1])
        return tuple(GameResult(2 * (not at), False, at, not at, values=values) for at in at_fault)
    win, draw, _ = chances(world.loss(second) - world.loss(first), world.draws)
    lots = lot.random(2).tolist()
    return tuple(GameResult(int(x < win) + int(x < win + draw), values=values) for x in lots)


def tuned(method, make_world, games, seed):
    """Return the world and the tuning that has played so many games in it."""
    lot = np.random.default_rng(seed)
    world = make_world(lot)
    tuning = method(games=games, engine="simulated", parameters=world.parameters, seed=seed)
    go_on(tuning, world, 0, lot)
    return world, tuning


def go_on(tuning, world, first_pair, lot):
    """Play a tuning's pairs from this one to its last."""
    pairs = tuning.games // 2
    asked = deque(map(tuning.ask, range(first_pair, min(first_pair + world.ahead, pairs))))
    for pair in range(first_pair, pairs):
        if pair + world.ahead < pairs:
            asked.append(tuning.ask(pair + world.ahead))
        tuning.tell(pair, play(world, asked.popleft(), lot))
        if isinstance(tuning, ModelTuner) and (tuning.is_fit_due or pair == pairs - 1):
            tuning.adopt(tuning.refit())


def remaining(world, tuning):
    """Return the Elo that the tuning's values lose, as an engine would be given them."""
    values = [one.parameter.rounded(one.value) for one in tuning.findings()]
    return float(world.loss(np.array(values)))


def at_start(world):
    return float(world.loss(np.array([one.start for one in world.parameters])))


def held(world, tuning):
    """Return, for each parameter that matters, whether its interval holds its optimum."""
    both = zip(tuning.findings(), world.optima, strict=True)
    return [one.interval[0] <= best <= one.interval[1] for one, best in both if not np.isnan(best)]
