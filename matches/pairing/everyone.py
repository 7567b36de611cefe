"""Global matchmaking: the pair with the least (max games, summed games, meetings, gap)."""

import heapq
from collections.abc import Iterator, Sequence, Set

from .wave import Player, Wave


def contenders(players: Sequence[Player], count: int) -> list[Player]:
    """The only players that `count` pairings can reach, so that no other history is needed.

    They seat at most 2 x count players, and always those with the fewest games.
    """
    games = sorted(player.games for player in players)[: 2 * count]
    return [player for player in players if player.games <= games[-1]]


def pairs(wave: Wave) -> Iterator[tuple[str, str]]:
    while len(wave.available) > 1:
        level = _least_played(wave, list(wave.available))
        if len(level) > 1:
            yield from _pair_off(wave, level)
            continue
        [last] = level
        next_level = _least_played(wave, [id for id in wave.available if id != last])
        yield last, wave.least({id: (wave.met(last, id), wave.gap(last, id)) for id in next_level})


def _least_played(wave: Wave, ids: list[str]) -> list[str]:
    fewest = min(map(wave.games.__getitem__, ids))
    return [id for id in ids if wave.games[id] == fewest]


def _pair_off(wave: Wave, level: list[str]) -> Iterator[tuple[str, str]]:
    """Pair players who have equally few games.

    A pairing lifts both out of the level and changes no key among the rest. Pairs are looked at
    from the closest on, so one that has never met is the best at once, and few are ever seen.
    """
    waiting, met_before = set(level), []
    for gap, lot, a, b in _by_gap(wave, level, waiting):
        if met := wave.met(a, b):
            met_before.append((met, gap, lot, a, b))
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
    """Each pair that is still waiting when its gap comes up, with a lot for exact ties."""
    ids, lot = list(level), wave.random.random
    wave.random.shuffle(ids)
    ids.sort(key=lambda id: wave.players[id].rating)
    ratings = [wave.players[id].rating for id in ids]
    heap = [(ratings[i + 1] - ratings[i], lot(), i, i + 1) for i in range(len(ids) - 1)]
    heapq.heapify(heap)
    while heap:
        gap, drawn, low, high = heapq.heappop(heap)
        if ids[low] in waiting and ids[high] in waiting:
            yield gap, drawn, ids[low], ids[high]
        if ids[low] in waiting and high + 1 < len(ids):
            heapq.heappush(heap, (ratings[high + 1] - ratings[low], lot(), low, high + 1))
