"""An opening of random moves, for a game that has no book."""

import math
import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from runner.job import Drawing, Job

State = TypeVar("State")
Move = TypeVar("Move")

# Of 200 pairs, two then share an opening in less than one run of thirteen.
OPENINGS = 2**18
TRIES = 20


def wanted(job: Job) -> Drawing | None:
    """Return the random turns that the game is to begin with, if any."""
    if job.self_play:
        return job.drawing
    return None if job.opening or job.conditions.no_book else Drawing(ways=OPENINGS)


def draw(
    drawing: Drawing,
    seed: int,
    start: State,
    moves_in: Callable[[State], Sequence[Move]],
    after: Callable[[State, Move], State],
    longest: int,
    is_open: Callable[[State], bool] | None = None,
) -> list[Move]:
    """Return the drawing's number of moves, or else enough for its ways, and `longest` at most.

    `moves_in` gives none once the game is over. Whoever is to move cannot end it at once. Where
    `moves_in` gives only some of the legal moves, `is_open` must say that of a state.
    """

    def goes_on_after_each_move(state: State) -> bool:
        return all(moves_in(after(state, move)) for move in moves_in(state))

    is_open = is_open or goes_on_after_each_move
    lot = random.Random(seed)
    enough = drawing.ways or math.inf
    for most in range(drawing.plies or longest, 0, -1):
        for _ in range(TRIES):
            state, line, ways = start, list[Move](), 1
            while (moves := moves_in(state)) and ways < enough and len(line) < most:
                line.append(lot.choice(moves))
                state, ways = after(state, line[-1]), ways * len(moves)
            if moves and is_open(state):
                return line
    return []
