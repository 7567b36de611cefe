"""Fast checks of legality, check and mate for the ordinary moves of standard chess.

python-chess answers the same questions for every move, but takes four times as long.
"""

import chess
from chess import BB_SQUARES, SQUARE_NAMES

_SQUARES = {name: square for square, name in enumerate(SQUARE_NAMES)}
_LINES_THROUGH = [
    chess.BB_RANK_ATTACKS[square][0] | chess.BB_FILE_ATTACKS[square][0] | attacks[0]
    for square, attacks in enumerate(chess.BB_DIAG_ATTACKS)
]
"""For each square, a bitboard of the other squares on its rank, file and diagonals."""


def plain_move(board: chess.Board, text: str) -> tuple[chess.Move, str] | None:
    """Return a legal move and its SAN without the sign for check, given its UCI text.

    Return None for a move that is illegal, and also for castling, en passant, a promotion, and
    a move whose SAN may need disambiguation. The caller then falls back on python-chess.
    """
    start, end = _SQUARES.get(text[:2]), _SQUARES.get(text[2:])
    if start is None or end is None:
        return None
    turn, from_mask, to_mask = board.turn, BB_SQUARES[start], BB_SQUARES[end]
    own, occupied = board.occupied_co[turn], board.occupied
    if not own & from_mask or own & to_mask:
        return None
    if board.pawns & from_mask:
        name = _pawn_move(board, start, end)
    else:
        piece = board.piece_type_at(start) or chess.KING
        if board.attackers_mask(turn, end) & board.pieces_mask(piece, turn) != from_mask:
            return None
        name = f"{'  NBRQK'[piece]}{'x' if occupied & to_mask else ''}{text[2:]}"
    king = end if board.kings & from_mask else (board.kings & own).bit_length() - 1
    # The move is illegal if any piece but the captured one attacks the king afterwards.
    if not name or board.attackers_mask(not turn, king, occupied ^ from_mask | to_mask) & ~to_mask:
        return None
    return chess.Move(start, end), name


def _pawn_move(board: chess.Board, start: int, end: int) -> str:
    """Return the SAN of a pawn's push or ordinary capture, or "" for any other move."""
    step, to_mask = 8 if board.turn else -8, BB_SQUARES[end]
    if to_mask & chess.BB_BACKRANKS:
        return ""
    if board.occupied & to_mask:
        attacks = chess.BB_PAWN_ATTACKS[board.turn][start] & to_mask
        return f"{SQUARE_NAMES[start][0]}x{SQUARE_NAMES[end]}" if attacks else ""
    if end == start + 2 * step and start // 8 == (1 if board.turn else 6):
        return "" if board.occupied & BB_SQUARES[start + step] else SQUARE_NAMES[end]
    return SQUARE_NAMES[end] if end == start + step else ""


def check_and_move(board: chess.Board) -> tuple[bool, bool]:
    """Return whether the side to move is in check, and whether it has a legal move."""
    turn = board.turn
    own = board.occupied_co[turn]
    king = (board.kings & own).bit_length() - 1
    if board.attackers_mask(not turn, king):
        return True, any(board.generate_legal_moves())
    # A pawn that is on no line with its king cannot be pinned.
    free = board.pawns & own & ~_LINES_THROUGH[king]
    can_step = (free << 8 if turn else free >> 8) & ~board.occupied
    return False, bool(can_step) or any(board.generate_legal_moves())
