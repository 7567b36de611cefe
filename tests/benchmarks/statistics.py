"""Seeded simulations: are the intervals and the SPRT as reliable as they claim?"""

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
    """Of a win, a draw and a loss. Draws are `draws` of the games between equals."""
    score = expected_score(gap, 0)
    drawn = draws * 4 * score * (1 - score)
    drawn = min(drawn, 2 * score, 2 * (1 - score))
    return [max(score - drawn / 2, 0), drawn, max(1 - score - drawn / 2, 0)]


def close_round_robin(lot):
    return lot.normal(0, 80, 8), list(permutations(range(8), 2))


def wide_round_robin(lot):
    return np.linspace(0, 3000, 20) + lot.normal(0, 10, 20), list(permutations(range(20), 2))


def chain(versions, step):
    def shape(lot):
        links = [(n, n + 1) for n in range(versions - 1)]
        return np.arange(versions) * step, links + [(b, a) for a, b in links]

    return shape


# What is measured, its engines and ordered pairs, the games of each such pair, and the draws.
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


def coverage(shape, games, draws, trials, lot):
    """The share of intervals that hold the truth, and the fitted over the true span."""
    covered, spans = [], []
    for _ in range(trials):
        truth, pairs = shape(lot)
        truth = truth - truth.mean()
        rows = [
            (w, b, *lot.multinomial(games, chances(truth[w] - truth[b] + 30, draws)))
            for w, b in pairs
        ]
        starts = dict.fromkeys(range(len(truth)), 0.0)
        found = fit(Results(*zip(*rows, strict=True)), starts).ratings
        covered += [abs(f.rating - truth[id]) <= f.error95 for id, f in found.items()]
        spans.append((found[truth.argmax()].rating - found[truth.argmin()].rating) / np.ptp(truth))
    return 100 * np.mean(covered), np.mean(spans)


def pair_coverage(pairs, gap, draws, trials, lot):
    """The share of a test's intervals that hold the truth."""
    points = lot.choice([2, 1, 0], (trials, pairs, 2), p=chances(gap, draws)).sum(axis=2)
    found = (estimate(np.bincount(row, minlength=5).tolist()) for row in points)
    return 100 * np.mean(
        [(e.low is None or e.low <= gap) and (e.high is None or gap <= e.high) for e in found]
    )


def simulate(experiment, play):
    """Play an experiment to its end, and return its verdict and its number of games.

    `play` is given the two players of a pair, and returns the first one's half points in each game.
    """
    for pair in range(experiment.games // 2):
        experiment.tell(pair, tuple(map(GameResult, play(*experiment.ask(pair)))))
        if verdict := experiment.verdict():
            return verdict.name, 2 * pair + 2
    return "", experiment.games


def gates(rule, gap, trials, lot):
    """The share promoted, and the mean number of games, with 30% draws."""
    verdicts, games, weights = Counter(), 0, chances(gap, 0.3)
    for _ in range(trials):
        test = rule(new=Player("candidate"), base=Player("champion"))
        verdict, played = simulate(test, lambda *_: lot.choices([2, 1, 0], weights, k=2))
        verdicts[verdict] += 1
        games += played
    return 100 * verdicts[PASSED] / trials, games / trials


def measure(options):
    lot, trials = np.random.default_rng(1), int(2000 * options.scale)
    for what, shape, games, draws in SHAPES:
        held, span = coverage(shape, games, draws, trials, lot)
        report(f"{what}, {draws:.0%} draws: intervals hold", held, "%", at_least=93, at_most=98)
        report("  fitted over true span", span)
    cases = product((1, 2, 5, 20, 100, 1000), (0, 100, 400), (0, 0.3, 0.9))
    worst = min(pair_coverage(*case, trials, lot) for case in cases)
    report("A test's interval holds, at worst", worst, "%", at_least=93)

    # The rates are estimates, so they may exceed 5% by two standard errors.
    allowed = round(5 + 200 * math.sqrt(0.05 * 0.95 / trials), 1)
    rule, dice = partial(SprtTest, games=100_000, sprt=Sprt(0, 30)), random.Random(1)
    report(
        "SPRT 0 to 30 promotes an equal engine",
        gates(rule, 0, trials, dice)[0],
        "%",
        at_most=allowed,
    )
    report(
        "  and rejects one 30 Elo stronger",
        100 - gates(rule, 30, trials, dice)[0],
        "%",
        at_most=allowed,
    )
    matching = partial(SprtTest, games=100_000, sprt=Sprt(0, 70, alpha=0.0075, beta=0.0095))
    for gap in (0, 20, 35, 50, 70):
        (fixed, _), (promoted, games) = (
            gates(r, gap, trials, dice) for r in (partial(FixedRule, games=400), matching)
        )
        print(
            f"{gap:+} Elo: the fixed rule promotes {fixed:.1f}%; "
            f"SPRT 0 to 70 {promoted:.1f}%, in {games:.0f} games"
        )
