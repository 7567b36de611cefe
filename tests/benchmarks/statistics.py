"""Seeded simulations: are the intervals and the SPRT as reliable as they claim?"""

import math
import random
from collections import Counter
from itertools import permutations

import numpy as np

from matches.rating import gate
from matches.rating.elo import expected_score
from matches.rating.fit import Results, fit
from matches.rating.sprt import Sprt
from tests.benchmarks.tools import report, seconds


def chances(gap, draws):
    """Of a win, a draw and a loss. Draws are `draws` of the games between equals."""
    score = expected_score(gap, 0)
    drawn = draws * 4 * score * (1 - score)
    drawn = min(drawn, 2 * score, 2 * (1 - score))
    return [max(score - drawn / 2, 0), drawn, max(1 - score - drawn / 2, 0)]


def coverage(draws, trials, lot):
    covered = []
    for _ in range(trials):
        truth = lot.normal(0, 80, 8)
        truth -= truth.mean()
        rows = [
            (str(w), str(b), *lot.multinomial(10, chances(truth[w] - truth[b] + 30, draws)))
            for w, b in permutations(range(8), 2)
        ]
        found = fit(
            Results(*zip(*rows, strict=True)), dict.fromkeys(map(str, range(8)), 0.0)
        ).ratings
        covered += [abs(f.rating - truth[int(id)]) <= f.error95 for id, f in found.items()]
    return 100 * np.mean(covered)


def gates(rule, gap, trials, lot):
    """The share promoted, and the mean number of games, with 30% draws."""
    verdicts, games, weights = Counter(), 0, chances(gap, 0.3)
    for _ in range(trials):
        score, verdict = gate.Score(), None
        while not verdict:
            score = gate.add_pair(
                rule, score, *map(gate.Game, lot.choices([2, 1, 0], weights, k=2))
            )
            verdict = gate.verdict(rule, score)
        verdicts[verdict.name] += 1
        games += score.games
    return 100 * verdicts[gate.PROMOTED] / trials, games / trials


def measure(options):
    lot, trials = np.random.default_rng(1), int(2000 * options.scale)
    for draws in (0, 0.3, 0.6):
        report(
            f"95% intervals cover, at {draws:.0%} draws",
            coverage(draws, trials, lot),
            "%",
            at_least=93,
            at_most=97,
        )

    # The rates are estimates, so they may exceed 5% by two standard errors.
    allowed = round(5 + 200 * math.sqrt(0.05 * 0.95 / trials), 1)
    rule, dice = gate.Rule(100_000, sprt=Sprt(0, 30)), random.Random(1)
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
    matching = gate.Rule(100_000, sprt=Sprt(0, 70, alpha=0.0075, beta=0.0095))
    for gap in (0, 20, 35, 50, 70):
        (fixed, _), (promoted, games) = (
            gates(r, gap, trials, dice) for r in (gate.Rule(400), matching)
        )
        print(
            f"{gap:+} Elo: the fixed rule promotes {fixed:.1f}%; "
            f"SPRT 0 to 70 {promoted:.1f}%, in {games:.0f} games"
        )

    engines = int(2000 * options.scale)
    truth = lot.normal(0, 300, engines)
    pairs = {tuple(lot.choice(engines, 2, replace=False)) for _ in range(50 * engines)}
    rows = [
        (str(w), str(b), *lot.multinomial(10, chances(truth[w] - truth[b], 0.3))) for w, b in pairs
    ]
    results = Results(*zip(*rows, strict=True))
    starts = dict.fromkeys(map(str, range(engines)), 1500.0)
    report(
        f"Fit with errors, {engines} engines",
        seconds(lambda: fit(results, starts), 3),
        "s",
        at_most=5,
    )
