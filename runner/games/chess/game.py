"""Chess, refereed with the rules of the `chess` package."""

from collections import Counter

import chess

from registry.outcomes import BLACK, DRAW, WHITE, Termination
from runner.games.client import Reply
from runner.games.interface import Game
from runner.games.table import Table
from runner.games.transcript import shorten
from runner.games.values import EngineError, Outcome, Record, Setup

from . import notation
from .adjudication import DrawWatch, ResignWatch
from .clock import Clock
from .info import Score
from .uci import UciClient

_NO_MOVE = ("(none)", "none", "0000", "null")


class Chess(Game[UciClient]):
    CLIENT = UciClient
    METRICS = (
        "game",
        "action",
        "move_number",
        "color",
        "engine_name",
        "engine_command",
        "requested_movetime_ms",
        "wall_time_seconds",
        "engine_score",
        "status",
        "depth",
        "nodes",
        "nps",
    )

    def __init__(self, setup: Setup, table: Table) -> None:
        super().__init__(setup, table)
        start, _, moves = (setup.opening or "startpos").partition(" moves ")
        standard = start == "startpos" and not setup.chess960
        self._fen = None if standard else chess.STARTING_FEN if start == "startpos" else start
        self._board = chess.Board(self._fen or chess.STARTING_FEN, chess960=setup.chess960)
        self._position = f"position fen {self._fen}" if self._fen else "position startpos"
        self._plies: list[notation.Ply] = []
        # A position can only repeat if its occupied squares do, which is far cheaper to see.
        self._occupancies = Counter([self._board.occupied])
        self._clock = Clock(setup.limit.clock) if setup.limit.clock else None
        self._watches: list[ResignWatch | DrawWatch] = [
            *([ResignWatch(setup.resign_rule)] if setup.resign_rule else []),
            *([DrawWatch(setup.draw_rule)] if setup.draw_rule else []),
        ]
        self._score: Score | None = None
        self._adjudged: Outcome | None = None
        for move in moves.split():
            self._push(self._board.parse_uci(move), "book")

    def mover(self) -> str:
        return WHITE if self._board.turn else BLACK

    def ask(self, engine: UciClient, reply: Reply) -> None:
        side, limit = self.mover(), self.setup.limit
        reply.metrics["move_number"] = self._board.fullmove_number
        if self._clock:
            go, allowance = self._clock.go(side), self._clock.allowance(side)
            self._score = engine.search(self._position, go, reply, allowance)
            self._clock.charge(side, reply.seconds)
            return
        name = "movetime" if limit.movetime_ms else "nodes" if limit.nodes else "depth"
        go = f"go {name} {limit.movetime_ms or limit.nodes or limit.depth}"
        self._score = engine.search(self._position, go, reply, None)

    def apply(self, reply: Reply) -> None:
        if not reply.moves or reply.moves[0].lower() in _NO_MOVE:
            raise EngineError(Termination.NO_MOVE, "gave no move, though it has one")
        if (move := _legal_move(self._board, reply.moves[0].lower())) is None:
            problem = f"played the illegal move {shorten(reply.moves[0], 40)}"
            raise EngineError(Termination.ILLEGAL_MOVE, problem)
        side = self.mover()
        self._push(move, notation.comment(self._score, reply.metrics.get("depth"), reply.seconds))
        for watch in self._watches:
            self._adjudged = self._adjudged or watch.see(self._board, side, self._score)

    def outcome(self) -> Outcome | None:
        board = self._board
        if not any(board.generate_legal_moves()):
            if not board.is_check():
                return Outcome(DRAW, Termination.STALEMATE, "Draw by stalemate.")
            winner = BLACK if board.turn else WHITE
            return Outcome(winner, Termination.CHECKMATE, f"{winner.title()} mates.")
        if not (board.pawns or board.rooks or board.queens) and board.is_insufficient_material():
            return Outcome(
                DRAW, Termination.INSUFFICIENT_MATERIAL, "Draw by insufficient material."
            )
        if board.halfmove_clock >= 100:
            return Outcome(DRAW, Termination.FIFTY_MOVES, "Draw by the fifty-move rule.")
        if self._occupancies[board.occupied] >= 3 and board.is_repetition(3):
            return Outcome(DRAW, Termination.REPETITION, "Draw by threefold repetition.")
        return self._adjudged

    def can_win(self, side: str) -> bool:
        return not self._board.has_insufficient_material(side == WHITE)

    def position(self) -> str:
        return self._position.removeprefix("position ").removeprefix("fen ")

    def record(self, outcome: Outcome) -> Record:
        return Record(notation.write(self.setup, self._fen, self._plies, outcome))

    def _push(self, move: chess.Move, comment: str) -> None:
        board = self._board
        self._position += f"{'' if self._plies else ' moves'} {move.uci()}"
        number, white = board.fullmove_number, board.turn
        self._plies.append(notation.Ply(number, white, board.san_and_push(move), comment))
        self._occupancies[board.occupied] += 1


def _legal_move(board: chess.Board, text: str) -> chess.Move | None:
    """Castling may be written as the king's move or as taking the rook."""
    try:
        move = board.parse_uci(text)
    except ValueError:
        return None
    # `parse_uci` reads `a1a1` as a pass, and overlooks a promotion after castling.
    if not move or (len(text) == 5 and not move.promotion):
        return None
    return move
