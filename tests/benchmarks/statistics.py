"""Checks with seeded simulations that the intervals and the SPRT are as reliable as they claim."""

import math
import random
from collections import Counter
from functools import partial
from itertools import permutations, product

import numpy as np

from matches.experiments.base import PASSED, GameResult, Player
from matches.experiments.fixed import FixedRule
from matches.experiments.sprt import SprtTest
from matches.rating.elo import expected_score
from matches.rating.fit import Results, fit
from matches.rating.sprt import Sprt, estimate
from tests.benchmarks.tools import report


def chances(gap, draws):
    """Return the probabilities of a win, a draw and a loss for a player who is `gap` Elo stronger.

    `draws` is the draw rate between equal players.
    """
    score = expected_score(gap, 0)
    drawn = draws * 4 * score * (1 - score)
    drawn = min(drawn, 2 * score, 2 * (1 - score))
    return [max(score - drawn / 2, 0), drawn, max(1 - score - drawn / 2, 0)]


def close_round_robin(rng):
    """Return the true ratings of 8 close engines, and every (White, Black) among them."""
    return rng.normal(0, 80, 8), list(permutations(range(8), 2))


def wide_round_robin(rng):
    """Return the true ratings of 20 engines over 3,000 Elo, and every (White, Black) among them."""
    return np.linspace(0, 3000, 20) + rng.normal(0, 10, 20), list(permutations(range(20), 2))


def chain(versions, step):
    """Return a shape of this many `versions`, `step` Elo apart, that play only neighbours."""

    def shape(rng):
        links = [(n, n + 1) for n in range(versions - 1)]
        return np.arange(versions) * step, links + [(b, a) for a, b in links]

    return shape


# Each entry has a label, a shape, the games of each (White, Black), and the draw rate. A shape is a
# function that returns the true ratings and the (White, Black) pairs that play.
SHAPES = [
    *(
        ("8 close engines, 20 games a pair", close_round_robin, 10, draws)
        for draws in (0, 0.3, 0.6)
    ),
    ("20 engines within 3,000, 20 games a pair", wide_round_robin, 10, 0.3),
    ("A chain of 100 steps of 40, 400 games a step", chain(100, 40), 200, 0.3),
    ("A chain of 30 steps of 50, 40 games a step", chain(30, 50), 20, 0.3),
    ("A chain of 100 steps of 40, 100 games a step", chain(100, 40), 50, 0.6),
]


def coverage(shape, games, draws, trials, rng):
    """Simulate and fit `trials` pools of this `shape`, and return two measures of the fits.

    They are the percentage of intervals that contain the true rating, and the mean ratio of the
    fitted to the true gap between the strongest and the weakest engine.
    """
    covered, spans = [], []
    for _ in range(trials):
        truth, pairs = shape(rng)
        truth = truth - truth.mean()
        rows = [
            (w, b, *rng.multinomial(games, chances(truth[w] - truth[b] + 30, draws)))
            for w, b in pairs
        ]
        starts = dict.fromkeys(range(len(truth)), 0.0)
        found = fit(Results(*zip(*rows, strict=True)), starts).ratings
        covered += [abs(f.rating - truth[id]) <= f.error95 for id, f in found.items()]
        spans.append((found[truth.argmax()].rating - found[truth.argmin()].rating) / np.ptp(truth))
    return 100 * np.mean(covered), np.mean(spans)


def pair_coverage(pairs, gap, draws, trials, rng):
    """Return the percentage of simulated tests whose Elo interval contains the true `gap`.

    Each of the `trials` is a test of this many `pairs`, with the draw rate `draws`.
    """
    points = rng.choice([2, 1, 0], (trials, pairs, 2), p=chances(gap, draws)).sum(axis=2)
    found = (estimate(np.bincount(row, minlength=5).tolist()) for row in points)
    return 100 * np.mean(
        [(e.low is None or e.low <= gap) and (e.high is None or gap <= e.high) for e in found]
    )


def simulate(experiment, play):
    """Play `experiment` to its end, and return its verdict's name and its number of games.

    `play` is given the two players of a pair, and returns the first one's half points in each game.
    """
    for pair in range(experiment.games // 2):
        experiment.tell(pair, tuple(map(GameResult, play(*experiment.ask(pair)))))
        if verdict := experiment.verdict():
            return verdict.name, 2 * pair + 2
    return "", experiment.games


def gates(rule, gap, trials, rng):
    """Simulate `trials` gates of a candidate that is `gap` Elo stronger, with 30% draws.

    `rule` builds the gate's test. Return the percentage promoted, and the mean number of games.
    """
    verdicts, games, weights = Counter(), 0, chances(gap, 0.3)
    for _ in range(trials):
        test = rule(new=Player("candidate"), base=Player("champion"))
        verdict, played = simulate(test, lambda *_: rng.choices([2, 1, 0], weights, k=2))
        verdicts[verdict] += 1
        games += played
    return 100 * verdicts[PASSED] / trials, games / trials


def measure(options):
    rng, trials = np.random.default_rng(1), int(2000 * options.scale)
    for what, shape, games, draws in SHAPES:
        held, span = coverage(shape, games, draws, trials, rng)
        report(f"{what}, {draws:.0%} draws: intervals hold", held, "%", at_least=93, at_most=98)
        report("  fitted over true span", span)
    cases = product((1, 2, 5, 20, 100, 1000), (0, 100, 400), (0, 0.3, 0.9))
    worst = min(pair_coverage(*case, trials, rng) for case in cases)
    report("A test's interval holds, at worst", worst, "%", at_least=93)

    # The rates are estimates, so they may exceed 5% by two standard errors.
    allowed = round(5 + 200 * math.sqrt(0.05 * 0.95 / trials), 1)
    rule, gate_rng = partial(SprtTest, games=100_000, sprt=Sprt(0, 30)), random.Random(1)
    report(
        "SPRT 0 to 30 promotes an equal engine",
        gates(rule, 0, trials, gate_rng)[0],
        "%",
        at_most=allowed,
    )
    report(
        "  and rejects one 30 Elo stronger",
        100 - gates(rule, 30, trials, gate_rng)[0],
        "%",
        at_most=allowed,
    )
    matching = partial(SprtTest, games=100_000, sprt=Sprt(0, 70, alpha=0.0075, beta=0.0095))
    for gap in (0, 20, 35, 50, 70):
        (fixed, _), (promoted, games) = (
            gates(r, gap, trials, gate_rng) for r in (partial(FixedRule, games=400), matching)
        )
        print(
            f"{gap:+} Elo: the fixed rule promotes {fixed:.1f}%; "
            f"SPRT 0 to 70 {promoted:.1f}%, in {games:.0f} games"
        )
