"""Ending a game early by the engines' own scores. Each rule is shown every move as it is played."""

import chess

from registry.conditions import Conditions
from registry.games.outcomes import DRAW, SIDES, Termination, other
from runner.games.moves import Score
from runner.job import Outcome


class DrawWatch:
    """Both sides call it level, for some moves in a row with no capture or pawn move."""

    def __init__(self, score: int, conditions: Conditions) -> None:
        self.score, self.moves, self.after = score, conditions.draw_moves, conditions.draw_after
        self.plies = 0

    def see(self, board: chess.Board, _side: str, score: Score | None) -> Outcome | None:
        level = score is not None and not score.mate and abs(score.value) <= self.score
        self.plies = (self.plies if board.halfmove_clock else 0) + 1 if level else 0
        if self.plies >= 2 * self.moves and board.fullmove_number > self.after:
            return Outcome(DRAW, Termination.ADJUDICATED_DRAW, "Draw by adjudication.")
        return None


class ResignWatch:
    """A side calls itself lost for some moves in a row; if two-sided, its opponent agrees.

    No side is resigned while its opponent also calls itself behind. One of the two is then wrong,
    or reports its scores from White's side.
    """

    def __init__(self, score: int, conditions: Conditions) -> None:
        self.score, self.moves = score, conditions.resign_moves
        self.twosided = conditions.resign_twosided
        self.losing = dict.fromkeys(SIDES, 0)
        self.winning = dict.fromkeys(SIDES, 0)
        self.is_behind = dict.fromkeys(SIDES, False)

    def see(self, _board: chess.Board, side: str, score: Score | None) -> Outcome | None:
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
