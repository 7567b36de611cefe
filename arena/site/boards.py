"""Positions for the match page. The page's script draws each from its placement text."""

import io
from dataclasses import dataclass
from functools import cache
from typing import Any

import chess
import chess.pgn
import chess.svg
from django.utils.safestring import SafeString, mark_safe

MAX_SHOWN_BYTES = 500_000


@dataclass(frozen=True)
class Step:
    placement: str
    squares: str = ""
    """The last move's, as in `e2e4`."""
    label: str = ""
    comment: str = ""


@cache
def piece_definitions() -> SafeString:
    return mark_safe("".join(chess.svg.PIECES.values()))  # noqa: S308 (the package's own drawings)


def steps(pgn: str) -> list[Step]:
    """The start and each position after it; none for a record that is not a chess game."""
    try:
        game = chess.pgn.read_game(io.StringIO(pgn)) if len(pgn) < MAX_SHOWN_BYTES else None
    except ValueError:
        return []
    if game is None or game.errors:
        return []
    board = game.board()
    found = [Step(board.board_fen())]
    for node in game.mainline():
        number = f"{board.fullmove_number}{'.' if board.turn else '…'} " * (
            board.turn or len(found) == 1
        )
        san = board.san_and_push(node.move)
        found.append(
            Step(
                board.board_fen(), node.move.uci(), number + san, " ".join(map(str, node.comments))
            )
        )
    return found


def standing(position: str) -> Step | None:
    """Where `startpos` or a FEN leads, with any ` moves ...` after it."""
    start, _, moves = position.partition(" moves ")
    try:
        board = chess.Board(chess.STARTING_FEN if start == "startpos" else start, chess960=True)
        for move in moves.split():
            board.push_uci(move)
    except ValueError:
        return None
    side = "White" if board.turn else "Black"
    return Step(
        board.board_fen(),
        moves[-5:].split()[-1] if moves else "",
        f"Move {board.fullmove_number}, {side} to play",
    )


def multiverse(boards: list[Any]) -> dict[str, Any] | None:
    """A 5D game's boards as a grid: a row for each timeline, a column for each half turn."""
    if not boards:
        return None
    placed = {(line, turn, black): text for line, turn, black, text in boards}
    turns = sorted({(turn, black) for _, turn, black in placed})
    return {
        "turns": [f"T{turn} {'Black' if black else 'White'}" for turn, black in turns],
        "timelines": [
            (line, [placed.get((line, *turn)) for turn in turns])
            for line in sorted({line for line, _, _ in placed})
        ],
    }
