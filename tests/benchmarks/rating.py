"""Simulates `rate` and a round robin, to compare the games they need for equally exact ratings.

The simulations are seeded, and errors are measured against the true ratings.
"""

from collections import defaultdict
from dataclasses import astuple
from itertools import combinations, pairwise
from random import Random

import numpy as np

from matches.models import ResultTally
from matches.rating.fit import Results, fit
from matches.services.ledger.forecast import Field, look_ahead
from matches.services.runs import rating_runs
from matches.services.runs.lifecycle import RunOwner
from registry.models import Engine
from registry.services import pools
from tests.benchmarks.statistics import chances
from tests.benchmarks.tools import report, seconds
from tests.matches.play import finish, take
from tests.support import TESTER

WAVE = 4
ADVANTAGE, DRAWS = 30, 0.3


def checkpoints(rng):
    """Return the true ratings of 60 checkpoints, whose gains level off at 3,000 Elo."""
    rising = 1 - np.exp(-3 * np.linspace(0, 1, 60))
    return 3000 * rising / rising[-1] + rng.normal(0, 15, 60)


# Each entry has a label, a function that draws the true ratings, the round robin's rounds, the
# target for `rate`'s share of those games, and a value for `--error`.
POOLS = [
    ("60 checkpoints on a curve of 3,000 points", checkpoints, 4, 0.4, 100),
    ("30 engines within 2,500", lambda rng: rng.uniform(0, 2500, 30), 8, 0.5, 100),
    ("20 engines within 200", lambda rng: rng.uniform(0, 200, 20), 8, 1, 40),
]


class Simulation:
    """Simulated games among engines whose true ratings are `truth`.

    With the same `seed`, the nth game of a pair always has the same result. Two methods of pairing
    can therefore be told apart in far fewer trials.
    """

    def __init__(self, truth, seed):
        self.truth = {f"e{n}": rating - truth.mean() for n, rating in enumerate(truth)}
        self.seed, self.games, self.rngs = seed, 0, {}
        self.counts = defaultdict(lambda: [0, 0, 0])

    def play(self, pairs, times=1):
        """Have each of the `pairs` of engines play `times` games with each colour."""
        for pair in pairs:
            for white, black in (pair, pair[::-1]):
                odds = chances(self.truth[white] - self.truth[black] + ADVANTAGE, DRAWS)
                if (white, black) not in self.rngs:
                    self.rngs[white, black] = Random(f"{self.seed} {white} {black}")
                for result in self.rngs[white, black].choices(range(3), odds, k=times):
                    self.counts[white, black][result] += 1
                self.games += times

    def field(self, **more):
        """Return the games so far as the `Field` that `look_ahead` plans from."""
        rows = [(*pair, *counts) for pair, counts in self.counts.items()]
        starts = dict.fromkeys(self.truth, 0.0)
        return Field(Results(*zip(*rows, strict=True)), starts, starts, starts, **more)

    def misses(self):
        """Fit the games, and return each engine's true error and whether its interval covers it."""
        field = self.field()
        found = fit(field.results, field.starts).ratings
        distances = np.array([abs(found[id].rating - truth) for id, truth in self.truth.items()])
        return distances, distances <= [found[id].error95 for id in self.truth]

    def rate(self, games=None, error=None):
        """Play the pairs that `rate` would choose, and return the last forecast.

        Stop once there are `games` games in all, or when no more pairs are planned, as when the
        target `error` is reached.
        """
        while not games or self.games < games:
            forecast = look_ahead(self.field(), WAVE, error, seed=self.games)
            if not forecast.pairs:
                return forecast
            self.play(forecast.pairs[: (games - self.games) // 2 if games else None])
        return forecast


def share_of_games(shape, rounds, trials, rng, shares=(0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.3)):
    """Return what share of a round robin's games `rate` needs for the same root mean square error.

    Also return the round robin's number of games, and the percentage of intervals that contain the
    truth at each of the `shares`. `shape` draws the true ratings for each trial.
    """
    robin, squares, held = [], defaultdict(list), defaultdict(list)
    for _ in range(trials):
        truth, seed = shape(rng), rng.random()
        everyone, chosen = Simulation(truth, seed), Simulation(truth, seed)
        everyone.play(combinations(everyone.truth, 2), rounds)
        robin += list(everyone.misses()[0] ** 2)
        for share in shares:
            chosen.rate(games=2 * round(share * everyone.games / 2))
            distances, holds = chosen.misses()
            squares[share] += list(distances**2)
            held[share] += list(holds)
    curve = np.log([np.mean(squares[share]) for share in shares])
    share = np.exp(np.interp(-np.log(np.mean(robin)), -curve, np.log(shares)))
    coverages = [100 * np.mean(hits) for hits in held.values()]
    return share, everyone.games, coverages


def measure(options):
    rng, trials = np.random.default_rng(1), max(2, int(100 * options.scale))
    for what, shape, rounds, target, error in POOLS:
        share, games, coverages = share_of_games(shape, rounds, trials, rng)
        report(f"{what}: of a round robin's {games:,} games", share, at_most=target)
        report("  intervals hold, at worst", min(coverages), "%", at_least=93)
        report("  and at best", max(coverages), "%", at_most=98)
        held, needed, forecasts = [], [], []
        for _ in range(trials):
            stopped = Simulation(shape(rng), rng.random())
            stopped.rate(games=20 * len(stopped.truth), error=error)
            forecasts.append(stopped.games + look_ahead(stopped.field(), WAVE, error).games_left)
            if not stopped.rate(error=error).obstacle:
                held += list(stopped.misses()[1])
                needed.append(stopped.games)
        report(
            f"  --error {error}: intervals hold", 100 * np.mean(held), "%", at_least=93, at_most=98
        )
        report(f"  after games ({trials - len(needed)} runs gave up)", np.median(needed))
        report("  as forecast after 40 games an engine", np.median(forecasts))

    large_pool(max(int(1000 * options.scale), 20), rng)


def large_pool(engines, rng):
    """Report how long planning takes in a pool with this many `engines`."""
    large = Simulation(rng.normal(0, 500, engines), 1)
    ids = sorted(large.truth, key=large.truth.get)
    large.play(pairwise(ids), 10)
    large.play(((ids[n], ids[rng.integers(n)]) for n in range(1, len(ids))), 10)
    field = large.field()
    planned = len(look_ahead(field, WAVE).pairs)
    report(
        f"Refit and plan {planned} pairs, {len(ids)} engines",
        seconds(lambda: look_ahead(field, WAVE), 3),
        "s",
    )
    report("A wave between fits, through the ledger", 1000 * wave_seconds(field), "ms", at_most=100)


def wave_seconds(field):
    """Return the seconds that the second slowest report takes in a `rate` run on `field`.

    A wave's last report also rates that wave and schedules the next, so the slowest reports include
    that work.
    """
    pool = pools.create("large", pools.Settings("chess"), actor=TESTER)
    Engine.objects.bulk_create(
        Engine(id=id, pool=pool, name=id, command=id, rating=0, initial_rating=0)
        for id in field.starts
    )
    ResultTally.objects.add_counts(
        {
            ("fit", w, b, ""): dict(zip(ResultTally.COUNTS, counts, strict=True))
            for w, b, *counts in zip(*astuple(field.results), strict=True)
        }
    )
    rating_runs.start(rating_runs.RateRequest(error=10), {}, RunOwner(jobs=WAVE), actor=TESTER)
    times = []
    for _ in range(20 * WAVE):
        match = take()
        times.append(seconds(lambda match=match: finish(match)))
    return sorted(times)[-2]
