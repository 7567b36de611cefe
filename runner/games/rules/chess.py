"""The rules of chess and its variants, based on python-chess."""

from collections import Counter
from contextlib import suppress

import chess
import chess.variant

from registry.formats.pgn import CHESS960
from registry.formats.scoresheet import ChessMoves
from registry.games.outcomes import BLACK, DRAW, WHITE, Termination
from runner.games.errors import EngineError
from runner.games.moves import USUAL_START, Position, Reply
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import shorten
from runner.job import GameText, Job, Outcome

from . import chess_shortcuts, random_opening, record_text
from .base import Rules
from .chess_adjudication import DrawAdjudicator, ResignAdjudicator
from .syzygy import TablebaseAdjudicator

MAX_RANDOM_PLIES = 12


class ChessRules(Rules):
    """A game of chess, Chess960 or another variant, with the adjudication that the job asks for."""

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

    def __init__(self, job: Job, poller: ProcessPoller) -> None:
        super().__init__(job, poller)
        conditions, chess960 = job.conditions, job.variant == CHESS960
        start, _, moves = (job.opening or USUAL_START).partition(" moves ")
        if chess960 and start == USUAL_START:
            start = chess.STARTING_FEN
        self._fen = None if start == USUAL_START else start
        self._is_variant = bool(job.variant) and not chess960
        board_class = chess.variant.find_variant(job.variant) if self._is_variant else chess.Board
        self._board = board_class(self._fen or board_class.starting_fen, chess960=chess960)
        self._moves: list[str] = []
        self._names: list[str] = []
        self.position = Position(start, self._moves, self._names, current=self._board.fen)
        self._first_ply = self._board.ply()
        self._can_use_shortcuts = not self._is_variant and self._board.is_valid()
        self._can_move = any(self._board.generate_legal_moves())
        # This counts each set of occupied squares. A position can repeat only if that set does, so
        # most moves skip the far slower check for repetition.
        self._occupancies = Counter([self._board.occupied])
        self._adjudicators: list[TablebaseAdjudicator | ResignAdjudicator | DrawAdjudicator] = []
        if conditions.syzygy_pieces:
            self._adjudicators.append(TablebaseAdjudicator(job.syzygy, conditions.syzygy_pieces))
        if conditions.resign_score is not None:
            self._adjudicators.append(ResignAdjudicator(conditions.resign_score, conditions))
        if conditions.draw_score is not None:
            self._adjudicators.append(DrawAdjudicator(conditions.draw_score, conditions))
        self._adjudicated: Outcome | None = None
        for move in moves.split():
            self._push(self._board.parse_uci(move))
        # Outside self-play, standard chess and Chess960 get their openings with the job instead.
        if (self._is_variant or job.self_play) and (drawing := random_opening.wanted(job)):
            for random_move in random_opening.draw(
                drawing, job.seed, self._board, _moves_in, _after, MAX_RANDOM_PLIES, _is_open
            ):
                self._push(random_move)
        self._book_plies = len(self._moves)

    def opening(self) -> str:
        return self._board.fen()

    def mover(self) -> str:
        return WHITE if self._board.turn else BLACK

    def metrics(self) -> dict[str, object]:
        return {"move_number": self._board.fullmove_number}

    def apply(self, reply: Reply) -> None:
        if not reply.moves:
            raise EngineError(Termination.NO_MOVE, "gave no move, though it has one")
        side, text = self.mover(), reply.moves[0]
        if self._can_use_shortcuts and (plain := chess_shortcuts.plain_move(self._board, text)):
            self._push_plain(text, *plain)
        else:
            self._push(self._legal(reply))
        for adjudicator in self._adjudicators:
            self._adjudicated = self._adjudicated or adjudicator.see(self._board, side, reply.score)

    def outcome(self) -> Outcome | None:
        board = self._board
        if self._is_variant and (ending := _variant_ending(board)):
            return ending
        if not self._can_move:
            if not board.is_check():
                return Outcome(DRAW, Termination.STALEMATE, "Draw by stalemate.")
            winner = BLACK if board.turn else WHITE
            return Outcome(winner, Termination.CHECKMATE, f"{winner.title()} mates.")
        may_lack_material = self._is_variant or not (board.pawns or board.rooks or board.queens)
        if may_lack_material and board.is_insufficient_material():
            return Outcome(
                DRAW, Termination.INSUFFICIENT_MATERIAL, "Draw by insufficient material."
            )
        if board.halfmove_clock >= 100 and board.can_claim_fifty_moves():
            return Outcome(DRAW, Termination.FIFTY_MOVES, "Draw by the fifty-move rule.")
        if self._occupancies[board.occupied] >= 3 and board.is_repetition(3):
            return Outcome(DRAW, Termination.REPETITION, "Draw by threefold repetition.")
        return self._adjudicated

    def can_win(self, side: str) -> bool:
        return not self._board.has_insufficient_material(side == WHITE)

    def for_spectators(self) -> str:
        start, moves = self.position.start, self._moves
        return f"{start} moves {' '.join(moves)}" if moves else start

    def record(self, outcome: Outcome) -> GameText:
        tags = {"Variant": self.job.variant} if self.job.variant else {}
        if self._fen:
            tags |= {"SetUp": "1", "FEN": self._fen}
        moves = ChessMoves(
            header=record_text.header(self.job, tags, outcome),
            fen=self._fen or chess.STARTING_FEN,
            first_ply=self._first_ply,
            names=" ".join(self._names),
            book_plies=self._book_plies,
            ending=record_text.ending(outcome),
        )
        return GameText(chess=moves)

    def _legal(self, reply: Reply) -> chess.Move:
        """Return the move of `reply`. Raise EngineError if it is not legal."""
        move = legal_move(self._board, reply.moves[0].lower())
        if move is None and reply.may_be_named:
            with suppress(ValueError):
                move = self._board.parse_san(reply.moves[0])
        if not move:
            problem = f"played the illegal move {shorten(reply.moves[0], 40)}"
            raise EngineError(Termination.ILLEGAL_MOVE, problem)
        return move

    def _push(self, move: chess.Move) -> None:
        self._record_move(move.uci(), self._board.san_and_push(move))
        self._can_move = any(self._board.generate_legal_moves())

    def _push_plain(self, text: str, move: chess.Move, name: str) -> None:
        """Play a `move` from `plain_move`, given its UCI `text` and its SAN `name` without `+`."""
        self._board.push(move)
        is_check, self._can_move = chess_shortcuts.check_and_move(self._board)
        if is_check:
            name += "+" if self._can_move else "#"
        self._record_move(text, name)

    def _record_move(self, text: str, name: str) -> None:
        self._moves.append(text)
        self._names.append(name)
        self._occupancies[self._board.occupied] += 1


