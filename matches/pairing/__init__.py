"""Matchmaking: from players and their history to the next games."""

from collections.abc import Iterable
from itertools import islice

from . import adaptive, colours, coverage, everyone
from .everyone import contenders
from .wave import Meetings, Pairing, Player, Wave

__all__ = ["STRATEGIES", "Meetings", "Pairing", "Player", "contenders", "plan"]

STRATEGIES = {"adaptive": adaptive.pairs, "coverage": coverage.pairs}


def plan(
    players: Iterable[Player],
    meetings: Meetings,
    count: int,
    *,
    focus: str | None = None,
    strategy: str | None = None,
    seed: int = 0,
) -> list[Pairing]:
    """Up to `count` games; fewer when caps leave nobody to pair."""
    wave = Wave(players, meetings, seed)
    pairs = STRATEGIES[strategy or "adaptive"](wave, focus) if focus else everyone.pairs(wave)
    planned = []
    for a, b in islice(pairs, count):
        planned.append(colours.assign(wave, a, b))
        wave.add(planned[-1])
    return planned
