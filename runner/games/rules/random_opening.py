"""Draws an opening of random moves, for a game that has no book."""

import math
import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from runner.job import Job, RandomOpening

State = TypeVar("State")
Move = TypeVar("Move")

# The number of possible openings to aim for. With this many, fewer than one in thirteen runs of 200
# pairs play any opening twice.
OPENINGS = 2**18
TRIES = 20


def wanted(job: Job) -> RandomOpening | None:
    """Return how many random turns the game of `job` begins with, or None if it has none."""
    if job.self_play:
        return job.drawing
    return None if job.opening or job.conditions.no_book else RandomOpening(ways=OPENINGS)


def draw(
    drawing: RandomOpening,
    seed: int,
    start: State,
    moves_in: Callable[[State], Sequence[Move]],
    after: Callable[[State, Move], State],
    longest: int,
    is_open: Callable[[State], bool] | None = None,
) -> list[Move]:
    """Return random moves from `start`, which depend only on `seed`.

    The line has `drawing.plies` moves if that is set. Otherwise it grows until there are
    `drawing.ways` possible lines, up to `longest` moves. A line is rejected if the game is over
    after it, or if the side to move could end the game at once. After `TRIES` rejections a shorter
    line is tried, and the last resort is no moves at all.

    `moves_in` returns the moves of a state, and none if the game is over. `after` returns the state
    after a move. If `moves_in` returns only some of the legal moves, pass `is_open`, which returns
    whether no legal move ends the game.
    """

    def goes_on_after_each_move(state: State) -> bool:
        return all(moves_in(after(state, move)) for move in moves_in(state))

    is_open = is_open or goes_on_after_each_move
    rng = random.Random(seed)
    enough = drawing.ways or math.inf
    for max_plies in range(drawing.plies or longest, 0, -1):
        for _ in range(TRIES):
            state, line, ways = start, list[Move](), 1
            while (moves := moves_in(state)) and ways < enough and len(line) < max_plies:
                line.append(rng.choice(moves))
                state, ways = after(state, line[-1]), ways * len(moves)
            if moves and is_open(state):
                return line
    return []
