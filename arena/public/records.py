"""A game's public record, which is written anew from the parts of the stored one that are play.

A stored record may hold anything: a host in a tag, an engine's options or its stderr in a comment.
So nothing is copied that has not been read as a move, a position, a date or a score.
"""

import io
import re
from dataclasses import dataclass, field
from itertools import takewhile

import chess
import chess.pgn

from arena.admin import boards
from arena.public.wording import CLOCK
from registry import games
from registry.formats import pgn, pgn_records, scoresheet, text_records

BREAKS_OFF = "{The next move cannot be read.}"
_TAGS = {
    "Date": re.compile(r"[0-9?]{4}\.[0-9?]{2}\.[0-9?]{2}"),
    "Round": re.compile(r"[0-9.]{1,12}"),
    "ECO": re.compile(r"[A-E][0-9]{2}"),
    **dict.fromkeys(("TimeControl", "WhiteTimeControl", "BlackTimeControl"), CLOCK),
}
_FIVE_D_TAGS = {
    "Variant": re.compile(r"5D"),
    "Timeline": re.compile(r"odd|even", re.IGNORECASE),
    "Size": re.compile(r"[0-9]{1,2}x[0-9]{1,2}"),
    "Board": re.compile(r"[A-Za-z0-9 -]{1,60}"),
    "Promotions": re.compile(r"[A-Z](?:,[A-Z])*"),
}
_SEARCH = re.compile(
    r"""
    (?: book
      | [+-]? [M#]? -? [0-9.]{1,9} / [0-9]{1,4} (?: \s [0-9.]{1,12}s )?     # +0.13/12 0.290s
      | [0-9.]{1,12}s
    ) (?= , | \s*$ )
    """,
    re.VERBOSE,
)
_FIVE_D_WORD = re.compile(
    r"""
    [0-9]+ [wb]? \. | / | (?: \( [LT0-9+-]+ \) )? O-O (?: -O )? [+*#~]*     # 3. / (0T5)O-O
    | (?= .* [a-h][1-8] )                                                   # (0T3)Bb4>>x(0T1)b2
      (?: \$? \( [LT0-9=+-]+ \) | (?<![A-Z]) [A-Z] | [a-hx1-8>=+*#~!?] ){2,40}
    """,
    re.VERBOSE,
)
_FIVE_D_REMARK = re.compile(
    r"""
    \{ [^}]* \}? | ; .*                     # a comment
    | \( (?: >L | ~T ) [+-]? [0-9]+ \)      # (>L1) or (~T2), which say what a jump has caused
    """,
    re.VERBOSE,
)


@dataclass(slots=True)
class Move:
    name: str
    """The move, with its number where PGN has one, as in `1. e4`."""
    comment: str = ""
    squares: str = ""
    """As in `e2e4`."""
    position: str = ""
    """In chess, the squares that it changes and what is then on them, as in `e2 e4P`. In another
    game, the whole position after it."""


@dataclass
class Record:
    board: str = ""
    """How its positions are drawn, as in `GameSpec.board`. It is empty if no move is known."""
    tags: dict[str, str] = field(default_factory=dict)
    start: str = ""
    moves: list[Move] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """The moves and their comments as PGN has them."""
    five_d_boards: list[str] = field(default_factory=list)

    def pgn(self, known: dict[str, str]) -> str:
        """Return the game's PGN. The record's own tags, such as its date, override `known`."""
        header = pgn.write_tags(known | self.tags) + "".join(f"{b}\n" for b in self.five_d_boards)
        # The readers of 5DPGN take no result after the moves.
        result = [] if self.board == "multiverse" else [known["Result"]]
        return scoresheet.write(header, [*self.words, *result])


def read(game: str, stored: str) -> Record:
    """Return what may be shown of a record in a pool that plays this game."""
    spec = games.spec(game)
    if not stored or len(stored) >= boards.MAX_SHOWN_BYTES:
        return Record()
    if spec.board == "text":
        return _open_spiel(game, stored)
    if spec.board != "chess" and (found := pgn_records.only_game(stored)) and found.is_5d:
        return _five_d(found)
    # A controller's record is any text. It is shown only if all of it replays as chess.
    replay = _Replay(is_strict=spec.board != "chess")
    try:
        chess.pgn.read_game(io.StringIO(stored), Visitor=lambda: replay)
    except ValueError:
        return Record(tags=replay.record.tags if spec.board == "chess" else {})
    return replay.result()


