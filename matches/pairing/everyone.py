"""Matchmaking among all players, for games that have no focus engine.

The next game goes to the two players who have the fewest games. Ties go to the two who have met
least often, and then to the smallest rating gap.
"""

import heapq
from collections.abc import Iterator, Sequence, Set

from .wave import Player, Wave


def contenders(players: Sequence[Player], count: int) -> list[Player]:
    """Return the players who could be chosen for the next `count` games.

    Those games involve at most `2 * count` players, always the ones with the fewest games. The
    caller therefore need not load the other players' history.
    """
    games = sorted(player.games for player in players)[: 2 * count]
    return [player for player in players if player.games <= games[-1]]


def pairs(wave: Wave) -> Iterator[tuple[str, str]]:
    """Yield the two players of each next game, until fewer than two are available.

    The caller must add each game to `wave` before it takes the next.
    """
    while len(wave.available) > 1:
        level = _least_played(wave, list(wave.available))
        if len(level) > 1:
            yield from _pair_off(wave, level)
            continue
        [last] = level
        next_level = _least_played(wave, [id for id in wave.available if id != last])
        yield last, wave.least({id: (wave.met(last, id), wave.gap(last, id)) for id in next_level})


def _least_played(wave: Wave, ids: list[str]) -> list[str]:
    """Return the players among `ids` who are tied for the fewest games."""
    fewest = min(map(wave.games.__getitem__, ids))
    return [id for id in ids if wave.games[id] == fewest]


def _pair_off(wave: Wave, level: list[str]) -> Iterator[tuple[str, str]]:
    """Yield pairs from `level`, whose players have equally many games, using each at most once.

    A game takes both its players out of the level, and does not change how the remaining pairs
    rank. Pairs are examined from the smallest rating gap up. A pair that has never met is therefore
    the best one left and is taken at once, so few pairs are ever examined.
    """
    waiting, met_before = set(level), []
    for gap, tiebreak, a, b in _by_gap(wave, level, waiting):
        if met := wave.met(a, b):
            met_before.append((met, gap, tiebreak, a, b))
        else:
            waiting -= {a, b}
            yield a, b
    for _, _, _, a, b in sorted(met_before):
        if a in waiting and b in waiting:
            waiting -= {a, b}
            yield a, b


def _by_gap(
    wave: Wave, level: list[str], waiting: Set[str]
) -> Iterator[tuple[float, float, str, str]]:
    """Yield `(gap, tiebreak, a, b)` for the pairs of players in `level`, smallest rating gap first.

    `tiebreak` is a random number. A pair is skipped unless both players are still in `waiting`,
    from which the caller removes players as it goes.
    """
    ids, random = list(level), wave.random.random
    wave.random.shuffle(ids)
    ids.sort(key=lambda id: wave.players[id].rating)
    ratings = [wave.players[id].rating for id in ids]
    heap = [(ratings[i + 1] - ratings[i], random(), i, i + 1) for i in range(len(ids) - 1)]
    heapq.heapify(heap)
    while heap:
        gap, tiebreak, low, high = heapq.heappop(heap)
        if ids[low] in waiting and ids[high] in waiting:
            yield gap, tiebreak, ids[low], ids[high]
        if ids[low] in waiting and high + 1 < len(ids):
            heapq.heappush(heap, (ratings[high + 1] - ratings[low], random(), low, high + 1))
