"""Positions for the match page. The page's script draws each from its placement text."""

import io
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import chess
import chess.pgn
import chess.svg
from django.utils.safestring import SafeString, mark_safe

MAX_SHOWN_BYTES = 500_000
MAX_SHOWN_PLIES = 20_000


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


class _MainLine(chess.pgn.BaseVisitor[list[Step]]):
    """Passes over variations, for each of which `chess.pgn` would copy the game so far."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.comments: list[list[str]] = []
        self.move = Step("")

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        label = board.san(move)
        if board.turn == chess.WHITE:
            label = f"{board.fullmove_number}. {label}"
        elif len(self.steps) == 1:
            label = f"{board.fullmove_number}… {label}"
        self.move = Step("", move.uci(), label)

    def visit_board(self, board: chess.Board) -> None:
        if len(self.steps) > MAX_SHOWN_PLIES:
            raise ValueError("too many moves to show")
        self.steps.append(replace(self.move, placement=board.board_fen()))
        self.comments.append([])

    def visit_comment(self, comment: str | list[str]) -> None:
        if len(self.steps) > 1:
            self.comments[-1] += [comment] if isinstance(comment, str) else comment

    def result(self) -> list[Step]:
        pairs = zip(self.steps, self.comments, strict=True)
        return [replace(step, comment=" ".join(comments)) for step, comments in pairs]


def steps(pgn: str) -> list[Step]:
    """The start and each position after it; none for a record that is not a chess game."""
    if len(pgn) >= MAX_SHOWN_BYTES:
        return []
    try:
        return chess.pgn.read_game(io.StringIO(pgn), Visitor=_MainLine) or []
    except ValueError:
        return []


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
