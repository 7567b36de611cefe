"""Sets up a position with `edit`, for an xboard engine that lacks `setboard`."""

import re

_CASTLINGS = {"K": ("e1g1", "Ke1", "Rh1"), "Q": ("e1c1", "Ke1", "Ra1")}
_CASTLINGS |= {"k": ("e8g8", "ke8", "rh8"), "q": ("e8c8", "ke8", "ra8")}


def edit_commands(fen: str) -> tuple[list[str], list[str]]:
    """What sets up a position without `setboard`, and the castlings that it wrongly allows."""
    placement, mover, rights, passed = fen.split()[:4]
    pieces = []
    for rank, row in zip("87654321", placement.split("/"), strict=True):
        squares = re.sub(r"\d", lambda empty: " " * int(empty[0]), row)
        named = zip(squares, "abcdefgh", strict=True)
        pieces += [f"{piece}{file}{rank}" for piece, file in named if piece != " "]
    untold = [
        move
        for right, (move, *home) in _CASTLINGS.items()
        if right not in rights and set(home) <= set(pieces)
    ]
    last = []
    if passed != "-":
        # The double step is played on the board before it, so that the pawn can be taken.
        pawn, start, end = ("P", "2", "4") if mover == "b" else ("p", "7", "5")
        pieces[pieces.index(pawn + passed[0] + end)] = pawn + passed[0] + start
        last, mover = [f"{passed[0]}{start}{passed[0]}{end}"], "w" if mover == "b" else "b"
    white = [piece for piece in pieces if piece[0].isupper()]
    black = [piece.capitalize() for piece in pieces if piece[0].islower()]
    # `edit` keeps the side to move, which a move in the start position changes.
    first = ["a2a3"] if mover == "b" else []
    return [*first, "edit", "#", *white, "c", *black, ".", *last], untold
