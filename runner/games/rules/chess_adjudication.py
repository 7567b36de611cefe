"""The rules that adjudicate a chess game by the scores that its engines report."""

import chess

from registry.conditions import Conditions
from registry.games.outcomes import DRAW, SIDES, Termination, other
from runner.games.moves import Score
from runner.job import Outcome


class DrawAdjudicator:
    """Draw adjudication: both sides score within `score` of zero for `draw_moves` moves in a row.

    A capture or a pawn move restarts the count. No game is drawn before move `draw_after` is over.
    """

    def __init__(self, score: int, conditions: Conditions) -> None:
        self.score, self.moves, self.after = score, conditions.draw_moves, conditions.draw_after
        self.plies = 0

    def see(self, board: chess.Board, _side: str, score: Score | None) -> Outcome | None:
        """Count the move that has led to `board`, and return a draw if one is due."""
        is_level = score is not None and not score.mate and abs(score.value) <= self.score
        if not is_level:
            self.plies = 0
        elif board.halfmove_clock == 0:
            self.plies = 1
        else:
            self.plies += 1
        if self.plies >= 2 * self.moves and board.fullmove_number > self.after:
            return Outcome(DRAW, Termination.ADJUDICATED_DRAW, "Draw by adjudication.")
        return None


class ResignAdjudicator:
    """Resign adjudication: a side scores `-score` or worse for `resign_moves` moves in a row.

    With `resign_twosided`, its opponent must report a winning score for as long. No side is
    resigned while its opponent also reports being behind, because one of the two is then wrong, or
    reports its scores from White's point of view.
    """

    def __init__(self, score: int, conditions: Conditions) -> None:
        self.score, self.moves = score, conditions.resign_moves
        self.twosided = conditions.resign_twosided
        self.losing = dict.fromkeys(SIDES, 0)
        self.winning = dict.fromkeys(SIDES, 0)
        self.is_behind = dict.fromkeys(SIDES, False)

    def see(self, _board: chess.Board, side: str, score: Score | None) -> Outcome | None:
        """Count the `score` with which `side` has moved, and return its loss if that is due."""
        decisive = score.value if score and (score.mate or abs(score.value) >= self.score) else 0
        self.losing[side] = self.losing[side] + 1 if decisive < 0 else 0
        self.winning[side] = self.winning[side] + 1 if decisive > 0 else 0
        if score:
            self.is_behind[side] = score.value < 0
        agreed = not self.twosided or self.winning[other(side)] >= self.moves
        if self.losing[side] >= self.moves and agreed and not self.is_behind[other(side)]:
            return Outcome(
                other(side), Termination.RESIGNATION, f"{side.title()} resigns by score."
            )
        return None
