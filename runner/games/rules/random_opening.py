"""An opening of random moves, for a game that has no book."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

State = TypeVar("State")
Move = TypeVar("Move")

# Of 200 pairs, two then share an opening in less than one run of thirteen.
OPENINGS = 2**18
TRIES = 20


def draw(
    seed: int,
    start: State,
    moves_in: Callable[[State], Sequence[Move]],
    after: Callable[[State, Move], State],
    longest: int,
) -> list[Move]:
    """Moves until there were `OPENINGS` ways to choose them, and `longest` at most.

    `moves_in` gives none once the game is over. Whoever is to move cannot end it at once.
    """
    lot = random.Random(seed)
    for most in range(longest, 0, -1):
        for _ in range(TRIES):
            state, line, ways = start, list[Move](), 1
            while (moves := moves_in(state)) and ways < OPENINGS and len(line) < most:
                line.append(lot.choice(moves))
                state, ways = after(state, line[-1]), ways * len(moves)
            if moves and all(moves_in(after(state, move)) for move in moves):
                return line
    return []
