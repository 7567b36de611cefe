"""Detects a machine whose games fail far more often than the same players' games elsewhere.

The test is the G-test of two proportions (Sokal and Rohlf, Biometry, chapter 17).
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low
from typing import NamedTuple

MIN_FAULTS = 5
"""The minimum number of failed games for a machine to count as an outlier."""
EARLIER_GAMES = 24
"""How many of a player's games elsewhere are used from before the machine's first fault."""
TIMES_THE_USUAL = 2
"""An outlier has at least this multiple of the expected number of faults."""
MIN_G = 20
"""The G statistic that an outlier exceeds. Chance alone gives such an excess of faults about four
times in a million."""


class Game(NamedTuple):
    """One game of the history in which a machine is compared with the others."""

    players: frozenset[Hashable]
    faulty: bool
    """Whether the game failed: it was forfeited or void."""
    own: bool
    """Whether the machine under examination played the game."""


@dataclass(frozen=True)
class Rates:
    """A machine's faults, and the rate of faults that the other machines lead one to expect.

    `faults` and `games` count only the machine's games whose players have also played elsewhere.
    """

    faults: int
    games: int
    usual: float
    """The expected share of failed games, judging by the other machines."""
    other_games: int
    """The size of the sample behind `usual`, in games on other machines."""

    @property
    def is_far_above(self) -> bool:
        """Whether the machine has far more faults than expected, and more than chance explains."""
        if self.faults < max(MIN_FAULTS, TIMES_THE_USUAL * self.usual * self.games):
            return False
        theirs = self.usual * self.other_games
        apart = _log_likelihood(self.faults, self.games) + _log_likelihood(theirs, self.other_games)
        together = _log_likelihood(self.faults + theirs, self.games + self.other_games)
        return 2 * (apart - together) > MIN_G


def compare(history: Sequence[Game]) -> Rates:
    """Return the fault rates of one machine and of the others, from the games in `history`.

    `history` has the oldest game first. The machine's games count from its first fault on, and only
    if their players have also played elsewhere. Each is expected to fail as often as the games of
    its less reliable player do on other machines.

    The other machines' games from before that fault never lower the expectation. Otherwise an
    engine that breaks everywhere at once would get each machine blamed in turn.
    """
    first = next((at for at, game in enumerate(history) if game.own and game.faulty), len(history))
    before, since = _elsewhere(history[:first]), _elsewhere(history[first:])
    records = {
        player: before[player][-EARLIER_GAMES:] + since[player] for player in {*before, *since}
    }
    usual = {
        player: max(fmean(record), fmean(since[player] or [0]))
        for player, record in records.items()
    }
    compared = [game for game in history[first:] if game.own and game.players <= usual.keys()]
    # For each game that failed here, the evidence from elsewhere is only as large as the record of
    # the player with fewer games.
    sample_sizes = [
        min(len(records[player]) for player in game.players) for game in compared if game.faulty
    ]
    if not sample_sizes:
        return Rates(0, len(compared), 0.0, 0)
    expected = fmean(max(usual[player] for player in game.players) for game in compared)
    return Rates(len(sample_sizes), len(compared), expected, median_low(sample_sizes))


def _elsewhere(history: Sequence[Game]) -> defaultdict[Hashable, list[bool]]:
    """Return, for each player, whether each of its games on the other machines failed."""
    found = defaultdict(list)
    for game in history:
        if not game.own:
            for player in game.players:
                found[player].append(game.faulty)
    return found


def _log_likelihood(faults: float, games: int) -> float:
    """Return the binomial log-likelihood of `faults` in `games`, at the rate `faults / games`."""
    return sum(part * math.log(part / games) for part in (faults, games - faults) if part > 0)
