"""Whether one machine's games go wrong far more often than other machines' games of the same kind.

The test is the G-test of two proportions (Sokal and Rohlf, Biometry, chapter 17).
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

MIN_FAULTS = 5
TIMES_THE_USUAL = 2
# Chance gives as much about four times in a million.
MIN_G = 20


class Game(NamedTuple):
    players: frozenset[Hashable]
    faulty: bool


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


def compare(own: Iterable[Game], others: Iterable[Game]) -> Rates:
    """A game is expected to fail as often as its less reliable player's games do elsewhere."""
    elsewhere = Counter(others)
    games, faults = Counter[Hashable](), Counter[Hashable]()
    for game, number in elsewhere.items():
        for player in game.players:
            games[player] += number
            faults[player] += number * game.faulty
    compared = [game for game in own if game.players <= games.keys()]
    if not compared:
        return Rates(0, 0, 0.0, 0)
    expected = sum(max(faults[one] / games[one] for one in game.players) for game in compared)
    # The others' record is as sure as that of the least tried player in a game that failed here.
    tried = [min(games[one] for one in game.players) for game in compared if game.faulty]
    return Rates(len(tried), len(compared), expected / len(compared), _typical(tried))


def _typical(sizes: list[int]) -> int:
    return sorted(sizes)[len(sizes) // 2] if sizes else 0


def _log_likelihood(faults: float, games: int) -> float:
    return sum(part * math.log(part / games) for part in (faults, games - faults) if part > 0)
