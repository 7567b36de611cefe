"""Turn game records into the positions that a page shows. `board.js` draws them."""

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
"""The size from which a PGN is not replayed, and at which a shown record or log is cut."""
MAX_SHOWN_PLIES = 20_000
MAX_SHOWN_TEXT = 4_000_000
"""The most characters that the positions of one OpenSpiel game may have in total."""
_BRIEF = Conditions(start_deadline=20, move_deadline=2)
"""Short deadlines for replaying a game, since a web request waits for it."""
_REPLAYING = threading.Lock()
"""Held while a game with custom code is replayed, because all requests share `_poller()`."""


@dataclass(frozen=True)
class Step:
    """One position of a game, with the move that led to it."""

    placement: str
    """The piece placement, which is the first field of a FEN. For OpenSpiel, the state as text."""
    squares: str = ""
    """The last move in UCI notation, such as `e2e4`. The board highlights its squares."""
    label: str = ""
    comment: str = ""
    fen: str = ""


@cache
def piece_definitions() -> SafeString:
    """Return the SVG drawings of the chess pieces, for a page's `<defs>`."""
    return mark_safe("".join(chess.svg.PIECES.values()))  # noqa: S308 (the package's own drawings)


class _MainLine(chess.pgn.BaseVisitor[list[Step]]):
    """A PGN visitor that collects a `Step` for each position of the main line.

    It skips variations, because `chess.pgn` would copy the game so far for each of them.
    """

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
    """Return the start position of a chess game and the position after each move.

    The list is empty if `pgn` is too long or is not a valid chess game.
    """
    if len(pgn) >= MAX_SHOWN_BYTES:
        return []
    try:
        return chess.pgn.read_game(io.StringIO(pgn), Visitor=_MainLine) or []
    except ValueError:
        return []


def text_steps(game: str, record: str) -> list[Step]:
    """Return each position of an OpenSpiel game's `record`, in OpenSpiel's text rendering.

    The list is empty if the record cannot be replayed on this host, or if the text is too large.
    For a game with custom code this runs that code, for one request at a time.
    """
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
    """Return the poller that keeps the processes of games with custom code, for all requests."""
    return ProcessPoller(fetch=jobs.fetch)


def text_diagram(game: str, actions: str) -> Step | None:
    """Return the OpenSpiel position after `actions`, or None if they cannot be replayed."""
    last = text_steps(game, actions)[-1:]
    return replace(last[0], label=f"After {len(actions.split())} actions") if last else None


def diagram(position: str, variant: str = "") -> Step | None:
    """Return the chess position that `position` describes, or None if it is invalid.

    `position` is `startpos` or a FEN, optionally followed by `moves e2e4 ...`.
    """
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
    """Arrange a 5D game's `boards` in a grid, or return None if there are none.

    The grid has a row for each timeline and a column for each half turn.
    """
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
