"""Tests the matrix product that is split among threads."""

from matches import arrays
from matches.arrays import np


def test_a_product_that_is_shared_among_threads_is_the_plain_product(monkeypatch):
    monkeypatch.setattr(arrays, "MULTIPLICATIONS_PER_THREAD", 10)
    monkeypatch.setattr(arrays.os, "cpu_count", lambda: 3)
    matrix = np.random.default_rng(1).random((20, 20))
    left, right = matrix[:7, 9:].T, matrix[13:, :5]
    assert np.allclose(arrays.product(left, right), left @ right)