def _kept_tags(tags: dict[str, str], forms: dict[str, re.Pattern[str]]) -> dict[str, str]:
    return {name: tags[name] for name, form in forms.items() if form.fullmatch(tags.get(name, ""))}


def _open_spiel(game: str, stored: str) -> Record:
    if len(steps := boards.text_steps(game, stored)) < 2:
        return Record()
    moves = [Move(step.label, position=step.placement) for step in steps[1:]]
    return Record("text", {}, steps[0].placement, moves, text_records.play_in(stored).split())


def _five_d(game: pgn.Game) -> Record:
    played = _five_d_main_line(game)
    words = list(takewhile(_FIVE_D_WORD.fullmatch, played))
    turns = re.split(r" (?=[0-9]+[wb]?\.)", " ".join(words))
    if len(words) < len(played):
        turns.append(BREAKS_OFF)
    tags = _kept_tags(game.tags, _TAGS | _FIVE_D_TAGS)
    return Record("multiverse", tags, words=turns, five_d_boards=game.boards)


def _five_d_main_line(game: pgn.Game) -> list[str]:
    """Return the moves and their turns' numbers, without remarks and variations."""
    text = _FIVE_D_REMARK.sub(" ", game.without_ending())
    played, depth = [], 0
    for word in text.replace(".", ". ").replace("/", " / ").split():
        # The parentheses of a board, as in (0T1)e3, close within their word.
        before, depth = depth, depth + word.count("(") - word.count(")")
        if before == depth == 0 or depth < 0:
            played.append(word)
    # An unclosed variation hides all later moves. The added parenthesis is no move, so the
    # caller sees that the record breaks off.
    return [*played, "("] if depth > 0 else played


class _Replay(chess.pgn.BaseVisitor[Record]):
    """Reads a chess game's main line, up to any move that is not legal.

    The admin's reader makes a FEN and a name for each move, which takes four times as long.
    """

    def __init__(self, *, is_strict: bool) -> None:
        self.is_strict, self.record, self.breaks_off = is_strict, Record(), False
        self.white = self.black = 0
        self.name = ""
        self.move: chess.Move | None = None

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.record.tags |= _kept_tags({tagname: tagvalue}, _TAGS)

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def begin_parse_san(self, board: chess.Board, san: str) -> None:
        self.name = san.replace("0", "O") if san.startswith("0-") else san
        if board.turn == chess.WHITE:
            self.name = f"{board.fullmove_number}. {self.name}"
        elif not self.record.moves:
            self.name = f"{board.fullmove_number}... {self.name}"

    def visit_move(self, _board: chess.Board, move: chess.Move) -> None:
        self.move = move

    def visit_board(self, board: chess.Board) -> None:
        white, black = board.occupied_co[chess.WHITE], board.occupied_co[chess.BLACK]
        if not self.record.start:
            self._begin(board)
        elif (move := self.move) is not None:
            # After castling in Chess960, a square may hold another piece of the same colour.
            changed = chess.BB_SQUARES[move.from_square] | chess.BB_SQUARES[move.to_square]
            changed |= (white ^ self.white) | (black ^ self.black)
            squares = chess.scan_forward(changed)
            now = " ".join([f"{chess.SQUARE_NAMES[s]}{board.piece_at(s) or ''}" for s in squares])
            check = ("#" if board.is_checkmate() else "+") if board.is_check() else ""
            self.record.moves.append(Move(self.name.rstrip("+#") + check, "", move.uci(), now))
        self.white, self.black, self.move = white, black, None

    def _begin(self, board: chess.Board) -> None:
        self.record.start = board.board_fen(promoted=False)
        game = chess.pgn.Game()
        game.setup(board)
        names = ("Variant", "SetUp", "FEN")
        self.record.tags |= {name: game.headers[name] for name in names if name in game.headers}

    def visit_comment(self, comment: str | list[str]) -> None:
        moves = self.record.moves
        if moves and (found := _SEARCH.match("".join(comment).strip())):
            moves[-1].comment = " ".join(found[0].split())

    def handle_error(self, error: Exception) -> None:
        if self.is_strict or not self.record.start:
            raise ValueError from error
        self.breaks_off = True

    def result(self) -> Record:
        record = self.record
        record.board = "chess" if record.moves else ""
        record.words = [f"{m.name} {{{m.comment}}}" if m.comment else m.name for m in record.moves]
        if self.breaks_off:
            record.words.append(BREAKS_OFF)
        return record
