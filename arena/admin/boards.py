"""Positions for the match page. The page's script draws each from its placement text."""

import io
import threading
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import chess
import chess.pgn
import chess.svg
import chess.variant
from django.utils.safestring import SafeString, mark_safe

from registry import games
from registry.conditions import Conditions
from registry.formats import text_records
from registry.inputs.text import without_colours
from runner.games.errors import MissingError, RefereeError
from runner.games.process.poller import ProcessPoller
from runner.games.rules import openspiel
from runner.services import jobs

MAX_SHOWN_BYTES = 500_000
MAX_SHOWN_PLIES = 20_000
MAX_SHOWN_TEXT = 4_000_000
_BRIEF = Conditions(start_deadline=20, move_deadline=2)
_REPLAYING = threading.Lock()


@dataclass(frozen=True)
class Step:
    placement: str
    """The first field of a FEN, or the game's own text."""
    squares: str = ""
    """The last move's, as in `e2e4`."""
    label: str = ""
    comment: str = ""
    fen: str = ""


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
        placement = board.board_fen(promoted=False)
        self.steps.append(replace(self.move, placement=placement, fen=board.fen()))
        pockets: Any = getattr(board, "pockets", ())
        self.comments.append(
            [f"In hand: {str(pockets[1]).upper()}{pockets[0]}."] if any(pockets) else []
        )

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


def text_steps(game: str, record: str) -> list[Step]:
    """As `steps`, in OpenSpiel's rendering. None for a record that does not replay here."""
    try:
        with _REPLAYING if games.code_of(game) else nullcontext():
            return _text_steps(game, text_records.play_in(record).split())
    except (ValueError, MissingError, RefereeError):
        return []


def _text_steps(game: str, actions: list[str]) -> list[Step]:
    found: list[Step] = []
    size = 0
    for state, name in openspiel.replay(game, actions, _poller(), _BRIEF):
        found.append(Step(without_colours(str(state)), label=name and f"{len(found)}. {name}"))
        if (size := size + len(found[-1].placement)) > MAX_SHOWN_TEXT:
            return []
    return found


@cache
def _poller() -> ProcessPoller:
    """It keeps the processes in which games with their own code are replayed, for all requests."""
    return ProcessPoller(fetch=jobs.fetch)


def text_diagram(game: str, actions: str) -> Step | None:
    last = text_steps(game, actions)[-1:]
    return replace(last[0], label=f"After {len(actions.split())} actions") if last else None


def diagram(position: str, variant: str = "") -> Step | None:
    """Where `startpos` or a FEN leads, with any ` moves ...` after it."""
    start, _, moves = position.partition(" moves ")
    try:
        kind = chess.variant.find_variant(variant or "chess")
        board = kind(kind.starting_fen if start == "startpos" else start, chess960=True)
        for move in moves.split():
            board.push_uci(move)
    except ValueError:
        return None
    side = "White" if board.turn else "Black"
    return Step(
        board.board_fen(promoted=False),
        moves[-5:].split()[-1] if moves else "",
        f"Move {board.fullmove_number}, {side} to play",
        fen=board.fen(),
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
