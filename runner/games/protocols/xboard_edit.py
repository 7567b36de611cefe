"""Sets up a position with `edit`, for an xboard engine that lacks `setboard`."""

import re

# For each castling right of a FEN: the move, and the king and the rook on their home squares.
_CASTLINGS = {"K": ("e1g1", "Ke1", "Rh1"), "Q": ("e1c1", "Ke1", "Ra1")}
_CASTLINGS |= {"k": ("e8g8", "ke8", "rh8"), "q": ("e8c8", "ke8", "ra8")}


def edit_commands(fen: str) -> tuple[list[str], list[str]]:
    """Return the commands that set up `fen`, and the castling moves that they wrongly allow.

    `edit` cannot express castling rights. An engine assumes that it may castle whenever its king
    and its rook are on their home squares.
    """
    placement, mover, rights, en_passant = fen.split()[:4]
    pieces = []
    for rank, row in zip("87654321", placement.split("/"), strict=True):
        squares = re.sub(r"\d", lambda empty: " " * int(empty[0]), row)
        named = zip(squares, "abcdefgh", strict=True)
        pieces += [f"{piece}{file}{rank}" for piece, file in named if piece != " "]
    wrongly_allowed = [
        move
        for right, (move, *home) in _CASTLINGS.items()
        if right not in rights and set(home) <= set(pieces)
    ]
    last = []
    if en_passant != "-":
        # `edit` cannot express en passant either. So the position before the pawn's double step is
        # set up, and that step is then played as a move.
        pawn, start, end = ("P", "2", "4") if mover == "b" else ("p", "7", "5")
        pieces[pieces.index(pawn + en_passant[0] + end)] = pawn + en_passant[0] + start
        last, mover = [f"{en_passant[0]}{start}{en_passant[0]}{end}"], "w" if mover == "b" else "b"
    white = [piece for piece in pieces if piece[0].isupper()]
    black = [piece.capitalize() for piece in pieces if piece[0].islower()]
    # `edit` keeps the side to move, so a dummy move first gives the turn to Black if necessary.
    first = ["a2a3"] if mover == "b" else []
    return [*first, "edit", "#", *white, "c", *black, ".", *last], wrongly_allowed
