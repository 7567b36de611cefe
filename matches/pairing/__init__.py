"""Matchmaking: chooses the next games from the players' ratings and their games so far."""

from collections.abc import Iterable
from itertools import islice

from . import adaptive, colours, coverage, everyone
from .everyone import contenders
from .wave import Meetings, Pairing, Player, Wave

__all__ = ["STRATEGIES", "Meetings", "Pairing", "Player", "contenders", "plan"]

STRATEGIES = {"adaptive": adaptive.pairs, "coverage": coverage.pairs}
"""The ways to choose opponents for one engine, by name."""


def plan(
    players: Iterable[Player],
    meetings: Meetings,
    count: int,
    *,
    focus: str | None = None,
    strategy: str | None = None,
    seed: int = 0,
) -> list[Pairing]:
    """Return the pairings of the next `count` games, or fewer if too few players are left.

    A player drops out once it has `Player.cap` of these games. With a `focus`, that engine plays in
    every game, and `strategy` names how its opponents are chosen (by default `adaptive`). Without
    one, the players with the fewest games are paired. `seed` decides ties, so equal arguments give
    equal pairings.
    """
    wave = Wave(players, meetings, seed)
    pairs = STRATEGIES[strategy or "adaptive"](wave, focus) if focus else everyone.pairs(wave)
    planned = []
    for a, b in islice(pairs, count):
        planned.append(colours.assign(wave, a, b))
        wave.add(planned[-1])
    return planned
