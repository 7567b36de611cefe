"""Read the openings in a book file, in the form that each game's referee takes.

A chess opening is `startpos` or a FEN, then optionally ` moves e2e4 ...`. A 5D opening is its
5DPGN. An OpenSpiel opening is action numbers. An opening for a controller is one line, which is
passed on unchanged. Only chess openings are checked against the rules here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import chess
import chess.variant

from registry import games
from registry.errors import InvalidError
from registry.formats import pgn, polyglot
from registry.formats.source import LineError, Part
from registry.games import variants

FINISHED = "the game is already over"
CUT_OFF = "cut off at the end of the file"

# This matches the start of a FEN: four or more ranks with slashes between them.
_POSITION = re.compile(r"[\"']?[\w~]+(/[\w~]+){3,}")
_COUNTERS = re.compile(
    r"""
    (\d+)             # the halfmove clock, as in `0 1`
    (?: \s+ (\d+) )?  # the move number
    (?! [^\s;,] )     # only a separator or the end may follow
    """,
    re.VERBOSE,
)
_CHECKS = re.compile(r"\+?\d\+\d")  # Three-check: 3+3 still to give, or +0+0 given
# This matches the EPD operations for the move counters, as in `hmvc 0; fmvn 12;`.
_OPERATION = re.compile(r"(?:^|;)\s*(hmvc|fmvn)\s+(\d+)")
_STRING = re.compile(r'"[^"]*"?')
_ESCAPE = re.compile(r'\\["\\]')


@dataclass(frozen=True)
class Opening:
    """One opening read from a book file."""

    line: int
    """Its line in the file. In a Polyglot book, this is its ordinal number."""
    text: str = ""
    chess960: bool = False
    """Whether it is legal only under the rules of Chess960."""
    unusable: str = ""
    """The reason for skipping this opening, or empty if it is usable."""


def guess_game(part: Part) -> str:
    """Return the name of the game that a book is for: 5D chess for 5DPGN, and otherwise chess.

    This serves a pool whose game has not been detected yet.
    """
    if polyglot.is_book(part.head):
        return games.CHESS.name
    first, rest = _peek(part.lines())
    game = next(pgn.split(rest), None) if first.startswith("[") else None
    return games.FIVE_D.name if game and game.is_5d else games.CHESS.name


def read_chess(part: Part, plies: int | None, variant: str) -> Iterator[Opening]:
    """Return the openings of a Polyglot, FEN, EPD or PGN book, checked against the rules.

    `plies` cuts each line of moves to that length. `variant` is empty for standard chess. An
    illegal position or move raises LineError, but an opening that is only to be skipped, such as a
    finished game, is marked `unusable`. Raise InvalidError for `plies` with FEN or EPD, and for a
    `variant` with Polyglot.
    """
    if polyglot.is_book(part.head):
        if variant:
            raise InvalidError(f"a Polyglot book is not for {variant}.")
        ends = polyglot.line_ends(part.content, plies)
        return (_reached(board, "startpos", number) for number, board in enumerate(ends, 1))
    first, rest = _peek(part.lines())
    if not _POSITION.match(first):
        return _games(rest, part, plies, variant)
    if plies:
        raise InvalidError(
            "it holds positions, so --plies has no moves to cut. Leave it out.", fields=["plies"]
        )
    return _positions(rest, variant)


def read_five_d(part: Part, plies: int | None, _variant: str) -> Iterator[Opening]:
    """Yield each 5DPGN game as an opening, without checking its moves. `plies` is refused."""
    _refuse_plies(plies)
    for record in pgn.split(part.blocks()):
        yield Opening(record.line, record.text, unusable=CUT_OFF if record.torn else "")


def _refuse_plies(plies: int | None) -> None:
    if plies:
        raise InvalidError("--plies cuts chess and OpenSpiel books only.", fields=["plies"])


def read_actions(part: Part, plies: int | None, variant: str) -> Iterator[Opening]:
    """Yield OpenSpiel openings, one for each line, cut to `plies` actions.

    A line is `3 3 4`, or `[3, 3, 4]` as Python prints a state's history. The actions are not
    checked here: the game's rules do that.
    """
    for opening in read_lines(part, None, variant):
        if actions := re.sub(r"[][,;()]", " ", opening.text.partition("#")[0]).split():
            yield replace(opening, text=" ".join(actions[:plies]))


def read_lines(part: Part, plies: int | None, _variant: str) -> Iterator[Opening]:
    """Yield each line that is not blank as an opening, without checking it. `plies` is refused."""
    _refuse_plies(plies)
    for number, text, is_whole in _numbered(part.lines()):
        yield Opening(number, text, unusable=CUT_OFF if part.ends_early and not is_whole else "")


def _peek(lines: Iterable[str]) -> tuple[str, Iterator[str]]:
    """Return the first line that is neither blank nor a `#` comment, and an iterator of all lines.

    The iterator has blank lines in place of the leading comments, so line numbers stay right.
    """
    rest = iter(lines)
    for skipped, line in enumerate(rest):
        if line.strip() and not line.lstrip().startswith("#"):
            return line.strip(), chain(("\n" for _ in range(skipped)), [line], rest)
    return "", rest


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str, bool]]:
    """Yield the number and text of each non-blank line, and whether it ends with a newline."""
    for number, line in enumerate(lines, 1):
        if text := line.lstrip("\ufeff").strip().rstrip("\x1a"):
            yield number, text, line.endswith("\n")


def _board(variant: str) -> chess.Board:
    return chess.variant.find_variant(variants.BY_NAME[variant].pgn)() if variant else chess.Board()


def _positions(lines: Iterable[str], variant: str) -> Iterator[Opening]:
    """Yield an opening for each FEN or EPD line. A truncated last line is marked as unusable."""
    board, is_first = _board(variant), True
    for number, text, is_whole in _numbered(lines):
        if text.startswith("#"):
            continue
        try:
            yield _reached(board, _set_up(board, text, number), number)
        except LineError:
            if is_whole or is_first or len(text.split()) > 3:
                raise
            yield Opening(number, unusable=CUT_OFF)
        is_first = False


def _set_up(board: chess.Board, text: str, line: int) -> str:
    """Set `board` to the FEN or EPD in `text`, and return the position as a complete FEN.

    Raise LineError for `line` if the position is malformed or illegal. `board.chess960` is set to
    whether the position is legal only in Chess960.
    """
    position, semicolon, later = text.partition(";")
    fields = position.split(None, 4)
    if len(fields) < 4:
        raise LineError(line, f"{text[:80]} is not a position: a FEN has at least four fields.")
    rest = "".join(fields[4:]) + semicolon + later
    checks_given = checks_left = ""
    if board.uci_variant == "3check" and (found := _CHECKS.search(rest)):
        checks_given, checks_left = (found[0], "") if found[0].startswith("+") else ("", found[0])
        rest = (rest[: found.start()] + rest[found.end() :]).strip()
    if '"' in rest:
        rest = _STRING.sub('""', _ESCAPE.sub("", rest))
    if "moves" in rest.partition(";")[0].split()[:-1]:
        raise LineError(line, "a FEN line cannot carry moves. Use a PGN book for that.")
    counters = _COUNTERS.match(rest)
    if not counters and rest[:1] not in ("", ";") and not rest[0].isalpha():
        raise LineError(line, f"{rest[:40]} is neither move counters nor an EPD operation.")
    operations = dict(_OPERATION.findall(rest))
    clock = counters[1] if counters else operations.get("hmvc", "0")
    move = (counters[2] if counters else operations.get("fmvn")) or "1"
    try:
        board.chess960 = False
        board.set_fen(" ".join(filter(None, [*fields[:4], checks_left, clock, move, checks_given])))
    except ValueError as error:
        raise LineError(line, f"{str(error)[:200]}.") from None
    if status := board.status():
        board.chess960 = True
        if board.status() or board.uci_variant != variants.STANDARD:
            problems = (str(flag.name).lower().replace("_", " ") for flag in status)
            raise LineError(line, f"the position is not legal: {', '.join(problems)}.")
    if board.uci_variant != variants.STANDARD:
        return board.fen()
    return " ".join(
        [fields[0], fields[1], board.castling_xfen(), fields[3], clock, str(board.fullmove_number)]
    )


def _games(lines: Iterable[str], part: Part, plies: int | None, variant: str) -> Iterator[Opening]:
    """Yield an opening for each PGN game. A truncated last game is marked as unusable."""
    for index, record in enumerate(pgn.split(lines)):
        # Books often omit the result, so a last game without one is accepted if its moves are
        # legal.
        doubtful = record.cut and index > 0 and not "".join(record.body).endswith("\n")
        is_empty = not record.main_line and "FEN" not in record.tags
        if record.torn or (record.cut and part.ends_early) or (doubtful and is_empty):
            yield Opening(record.line, unusable=CUT_OFF)
            continue
        try:
            yield _after_moves(record, plies, variant)
        except LineError:
            if not doubtful:
                raise
            yield Opening(record.line, unusable=CUT_OFF)


def _after_moves(record: pgn.Game, plies: int | None, variant: str) -> Opening:
    """Return the opening made of the first `plies` moves of `record`, or of all its moves.

    A game of another variant is marked as unusable. An illegal move raises LineError.
    """
    played = variants.BY_NAME[variant].pgn if variant else pgn.CHESS
    if record.variant not in (pgn.CHESS, played if variant else pgn.CHESS960):
        return Opening(record.line, unusable=f"{record.variant}, but the pool plays {played}")
    record.require_one_game()
    board = _board(variant)
    fen = record.tags.get("FEN")
    start = _set_up(board, fen, record.line) if fen else "startpos"
    for line, san in islice(record.moves(), plies):
        try:
            move = board.parse_san(san)
        except ValueError:
            move = chess.Move.null()
        if not move:
            raise LineError(line, f"{san[:40]} is not a legal move here.")
        board.push(move)
    return _reached(board, start, record.line)


def _reached(board: chess.Board, start: str, line: int) -> Opening:
    """Return the opening made of `start` and the moves on `board`.

    It is marked as unusable if the game is already over.
    """
    if board.is_game_over() or board.halfmove_clock >= 100:
        return Opening(line, unusable=FINISHED)
    moves = " ".join(move.uci() for move in board.move_stack)
    return Opening(line, f"{start} moves {moves}" if moves else start, board.chess960)
