"""Imports numpy without OpenBLAS's threads. Import numpy only through this module.

Fits run while engines keep every core busy. OpenBLAS's threads then spin as they wait for each
other, which makes a large fit several times as slow and takes time from the games.
"""

import os
from concurrent.futures import ThreadPoolExecutor

# OpenBLAS reads this variable as it loads. Engines must not inherit it, and a user's value wins.
_THREADS = "OPENBLAS_NUM_THREADS"
_was_set = _THREADS in os.environ
os.environ.setdefault(_THREADS, "1")
try:
    import numpy as np
    from numpy.typing import NDArray
finally:
    if not _was_set:
        del os.environ[_THREADS]

__all__ = ["Indexes", "Mask", "NDArray", "Vector", "np", "product"]

Vector = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]

MULTIPLICATIONS_PER_THREAD = 10**8


def product(left: Vector, right: Vector) -> Vector:
    """Return `left @ right`. A large product is shared among threads, which sleep as they wait."""
    parts = min(left.size * right.shape[1] // MULTIPLICATIONS_PER_THREAD, os.cpu_count() or 1)
    if parts < 2:
        return left @ right
    result = np.empty((len(left), right.shape[1]))
    shares = (np.array_split(left, parts), [right] * parts, np.array_split(result, parts))
    with ThreadPoolExecutor(parts) as threads:
        list(threads.map(np.matmul, *shares))
    return result
