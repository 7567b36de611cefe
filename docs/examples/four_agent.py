"""A Connect Four player that values each line of four cells by a learned table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ROWS, COLUMNS = 6, 7
LINES = np.array(
    [
        [(row + n * up) * COLUMNS + column + n * right for n in range(4)]
        for row in range(ROWS)
        for column in range(COLUMNS)
        for up, right in ((0, 1), (1, 0), (1, 1), (1, -1))
        if row + 3 * up < ROWS and 0 <= column + 3 * right < COLUMNS
    ]
)
PATTERNS = 3**4
SIZE = len(LINES) * PATTERNS


def features(history: list[int], columns: list[int]) -> NDArray[np.intp]:
    """For each move, the table's entries for the board after it: 1 is the mover, 2 the other."""
    board, heights = [0] * (ROWS * COLUMNS), [0] * COLUMNS
    for number, column in enumerate(history):
        board[heights[column] * COLUMNS + column] = 1 + (len(history) - number) % 2
        heights[column] += 1
    boards = np.tile(board, (len(columns), 1))
    boards[range(len(columns)), [heights[column] * COLUMNS + column for column in columns]] = 1
    entries: NDArray[np.intp] = boards[:, LINES] @ (1, 3, 9, 27) + PATTERNS * np.arange(len(LINES))
    return entries


class Player:
    def __init__(self, table: NDArray[np.float64]) -> None:
        self.table = table

    def step(self, state: Any) -> int:
        columns: list[int] = state.legal_actions()
        values = self.table[features(state.history(), columns)].sum(axis=1)
        return columns[int(values.argmax())]


def load(setup: Any) -> Player:
    return Player(np.load(setup.files["table.npy"]))
