"""Reading a book into openings, each checked and in the form that its game's referee takes.

A chess opening is `startpos` or a FEN, then optionally ` moves e2e4 ...`. A 5D opening is its
5DPGN. A controller's opening is one line, passed on as it is.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import chess

from registry.formats import pgn
from registry.formats.source import LineError

_POSITION = re.compile(r"[\"']?\w+(/\w+){3,}")
_COUNTERS = re.compile(r"(\d+)(?:\s+(\d+))?(?![^\s;,])")
_OPERATION = re.compile(r"(?:^|;)\s*(hmvc|fmvn)\s+(\d+)")
_CHESS960 = ("chess960", "chess 960", "fischerandom", "fischerrandom", "fischer random")


@dataclass(frozen=True)
class Opening:
    line: int
    text: str
    chess960: bool = False


def guess_game(lines: Iterable[str]) -> str:
    """For a pool that has not learned its game: 5DPGN is 5D chess, anything else chess."""
    first, rest = _peek(lines)
    game = next(pgn.split(rest), None) if first.startswith("[") else None
    return "5dchess" if game and game.is_5d else "chess"


def read(lines: Iterable[str], game: str) -> Iterator[Opening]:
    if game == "5dchess":
        return (Opening(record.line, record.text) for record in pgn.split(lines))
    if game != "chess":
        return (Opening(number, text) for number, text in _numbered(lines))
    first, rest = _peek(lines)
    if _POSITION.match(first):
        return _positions(rest)
    return map(_after_moves, pgn.split(rest))


def _peek(lines: Iterable[str]) -> tuple[str, Iterator[str]]:
    """The first line with content, and all the lines. A `#` remark before it becomes blank."""
    rest = iter(lines)
    for skipped, line in enumerate(rest):
        if line.strip() and not line.lstrip().startswith("#"):
            return line.strip(), chain(("\n" for _ in range(skipped)), [line], rest)
    return "", rest


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    stripped = (line.lstrip("\ufeff").strip() for line in lines)
    return ((number, text) for number, text in enumerate(stripped, 1) if text)


def _positions(lines: Iterable[str]) -> Iterator[Opening]:
    board = chess.Board()
    for number, text in _numbered(lines):
        if not text.startswith("#"):
            yield Opening(number, _set_up(board, text, number), board.chess960)
            _require_in_play(board, number)


def _set_up(board: chess.Board, text: str, line: int) -> str:
    """Put a FEN or an EPD on the board and return its six fields."""
    fields = text.split(None, 4)
    if len(fields) < 4:
        raise LineError(line, f"{text[:80]} is not a position: a FEN has at least four fields.")
    rest = "".join(fields[4:])
    if rest.startswith("moves ") or " moves " in rest.partition(";")[0].partition('"')[0]:
        raise LineError(line, "a FEN line cannot carry moves. Use a PGN book for that.")
    counters = _COUNTERS.match(rest)
    if not counters and rest[:1] not in ("", ";") and not rest[0].isalpha():
        raise LineError(line, f"{rest[:40]} is neither move counters nor an EPD operation.")
    operations = dict(_OPERATION.findall(rest))
    clock = counters[1] if counters else operations.get("hmvc", "0")
    move = (counters[2] if counters else operations.get("fmvn")) or "1"
    fields[3] = fields[3].rstrip(";")
    try:
        board.chess960 = False
        board.set_fen(" ".join([*fields[:4], clock, move]))
    except ValueError as error:
        raise LineError(line, f"{str(error)[:200]}.") from None
    if status := board.status():
        board.chess960 = True
        if board.status():
            problems = (str(flag.name).lower().replace("_", " ") for flag in status)
            raise LineError(line, f"the position is not legal: {', '.join(problems)}.")
    return " ".join(
        [fields[0], fields[1], board.castling_xfen(), fields[3], clock, str(board.fullmove_number)]
    )


def _after_moves(record: pgn.Record) -> Opening:
    if record.is_5d:
        raise LineError(record.line, "this is 5DPGN, but the pool plays chess.")
    variant = record.tags.get("Variant", "").lower()
    if variant not in ("", "standard", "chess", "normal", "from position", *_CHESS960):
        raise LineError(record.line, f"the variant {variant[:40]} is not chess or Chess960.")
    record.require_one_game()
    board = chess.Board()
    fen = record.tags.get("FEN")
    start = _set_up(board, fen, record.line) if fen else "startpos"
    for line, san in record.moves():
        try:
            move = board.parse_san(san)
        except ValueError:
            move = chess.Move.null()
        if not move:
            raise LineError(line, f"{san[:40]} is not a legal move here.")
        board.push(move)
    _require_in_play(board, record.line)
    moves = " ".join(move.uci() for move in board.move_stack)
    return Opening(record.line, f"{start} moves {moves}" if moves else start, board.chess960)


def _require_in_play(board: chess.Board, line: int) -> None:
    if board.is_game_over() or board.halfmove_clock >= 100:
        raise LineError(line, "the game is already over in this position.")
