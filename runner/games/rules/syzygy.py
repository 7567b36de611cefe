"""Adjudicates a chess game by the Syzygy tablebases in a worker's folders."""

import os
import struct
from functools import cache
from pathlib import Path

import chess
import chess.syzygy

from registry.errors import Remedy
from registry.games.outcomes import BLACK, DRAW, WHITE, Termination
from runner.games.errors import MissingError
from runner.games.moves import Score
from runner.job import Outcome

MAX_PIECES = 7


@cache
def _tables(folders: str) -> chess.syzygy.Tablebase:
    tables = chess.syzygy.Tablebase()
    for folder in filter(None, folders.split(os.pathsep)):
        try:
            tables.add_directory(folder, load_dtz=False)
        except OSError as error:
            raise MissingError(
                f"the tablebases in {folder} cannot be read: {error.strerror}"
            ) from None
    return tables


@cache
def most_pieces(folders: str) -> int:
    """Return the largest number of pieces up to which `folders` have every table.

    `folders` is a list in the style of PATH. Raise MissingError if a folder cannot be read, or if
    even the tables for three pieces are incomplete.
    """
    _tables(folders)
    known = {
        file.stem for folder in folders.split(os.pathsep) for file in Path(folder).glob("*.rtbw")
    }
    for pieces in range(3, MAX_PIECES + 1):
        if lacking := [n for n in chess.syzygy.tablenames(piece_count=pieces) if n not in known]:
            if pieces == 3:
                raise MissingError(f"{folders} lacks the Syzygy table {lacking[0]}.rtbw")
            return pieces - 1
    return MAX_PIECES


def require(folders: str, pieces: int) -> None:
    """Raise MissingError unless `folders` have every table for up to `pieces` pieces.

    A worker with fewer tables would adjudicate games differently from the other workers.
    """
    if not folders:
        raise MissingError(
            "it has no Syzygy tables", Remedy("name their folder", "field", name="syzygy")
        )
    if most_pieces(folders) < pieces:
        raise MissingError(f"{folders} lacks Syzygy tables for {pieces} pieces")


class TablebaseAdjudicator:
    """Tablebase adjudication, for positions with at most `pieces` pieces.

    The tables are probed only right after a capture or a pawn move, because their values assume
    that the fifty-move counter is zero. A missing or damaged table raises MissingError, so that the
    worker declines the game.
    """

    def __init__(self, folders: str, pieces: int) -> None:
        require(folders, pieces)
        self.folders, self.pieces = folders, pieces

    def see(self, board: chess.Board, _side: str, _score: Score | None) -> Outcome | None:
        if (
            board.halfmove_clock
            or board.occupied.bit_count() > self.pieces
            or board.castling_rights
        ):
            return None
        try:
            value = _tables(self.folders).probe_wdl(board)
        except (OSError, LookupError, ValueError, struct.error) as error:
            raise MissingError(f"a Syzygy table in {self.folders} is damaged: {error}") from None
        # The values 1 and -1 mean a win and a loss that the fifty-move rule turns into a draw.
        if abs(value) < 2:
            return Outcome(DRAW, Termination.TABLEBASE, "Draw by the tablebases.")
        winner = WHITE if (value > 0) == board.turn else BLACK
        return Outcome(winner, Termination.TABLEBASE, f"{winner.title()} wins by the tablebases.")
