"""Ending a chess game by the Syzygy tables in a worker's folders."""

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
    """Up to which the folders have every table. Raises MissingError if they have no such set."""
    _tables(folders)
    known = {file.stem for one in folders.split(os.pathsep) for file in Path(one).glob("*.rtbw")}
    for pieces in range(3, MAX_PIECES + 1):
        if lacking := [n for n in chess.syzygy.tablenames(piece_count=pieces) if n not in known]:
            if pieces == 3:
                raise MissingError(f"{folders} lacks the Syzygy table {lacking[0]}.rtbw")
            return pieces - 1
    return MAX_PIECES


def require(folders: str, pieces: int) -> None:
    """Raises MissingError. With fewer tables, a worker would play other games than the rest."""
    if not folders:
        raise MissingError(
            "it has no Syzygy tables", Remedy("name their folder", "field", name="syzygy")
        )
    if most_pieces(folders) < pieces:
        raise MissingError(f"{folders} lacks Syzygy tables for {pieces} pieces")


class TablebaseWatch:
    """It looks after captures and pawn moves, where the tables allow for the fifty-move rule."""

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
        if abs(value) < 2:
            return Outcome(DRAW, Termination.TABLEBASE, "Draw by the tablebases.")
        winner = WHITE if (value > 0) == board.turn else BLACK
        return Outcome(winner, Termination.TABLEBASE, f"{winner.title()} wins by the tablebases.")
