"""The data that matchmaking works on: the players, their history, and the wave so far.

A wave is a batch of games that are paired together, from the same ratings.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, Protocol


class Meetings(Protocol):
    """A lookup of the number of games so far for each (White, Black). A dict will do."""

    def get(self, pair: tuple[str, str], default: int, /) -> int: ...


class Player(NamedTuple):
    """An engine that may be paired, with its numbers of games so far, in all and as White."""

    id: str
    rating: float
    games: int = 0
    whites: int = 0
    cap: int = 0
    """The maximum number of its games in one wave. 0 means no limit."""


@dataclass(frozen=True)
class Pairing:
    white: str
    black: str


class Wave:
    """A batch of games that is being paired.

    Its counts include both earlier games and the pairings added so far, so each choice allows for
    the ones before it.
    """

    def __init__(self, players: Iterable[Player], meetings: Meetings, seed: int) -> None:
        self.players = {player.id: player for player in sorted(players, key=lambda p: p.id)}
        self.games = {id: player.games for id, player in self.players.items()}
        self.whites = {id: player.whites for id, player in self.players.items()}
        self.load = dict.fromkeys(self.players, 0)
        """Each player's number of games in this wave."""
        self.available = dict(self.players)
        """The players that have not reached their cap."""
        self._before, self._added = meetings, Counter[tuple[str, str]]()
        self.random = Random(seed)

    def met(self, a: str, b: str) -> int:
        """Return the number of games between `a` and `b`, with either colour."""
        return self.as_white(a, b) + self.as_white(b, a)

    def as_white(self, white: str, black: str) -> int:
        """Return the number of games in which `white` has had White against `black`."""
        return self._before.get((white, black), 0) + self._added.get((white, black), 0)

    def gap(self, a: str, b: str) -> float:
        """Return the absolute difference between the ratings of `a` and `b`."""
        return abs(self.players[a].rating - self.players[b].rating)

    def least(self, keys: Mapping[str, tuple[float, ...]] | Mapping[str, float]) -> str:
        """Return the ID that has the smallest value in `keys`. Ties are broken at random."""
        best = min(keys.values())
        return self.random.choice([id for id, key in keys.items() if key == best])

    def add(self, pairing: Pairing) -> None:
        """Count a game in the wave. A player that reaches its cap leaves `available`."""
        self._added[pairing.white, pairing.black] += 1
        self.whites[pairing.white] += 1
        for id in (pairing.white, pairing.black):
            self.games[id] += 1
            self.load[id] += 1
            if self.load[id] == self.players[id].cap:
                del self.available[id]
