"""Coverage: meet everybody once before meeting anybody twice."""

from collections.abc import Iterator

from .wave import Wave


def pairs(wave: Wave, focus: str) -> Iterator[tuple[str, str]]:
    while focus in wave.available and len(wave.available) > 1:
        keys = {
            other: (wave.met(focus, other), wave.gap(focus, other), wave.games[other])
            for other in wave.available
            if other != focus
        }
        yield focus, wave.least(keys)