def _variant_ending(board: chess.Board) -> Outcome | None:
    """Return the outcome if a variant's own rule has ended the game, or else None."""
    if board.is_variant_draw():
        return Outcome(DRAW, Termination.GAME_OVER, "Draw by the variant's rules.")
    if not (lost := board.is_variant_loss()) and not board.is_variant_win():
        return None
    mover, opponent = (WHITE, BLACK) if board.turn else (BLACK, WHITE)
    winner = opponent if lost else mover
    return Outcome(winner, Termination.GAME_OVER, f"{winner.title()} wins by the variant's rules.")


def _moves_in(board: chess.Board) -> list[chess.Move]:
    return [] if board.is_variant_end() else list(board.legal_moves)


def _after(board: chess.Board, move: chess.Move) -> chess.Board:
    board = board.copy(stack=False)
    board.push(move)
    return board


def _is_open(board: chess.Board) -> bool:
    """Return whether the side to move has no move that ends the game at once."""
    boards = (_after(board, move) for move in board.legal_moves)
    return all(after.legal_moves and not after.is_variant_end() for after in boards)


def legal_move(board: chess.Board, text: str) -> chess.Move | None:
    """Return the legal move that the UCI `text` names, or None.

    Castling may be written as the king's move (`e1g1`) or as its capture of the rook (`e1h1`).
    """
    try:
        move = board.parse_uci(text)
    except ValueError:
        return None
    # `parse_uci` reads `a1a1` as a null move, and ignores a promotion letter after castling.
    if not move or (len(text) == 5 and not move.promotion):
        return None
    return move
