"""The order in which two engines go through a book."""

import math
import zlib

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def position_in_book(white: str, black: str, number: int, size: int) -> int:
    """Where in the book this pair's opening `number` is; the same for both colours.

    Books are often sorted, so reading from the top would test every pair on one family of
    openings. A stride coprime to the size spreads the games and still visits each opening once.
    """
    start = zlib.crc32(" ".join(sorted((white, black))).encode())
    stride = max(1, round(size * GOLDEN_RATIO))
    while math.gcd(stride, size) != 1:
        stride += 1
    return (start + number * stride) % size
