"""The coverage strategy: one engine meets every opponent once before it meets any twice."""

from collections.abc import Iterator

from .wave import Wave


def pairs(wave: Wave, focus: str) -> Iterator[tuple[str, str]]:
    """Yield `(focus, opponent)` for each next game, choosing the opponent that it has met least.

    Ties go to the closest rating, and then to the fewest games. The caller must add each game to
    `wave` before it takes the next.
    """
    while focus in wave.available and len(wave.available) > 1:
        keys = {
            other: (wave.met(focus, other), wave.gap(focus, other), wave.games[other])
            for other in wave.available
            if other != focus
        }
        yield focus, wave.least(keys)
