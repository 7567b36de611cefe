"""The alpha-beta search with which the sample engines choose their moves."""

import math
import time
from dataclasses import dataclass
from random import Random

import chess

MATE = 100_000
VALUES = {chess.PAWN: 100, chess.KNIGHT: 310, chess.BISHOP: 320, chess.ROOK: 500, chess.QUEEN: 900}
CENTRE = 0x00003C3C3C3C0000


@dataclass(frozen=True)
class Style:
    """How one level searches and evaluates."""

    depth: int
    capture_plies: int = 0
    """The plies of quiescence search, which tries only captures, after `depth`."""
    positional: bool = False
    """Whether the evaluation rewards central pieces and advanced pawns, besides material."""


STYLES = {
    "random": Style(0),
    "greedy": Style(1),
    "careful": Style(2),
    "planner": Style(2, capture_plies=2, positional=True),
}


class Search:
    def __init__(self, board: chess.Board, style: Style) -> None:
        self.board, self.style, self.nodes = board, style, 0

    def best(self, random: Random, seconds: float = math.inf) -> tuple[chess.Move, int]:
        """Return the best move found within `seconds`, and its score.

        At least one move is always searched. `random` breaks ties.
        """
        deadline = time.monotonic() + seconds
        moves = list(self.board.legal_moves)
        random.shuffle(moves)
        best, alpha = moves[0], -2 * MATE
        if not self.style.depth:
            return best, 0
        for move in sorted(moves, key=self._victim, reverse=True):
            self.board.push(move)
            drawn = self.board.is_repetition(2) or self.board.is_stalemate()
            score = 0 if drawn else -self._value(self.style.depth - 1, -2 * MATE, -alpha)
            self.board.pop()
            if score > alpha:
                best, alpha = move, score
            if time.monotonic() >= deadline:
                break
        return best, alpha

    def _value(self, depth: int, alpha: int, beta: int) -> int:
        """Return the alpha-beta score for the side to move.

        From depth 0 on, only captures are searched, and the side to move may stand pat.
        """
        board = self.board
        self.nodes += 1
        if board.is_checkmate():
            return -MATE
        if depth <= 0:
            alpha = max(alpha, self._evaluate())
            if alpha >= beta or depth <= -self.style.capture_plies:
                return alpha
        moves = board.legal_moves if depth > 0 else board.generate_legal_captures()
        for move in sorted(moves, key=self._victim, reverse=True):
            board.push(move)
            alpha = max(alpha, -self._value(depth - 1, -beta, -alpha))
            board.pop()
            if alpha >= beta:
                break
        return alpha

    def _victim(self, move: chess.Move) -> int:
        """Return the type of the piece that `move` captures, or 0, for ordering the moves."""
        return self.board.piece_type_at(move.to_square) or 0

    def _evaluate(self) -> int:
        return self._side_score(self.board.turn) - self._side_score(not self.board.turn)

    def _side_score(self, color: chess.Color) -> int:
        board = self.board
        score = sum(v * board.pieces_mask(kind, color).bit_count() for kind, v in VALUES.items())
        if self.style.positional:
            own = board.occupied_co[color]
            far_half = 0xFFFFFFFF00000000 if color else 0xFFFFFFFF
            score += 12 * (own & CENTRE & ~board.kings).bit_count()
            score += 25 * (own & board.pawns & far_half).bit_count()
        return score
