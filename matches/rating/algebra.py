"""Linear algebra for the rating fit.

The fit's matrix has a row and a column for each engine, and a nonzero cell for any two engines that
have played each other.
"""

from collections.abc import Callable

from matches.arrays import Indexes, Vector, np, product

SMALL_MATRIX = 128
"""The size, in rows, up to which a matrix is left to numpy instead of being split or reordered."""

Operator = Callable[[Vector], Vector]
"""A function that multiplies a vector by a fixed matrix."""


def banded_places(size: int, rows: Indexes, columns: Indexes) -> Indexes:
    """Return a new index for each row of a symmetric matrix, to move its cells near the diagonal.

    The matrix has `size` rows, and its nonzero cells are at `(rows[n], columns[n])`. In the new
    order, `invert` is quick. This is the reverse Cuthill-McKee order (George and Liu, Computer
    Solution of Large Sparse Positive Definite Systems, 1981).
    """
    neighbours: list[set[int]] = [set() for _ in range(size)]
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        neighbours[row].add(column)
        neighbours[column].add(row)

    def breadth_first(start: int) -> list[int]:
        found, seen = [start], {start}
        for row in found:
            new = sorted(neighbours[row] - seen, key=lambda other: (len(neighbours[other]), other))
            found.extend(new)
            seen.update(new)
        return found

    order: dict[int, None] = {}
    for row in range(size):
        if row not in order:
            # A search that begins at a far end of the graph gives the narrowest band.
            order |= dict.fromkeys(breadth_first(breadth_first(row)[-1]))
    places: Indexes = np.argsort(list(reversed(order)))
    return places


def invert(matrix: Vector) -> None:
    """Invert a symmetric positive definite matrix in place, by halves and their Schur complement.

    For n rows that takes at most n^3 operations, as Cholesky's method does. It takes far fewer if
    few games join the two halves, as in a chain of checkpoints.
    """
    if len(matrix) <= SMALL_MATRIX:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    first, corner, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    # The corner's all-zero columns add nothing to any product. Leaving them out costs a copy, so it
    # is done only if they are the great majority.
    nonzero = np.flatnonzero(corner.any(axis=0))
    is_sparse = len(nonzero) < half / 2
    used = nonzero if is_sparse else slice(None)
    invert(first)
    solved = product(first, corner[:, used])
    if is_sparse:
        second[np.ix_(nonzero, nonzero)] -= corner[:, used].T @ solved
    else:
        _subtract_symmetric(second, corner.T, solved)
    invert(second)
    np.negative(product(solved, second[used]), out=corner)
    _subtract_symmetric(first, corner[:, used], solved.T)
    matrix[half:, :half] = corner.T


def _subtract_symmetric(matrix: Vector, left: Vector, right: Vector) -> None:
    """Subtract `left @ right` from `matrix` in place.

    The matrix and the product must both be symmetric, because only half of the product is computed.
    """
    if len(matrix) <= SMALL_MATRIX:
        matrix -= left @ right
        return
    half = len(matrix) // 2
    _subtract_symmetric(matrix[:half, :half], left[:half], right[:, :half])
    _subtract_symmetric(matrix[half:, half:], left[half:], right[:, half:])
    matrix[:half, half:] -= product(left[:half], right[:, half:])
    matrix[half:, :half] = matrix[:half, half:].T


def conjugate_gradients(
    matrix_times: Operator, target: Vector, near_inverse: Operator, iterations: int
) -> Vector:
    """Solve `A x = target` for x approximately, by preconditioned conjugate gradients.

    `matrix_times` multiplies a vector by A. `near_inverse` multiplies one by an approximate inverse
    of A, such as the inverse of an earlier Hessian, which saves inverting A itself. At most
    `iterations` steps are taken.
    """
    x, residual = np.zeros_like(target), target
    direction = near_inverse(residual)
    size = residual @ direction
    enough = size * 1e-6
    for _ in range(iterations):
        if size <= enough:
            break
        image = matrix_times(direction)
        length = size / (direction @ image)
        x, residual = x + length * direction, residual - length * image
        guess = near_inverse(residual)
        size, previous = residual @ guess, size
        direction = guess + size / previous * direction
    return x
