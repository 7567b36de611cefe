"""What matchmaking knows: the eligible players, their history, and the wave so far."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, Protocol


class Meetings(Protocol):
    """Games so far for each (White, Black)."""

    def get(self, pair: tuple[str, str], default: int, /) -> int: ...


class Player(NamedTuple):
    id: str
    rating: float
    games: int = 0
    whites: int = 0
    cap: int = 0
    """The most games it may have in one wave; 0 is no cap."""


@dataclass(frozen=True)
class Pairing:
    white: str
    black: str


class Wave:
    """Counts that rise with each pairing, so that a wave balances itself."""

    def __init__(self, players: Iterable[Player], meetings: Meetings, seed: int) -> None:
        self.players = {player.id: player for player in sorted(players, key=lambda p: p.id)}
        self.games = {id: player.games for id, player in self.players.items()}
        self.whites = {id: player.whites for id, player in self.players.items()}
        self.load = dict.fromkeys(self.players, 0)
        self.available = dict(self.players)
        self._before, self._added = meetings, Counter[tuple[str, str]]()
        self.random = Random(seed)

    def met(self, a: str, b: str) -> int:
        return self.as_white(a, b) + self.as_white(b, a)

    def as_white(self, white: str, black: str) -> int:
        return self._before.get((white, black), 0) + self._added.get((white, black), 0)

    def gap(self, a: str, b: str) -> float:
        return abs(self.players[a].rating - self.players[b].rating)

    def least(self, keys: Mapping[str, tuple[float, ...]] | Mapping[str, float]) -> str:
        """The player with the least key; exact ties go to the seeded generator."""
        best = min(keys.values())
        return self.random.choice([id for id, key in keys.items() if key == best])

    def add(self, pairing: Pairing) -> None:
        self._added[pairing.white, pairing.black] += 1
        self.whites[pairing.white] += 1
        for id in (pairing.white, pairing.black):
            self.games[id] += 1
            self.load[id] += 1
            if self.load[id] == self.players[id].cap:
                del self.available[id]
