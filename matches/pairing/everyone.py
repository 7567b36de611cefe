"""Global matchmaking: the pair with the least (max games, summed games, meetings, gap)."""

from collections.abc import Iterator, Sequence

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

    A pairing lifts both out of the level and changes no key among the rest, so one sort serves
    the whole level.
    """
    met, lot = wave.meetings.get, wave.random.random
    rated = [(id, wave.players[id].rating) for id in level]
    ranked = sorted(
        (met((a, b), 0) + met((b, a), 0), abs(rating_a - rating_b), lot(), a, b)
        for i, (a, rating_a) in enumerate(rated)
        for b, rating_b in rated[i + 1 :]
    )
    waiting = set(level)
    for _, _, _, a, b in ranked:
        if a in waiting and b in waiting:
            waiting -= {a, b}
            yield a, b
