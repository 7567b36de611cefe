"""The order in which two engines go through an opening book."""

import math
import zlib

GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def position_in_book(white: str, black: str, number: int, size: int) -> int:
    """Return the index, in a book of `size` openings, of these two engines' opening `number`.

    The index is the same if the colours are swapped, and repeats after `size` numbers. Books are
    often sorted, so reading from the top would test all engines on one family of openings. A stride
    that is coprime to the size spreads the games over the book, and still visits each opening once.
    """
    start = zlib.crc32(" ".join(sorted((white, black))).encode())
    stride = max(1, round(size * GOLDEN_RATIO))
    while math.gcd(stride, size) != 1:
        stride += 1
    return (start + number * stride) % size
