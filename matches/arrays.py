"""Imports numpy so that its matrix products use one thread. Import numpy only through this module.

Fits run while engines keep every core busy. OpenBLAS's threads then spin as they wait for each
other, which makes a large fit several times as slow and takes time from the games.
"""

import os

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

__all__ = ["Indexes", "Mask", "NDArray", "Vector", "np"]

Vector = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]
