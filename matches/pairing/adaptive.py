"""The adaptive strategy: rate one engine quickly, against close and well-established opponents.

That engine is called the focus.
"""

import math
from collections.abc import Iterator

from .wave import Wave

PROXIMITY_SCALE = 200
"""The rating gap, in Elo, that divides an opponent's appeal by e."""
ESTABLISHED_GAMES = 40
"""The number of games from which an opponent's rating is fully trusted."""
BRACKETING_BONUS = 1.15
"""The factor on the appeal of the stronger opponents, or of the weaker ones, whichever have had
fewer games in this wave."""
EXPLORE_EVERY = 10
EXPLORE_WINDOW = 400
"""One in `EXPLORE_EVERY` games of the focus is against its least-met opponent within this many
Elo."""


def pairs(wave: Wave, focus: str) -> Iterator[tuple[str, str]]:
    """Yield `(focus, opponent)` for each next game, choosing close and established opponents.

    The caller must add each game to `wave` before it takes the next. The games end when the focus,
    or every opponent, has the most games that `Player.cap` allows in one wave.
    """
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
    """Return how good an opponent `other` is for `focus`. A higher number is better.

    The appeal rises with a close rating and with games behind that rating. It falls with earlier
    meetings and with games in this wave. It is the logarithm of the product of those four factors,
    because a large rating gap would round the product itself to zero.
    """
    confidence = 0.5 + 0.5 * min(1, math.sqrt(wave.players[other].games / ESTABLISHED_GAMES))
    repeats = (1 + wave.met(focus, other)) ** -0.25
    load = (1 + wave.load[other]) ** -0.5
    return -wave.gap(focus, other) / PROXIMITY_SCALE + math.log(repeats * confidence * load)


def _neglected_side(wave: Wave, above: list[str], below: list[str]) -> list[str]:
    """Return the available players of `above` or `below`, whichever has fewer games in the wave.

    The two lists hold the players rated above and below the focus. Return an empty list if both
    have equally many games, or if either has nobody available.
    """
    sides = [[id for id in side if id in wave.available] for side in (above, below)]
    loads = [sum(wave.load[id] for id in side) for side in sides]
    if not all(sides) or loads[0] == loads[1]:
        return []
    return sides[loads.index(min(loads))]


def _explore(wave: Wave, focus: str) -> str | None:
    """Return the least-met opponent within `EXPLORE_WINDOW`, if the focus is due for such a game.

    That is every tenth game of the focus. Return None for other games, or if nobody is that close.
    """
    if (wave.games[focus] + 1) % EXPLORE_EVERY:
        return None
    keys = {
        other: (wave.met(focus, other), wave.load[other], wave.games[other], gap)
        for other in wave.available
        if other != focus and (gap := wave.gap(focus, other)) <= EXPLORE_WINDOW
    }
    return wave.least(keys) if keys else None
