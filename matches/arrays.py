"""Imports numpy with OpenBLAS's threads turned off. Import numpy only through this module.

Ratings are fitted while engines keep every core busy. OpenBLAS's threads then spin as they wait for
each other, which makes a large fit several times as slow and takes CPU time from the games.
"""

import os
from concurrent.futures import ThreadPoolExecutor

# OpenBLAS reads this variable as it loads. It is removed afterwards so that engines do not inherit
# it. A value that the user has set is left alone.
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
"""An array of floats, of any shape. Matrices have this type too."""
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]

MULTIPLICATIONS_PER_THREAD = 10**8
"""The minimum amount of work for which `product` starts a thread."""


def product(left: Vector, right: Vector) -> Vector:
    """Return the matrix product `left @ right`, computed by several threads if it is large.

    Unlike OpenBLAS's threads, these sleep while they wait.
    """
    parts = min(left.size * right.shape[1] // MULTIPLICATIONS_PER_THREAD, os.cpu_count() or 1)
    if parts < 2:
        return left @ right
    result = np.empty((len(left), right.shape[1]))
    shares = (np.array_split(left, parts), [right] * parts, np.array_split(result, parts))
    with ThreadPoolExecutor(parts) as threads:
        list(threads.map(np.matmul, *shares))
    return result
