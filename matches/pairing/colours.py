"""Who gets White."""

from .wave import Pairing, Wave


def assign(wave: Wave, a: str, b: str) -> Pairing:
    """White goes to whoever has had it less often in this pair, then overall, then by lot."""
    # Callers pass the engines in the order of their ratings, which must not sway the lot.
    a, b = sorted((a, b))
    white = wave.least(
        {a: (wave.as_white(a, b), wave.whites[a]), b: (wave.as_white(b, a), wave.whites[b])}
    )
    return Pairing(white, b if white == a else a)
