"""Simulates training loops, to check that the last champion's fitted rating is its true one.

The simulations are seeded. The gates, the fit and the choice of the fresh games that rate a gate's
winner are the product's own.
"""

from collections import defaultdict
from functools import partial
from random import Random
from statistics import fmean

from matches.experiments.base import PASSED, Player
from matches.experiments.fixed import FixedRule
from matches.rating.fit import Results, fit
from matches.services.ledger.forecast import Field, look_ahead
from matches.services.runs import rating_games
from tests.benchmarks.statistics import chances, simulate
from tests.benchmarks.tools import report

CHECKPOINTS, WAVE = 100, 16
ADVANTAGE, DRAWS = 30, 0.3
# Each entry has a label, the Elo that each checkpoint gains, and the gate's test.
TRAININGS = [
    ("No learning, gates of 40 games at 50%", 0, partial(FixedRule, games=40, threshold="1/2")),
    ("5 Elo a checkpoint, the default gate", 5, partial(FixedRule, games=400)),
    ("50 Elo a checkpoint, the default gate", 50, partial(FixedRule, games=400)),
]


class Training:
    """A simulated training loop. Each checkpoint gains `gain` Elo and is gated by `rule`."""

    def __init__(self, gain, rule, seed):
        self.truth = {f"e{n}": gain * n for n in range(CHECKPOINTS + 1)}
        self.rule, self.rng, self.champions = rule, Random(seed), ["e0"]
        self.fitted, self.all_gates = [], []
        """`fitted` has the games that the product would fit, and `all_gates` those of every
        gate."""
        self.gate_games = self.fresh_games = 0

    def pair(self, one, other):
        """Simulate a game with each colour. Return each as (White, Black, White's half points)."""
        games = []
        for white, black in ((one, other), (other, one)):
            odds = chances(self.truth[white] - self.truth[black] + ADVANTAGE, DRAWS)
            games.append((white, black, *self.rng.choices([2, 1, 0], odds)))
        return games

    def gate(self, candidate):
        """Test `candidate` against the champion.

        If it passes, promote it and play its fresh games.
        """
        games, champion = [], self.champions[-1]

        def play(new, base):
            games.extend(self.pair(new.engine, base.engine))
            return games[-2][2], 2 - games[-1][2]

        verdict, _ = simulate(self.rule(new=Player(candidate), base=Player(champion)), play)
        self.all_gates += games
        self.gate_games += len(games)
        if verdict == PASSED:
            self.champions.append(candidate)
            self.rate(candidate, champion, rating_games.games_after(len(games)) // 2)
        else:
            self.fitted += games

    def rate(self, winner, beaten, pairs):
        """Play this many `pairs` of fresh games to rate `winner`, which has beaten `beaten`."""
        players, starts = self.champions[-rating_games.LATEST_CHAMPIONS :], self.starts()
        while pairs:
            field = Field(results(self.fitted), starts, players, [winner], parents={winner: beaten})
            for chosen in look_ahead(field, WAVE, seed=self.fresh_games).pairs[:pairs]:
                self.fitted += self.pair(*chosen)
                pairs, self.fresh_games = pairs - 1, self.fresh_games + 2

    def starts(self):
        return dict.fromkeys(self.truth, 0.0)

    def last_champion(self, games):
        """Fit `games`, and return the last champion's true rating, fitted rating and 95% error.

        The ratings are relative to the first engine.
        """
        found = fit(results(games), self.starts(), {"e0": 0}).ratings[self.champions[-1]]
        return self.truth[self.champions[-1]], found.rating, found.error95


def results(games):
    """Return the fit's `Results` for `games`, each given as (White, Black, White's half points)."""
    counts = defaultdict(lambda: [0, 0, 0])
    for white, black, half_points in games:
        counts[white, black][2 - half_points] += 1
    return Results(*zip(*((*pair, *row) for pair, row in counts.items()), strict=True))


def measure(options):
    trials = max(int(100 * options.scale), 1)
    for what, gain, rule in TRAININGS:
        with_gates, with_fresh, extra = [], [], []
        for seed in range(trials):
            training = Training(gain, rule, seed)
            for candidate in list(training.truth)[1:]:
                training.gate(candidate)
            with_gates.append(training.last_champion(training.all_gates))
            with_fresh.append(training.last_champion(training.fitted))
            extra.append(100 * training.fresh_games / training.gate_games)
        report(f"{what}: the last champion, truly", fmean(truth for truth, _, _ in with_fresh))
        for name, found, target in (
            ("from all the gates' games", with_gates, {}),
            ("with fresh games", with_fresh, {"at_least": 90}),
        ):
            report(f"  fitted {name}", fmean(rating for _, rating, _ in found))
            report("    its error", fmean(error for _, _, error in found))
            held = fmean(abs(rating - truth) <= error for truth, rating, error in found)
            report("    its interval holds", 100 * held, "%", **target)
        report("  extra games", fmean(extra), "%")
