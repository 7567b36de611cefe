"""A Connect Four player that searches as AlphaGo Zero does, with a very small network.

The network has a row of weights for each way in which each line of four cells can be filled. The
sum of a position's rows gives a logit for each column, and the position's value for the mover.
"""

import math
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
FIRST_ROWS = PATTERNS * np.arange(len(LINES))
SHAPE = (len(LINES) * PATTERNS, COLUMNS + 1)
EXPLORATION, NOISE, VARIED_PLIES = 1.5, 0.25, 8

Floats = NDArray[np.float64]


def features(history: list[int]) -> NDArray[np.intp]:
    """Return the network's rows for the position after these moves. The mover's stones are 1."""
    board, heights = [0] * (ROWS * COLUMNS), [0] * COLUMNS
    for number, column in enumerate(history):
        board[heights[column] * COLUMNS + column] = 1 + (len(history) - number) % 2
        heights[column] += 1
    rows: NDArray[np.intp] = np.array(board)[LINES] @ (1, 3, 9, 27) + FIRST_ROWS
    return rows


def predict(weights: Floats, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return the policy and the value, for one position's rows or for those of many."""
    sums = weights[rows].sum(axis=-2)
    odds = np.exp(sums[..., :COLUMNS])
    return odds / odds.sum(axis=-1, keepdims=True), np.tanh(sums[..., COLUMNS])


class Node:
    """A position in the search, with the visits and the summed values of each of its moves."""

    def __init__(self, state: Any, weights: Floats) -> None:
        self.state, self.weights, self.columns = state, weights, state.legal_actions()
        self.visits, self.totals = [0] * COLUMNS, [0.0] * COLUMNS
        self.children: dict[int, Node] = {}
        if self.columns:
            policy, value = predict(weights, features(state.history()))
            self.priors, self.value = policy.tolist(), float(value)
        else:
            # The game is over, so the last mover has won or drawn.
            self.value = -abs(state.returns()[0])

    def simulate(self) -> float:
        """Add one position to the tree below, and return its value for this node's mover."""
        if not self.columns:
            return self.value
        scale = EXPLORATION * math.sqrt(1 + sum(self.visits))
        column = max(
            self.columns,
            key=lambda c: (self.totals[c] + scale * self.priors[c]) / (1 + self.visits[c]),
        )
        if column in self.children:
            value = -self.children[column].simulate()
        else:
            self.children[column] = Node(self.state.child(column), self.weights)
            value = -self.children[column].value
        self.visits[column] += 1
        self.totals[column] += value
        return value


class Player:
    def __init__(self, setup: Any) -> None:
        self.weights = np.load(setup.files["weights.npy"])
        self.simulations, self.explores = setup.limit.nodes or 100, setup.training
        self.lot = np.random.default_rng(setup.seed)

    def step(self, state: Any) -> tuple[int, dict[str, Any]]:
        root = Node(state, self.weights)
        if self.explores:
            noise = self.lot.dirichlet([1] * COLUMNS)
            root.priors = ((1 - NOISE) * np.array(root.priors) + NOISE * noise).tolist()
        value = sum(root.simulate() for _ in range(self.simulations)) / self.simulations
        policy = np.array(root.visits) / self.simulations
        if self.explores and len(state.history()) < VARIED_PLIES:
            column = self.lot.choice(COLUMNS, p=policy)
        else:
            column = max(root.columns, key=lambda c: (root.visits[c], root.totals[c]))
        return column, {"policy": policy, "value": value}


def load(setup: Any) -> Player:
    return Player(setup)
