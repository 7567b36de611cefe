"""Decides which engine of a game gets White."""

from .wave import Pairing, Wave


def assign(wave: Wave, a: str, b: str) -> Pairing:
    """Return the pairing of engines `a` and `b` with their colours chosen.

    White goes to the engine that has had it less often against the other. If they are level, it
    goes to the one that has had it less often in all, and then to either at random.
    """
    # Callers pass the engines in the order of their ratings, which must not affect the random
    # choice.
    a, b = sorted((a, b))
    white = wave.least(
        {a: (wave.as_white(a, b), wave.whites[a]), b: (wave.as_white(b, a), wave.whites[b])}
    )
    return Pairing(white, b if white == a else a)
