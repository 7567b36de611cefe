"""Adaptive: place one engine quickly, against close and well-known opponents."""

import math
from collections.abc import Iterator

from .wave import Wave

PROXIMITY_SCALE = 200
ESTABLISHED_GAMES = 40
BRACKETING_BONUS = 1.15
EXPLORE_EVERY = 10
EXPLORE_WINDOW = 400


def pairs(wave: Wave, focus: str) -> Iterator[tuple[str, str]]:
    rating = wave.players[focus].rating
    above = [id for id, player in wave.players.items() if player.rating > rating]
    below = [id for id, player in wave.players.items() if player.rating < rating]
    appeal = {other: _appeal(wave, focus, other) for other in wave.available if other != focus}
    while focus in wave.available and appeal:
        opponent = _explore(wave, focus)
        if opponent is None:
            favoured = _neglected_side(wave, above, below)
            bonus = {id: appeal[id] + math.log(BRACKETING_BONUS) for id in favoured}
            opponent = wave.least({id: -value for id, value in (appeal | bonus).items()})
        yield focus, opponent
        appeal[opponent] = _appeal(wave, focus, opponent)
        if opponent not in wave.available:
            del appeal[opponent]


def _appeal(wave: Wave, focus: str, other: str) -> float:
    """The logarithm of proximity x repeats x confidence x load, which no gap rounds to zero."""
    confidence = 0.5 + 0.5 * min(1, math.sqrt(wave.players[other].games / ESTABLISHED_GAMES))
    repeats = (1 + wave.met(focus, other)) ** -0.25
    load = (1 + wave.load[other]) ** -0.5
    return -wave.gap(focus, other) / PROXIMITY_SCALE + math.log(repeats * confidence * load)


def _neglected_side(wave: Wave, above: list[str], below: list[str]) -> list[str]:
    """The eligible opponents on the side of the focus rating with fewer games in this wave."""
    sides = [[id for id in side if id in wave.available] for side in (above, below)]
    loads = [sum(wave.load[id] for id in side) for side in sides]
    if not all(sides) or loads[0] == loads[1]:
        return []
    return sides[loads.index(min(loads))]


def _explore(wave: Wave, focus: str) -> str | None:
    """On every tenth game, the least-tested opponent within the window."""
    if (wave.games[focus] + 1) % EXPLORE_EVERY:
        return None
    keys = {
        other: (wave.met(focus, other), wave.load[other], wave.games[other], gap)
        for other in wave.available
        if other != focus and (gap := wave.gap(focus, other)) <= EXPLORE_WINDOW
    }
    return wave.least(keys) if keys else None
