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
    """Return the indices of the weight rows for the position after the moves in `history`.

    A cell is 0 if it is empty, 1 for a stone of the side to move, and 2 for the opponent's.
    """
    board, heights = [0] * (ROWS * COLUMNS), [0] * COLUMNS
    for number, column in enumerate(history):
        board[heights[column] * COLUMNS + column] = 1 + (len(history) - number) % 2
        heights[column] += 1
    rows: NDArray[np.intp] = np.array(board)[LINES] @ (1, 3, 9, 27) + FIRST_ROWS
    return rows


def predict(weights: Floats, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return the policy and the value, given the `features` of one position or of a batch."""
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
        """Run one simulation from this node, and return its value for this node's side to move."""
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
    """The agent. `step` returns a column, and the search's policy and value as training data."""

    def __init__(self, setup: Any) -> None:
        self.weights = np.load(setup.files["weights.npy"])
        self.simulations, self.explores = setup.limit.nodes or 100, setup.training
        self.rng = np.random.default_rng(setup.seed)

    def step(self, state: Any) -> tuple[int, dict[str, Any]]:
        root = Node(state, self.weights)
        if self.explores:
            noise = self.rng.dirichlet([1] * COLUMNS)
            root.priors = ((1 - NOISE) * np.array(root.priors) + NOISE * noise).tolist()
        value = sum(root.simulate() for _ in range(self.simulations)) / self.simulations
        policy = np.array(root.visits) / self.simulations
        if self.explores and len(state.history()) < VARIED_PLIES:
            column = self.rng.choice(COLUMNS, p=policy)
        else:
            column = max(root.columns, key=lambda c: (root.visits[c], root.totals[c]))
        return column, {"policy": policy, "value": value}


def load(setup: Any) -> Player:
    """Return the agent. The arena calls this function when it starts `four_agent.py:load`."""
    return Player(setup)
