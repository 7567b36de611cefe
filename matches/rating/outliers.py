"""Whether one machine's games go wrong far more often than other machines' games of the same kind.

The test is the G-test of two proportions (Sokal and Rohlf, Biometry, chapter 17).
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low
from typing import NamedTuple

MIN_FAULTS = 5
EARLIER_GAMES = 24
TIMES_THE_USUAL = 2
# Chance gives as much about four times in a million.
MIN_G = 20


class Game(NamedTuple):
    players: frozenset[Hashable]
    faulty: bool
    own: bool
    """The machine in question played it."""


@dataclass(frozen=True)
class Rates:
    """Of those games whose players have also played elsewhere."""

    faults: int
    games: int
    usual: float
    """The share of faults that the others' games let one expect."""
    other_games: int

    @property
    def is_far_above(self) -> bool:
        if self.faults < max(MIN_FAULTS, TIMES_THE_USUAL * self.usual * self.games):
            return False
        theirs = self.usual * self.other_games
        apart = _log_likelihood(self.faults, self.games) + _log_likelihood(theirs, self.other_games)
        together = _log_likelihood(self.faults + theirs, self.games + self.other_games)
        return 2 * (apart - together) > MIN_G


def compare(history: Sequence[Game]) -> Rates:
    """From the machine's first fault on, oldest first. A game is expected to fail as often as its
    less reliable player's games do elsewhere.

    The others' earlier games never lower that expectation, or an engine that
    breaks everywhere at once would put the blame on each machine in turn.
    """
    first = next((at for at, game in enumerate(history) if game.own and game.faulty), len(history))
    before, since = _elsewhere(history[:first]), _elsewhere(history[first:])
    records = {one: before[one][-EARLIER_GAMES:] + since[one] for one in {*before, *since}}
    usual = {one: max(fmean(record), fmean(since[one] or [0])) for one, record in records.items()}
    compared = [game for game in history[first:] if game.own and game.players <= usual.keys()]
    # The others' record is as sure as that of the least tried player in a game that failed here.
    tried = [min(len(records[one]) for one in game.players) for game in compared if game.faulty]
    if not tried:
        return Rates(0, len(compared), 0.0, 0)
    expected = fmean(max(usual[one] for one in game.players) for game in compared)
    return Rates(len(tried), len(compared), expected, median_low(tried))


def _elsewhere(history: Sequence[Game]) -> defaultdict[Hashable, list[bool]]:
    """For each player, whether each of its games on other machines failed."""
    found = defaultdict(list)
    for game in history:
        if not game.own:
            for player in game.players:
                found[player].append(game.faulty)
    return found


def _log_likelihood(faults: float, games: int) -> float:
    return sum(part * math.log(part / games) for part in (faults, games - faults) if part > 0)
