"""What the ledger reads from a game's record: its result, its start and its moves."""

import hashlib
import io
import re
from itertools import islice
from typing import IO

from matches.models import Result
from registry.errors import InvalidError, TooLargeError
from registry.formats import pgn
from registry.formats.source import MAX_RECORD_BYTES

_RESULT_TAG = re.compile(r'\[ *Result +"([^"\n]{0,20})" *\]')
_STANDARD_START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -"


def read(file: IO[bytes]) -> str:
    """The text of a record that a user saved."""
    data = file.read(MAX_RECORD_BYTES + 1)
    _require_size(data)
    if b"\0" in data:
        raise InvalidError("The game record is not UTF-8 text. Unpack it, or save it as UTF-8.")
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()


def _require_size(data: bytes) -> None:
    if len(data) > MAX_RECORD_BYTES:
        raise TooLargeError("The game record is larger than the limit of 16 MB.")


def checked_play(text: str, result: str) -> str:
    """`play_in` a record that is within the limit and tells of no other result. Any may be void."""
    _require_size(text.encode())
    game = only_game(text)
    told = [*_RESULT_TAG.findall(text), *([game.ending] if game and game.ending else [])]
    for score in told if result != Result.VOID else ():
        if pgn.RESULTS.get(score.strip(), result) != result:
            raise InvalidError(
                f"The record's result is {score}, which contradicts the reported result, "
                f"{result}. Check the match number, the result and the file."
            )
    return play_of(game) if game else ""


def digest(*parts: str) -> int:
    """A hash that fits a database integer."""
    hashed = hashlib.blake2b("\0".join(parts).encode(), digest_size=8).digest()
    return int.from_bytes(hashed, signed=True)


def play_of(game: pgn.Record) -> str:
    """A game's start and moves, however its file spells them; empty if it has no moves."""
    moves = " ".join(game.main_line.replace("0-0-0", "O-O-O").replace("0-0", "O-O").split())
    fen = " ".join(game.tags.get("FEN", _STANDARD_START).split()[:4])
    start = ("".join(game.boards) or game.tags.get("Board", "")) if game.is_5d else fen
    return moves and f"{start} {moves}"


def play_in(text: str) -> str:
    """`play_of` the one game in a text; empty for any other kind of record."""
    game = only_game(text)
    return play_of(game) if game else ""


def is_5d(text: str) -> bool:
    game = only_game(text)
    return bool(game and game.is_5d)


def only_game(text: str) -> pgn.Record | None:
    """None unless the text is PGN or 5DPGN with exactly one game."""
    try:
        games = list(islice(pgn.split(io.StringIO(text)), 2))
    except InvalidError:
        return None
    return games[0] if len(games) == 1 else None


def fingerprint(white: str, black: str, play: str) -> int | None:
    return digest(white, black, play) if play else None
