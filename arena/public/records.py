"""Rebuilds a game's record for the public, from the safe parts of the stored record.

A stored record may hold anything: a host in a tag, an engine's options or its stderr in a comment.
So only text that parses as a move, a position, a date, a score or a known tag is copied.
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
"""The PGN comment that ends a public record at the first move that cannot be read."""
# These PGN tags are copied, but only if the whole value matches the tag's pattern.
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
# Matches the search information at the start of a move's comment: `book`, a score with its depth
# and time, or a time alone. A comma or the comment's end must follow.
_SEARCH = re.compile(
    r"""
    (?: book
      | [+-]? [M#]? -? [0-9.]{1,9} / [0-9]{1,4} (?: \s [0-9.]{1,12}s )?     # +0.13/12 0.290s
      | [0-9.]{1,12}s
    ) (?= , | \s*$ )
    """,
    re.VERBOSE,
)
# Matches one word of 5DPGN movetext: a turn number, a slash, castling or another move.
_FIVE_D_WORD = re.compile(
    r"""
    [0-9]+ [wb]? \. | / | (?: \( [LT0-9+-]+ \) )? O-O (?: -O )? [+*#~]*     # 3. / (0T5)O-O
    | (?= .* [a-h][1-8] )                                                   # (0T3)Bb4>>x(0T1)b2
      (?: \$? \( [LT0-9=+-]+ \) | (?<![A-Z]) [A-Z] | [a-hx1-8>=+*#~!?] ){2,40}
    """,
    re.VERBOSE,
)
# Matches the parts of 5DPGN movetext that are dropped.
_FIVE_D_REMARK = re.compile(
    r"""
    \{ [^}]* \}? | ; .*                     # a comment
    | \( (?: >L | ~T ) [+-]? [0-9]+ \)      # (>L1) or (~T2), the effects of a jump
    """,
    re.VERBOSE,
)


@dataclass(slots=True)
class Move:
    """One move of a public record."""

    name: str
    """The move, with its number where PGN has one, as in `1. e4`."""
    comment: str = ""
    squares: str = ""
    """The move in UCI notation, as in `e2e4`. Empty outside chess."""
    position: str = ""
    """What the page needs to show the position after the move.

    In chess, it lists the changed squares with their new pieces, as in `e2 e4P`. In another game,
    it is the whole position.
    """


@dataclass
class Record:
    """The parts of a game's record that may be shown publicly."""

    board: str = ""
    """How the positions are drawn, as in `GameSpec.board`. Empty if no move is known."""
    tags: dict[str, str] = field(default_factory=dict)
    start: str = ""
    """The start position: a FEN's piece placement in chess, or else the game's own text."""
    moves: list[Move] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """The pieces of the PGN movetext: the moves, with their numbers and comments."""
    five_d_boards: list[str] = field(default_factory=list)
    """The lines of a 5DPGN header that set up the start boards."""

    def pgn(self, known: dict[str, str]) -> str:
        """Return the game as PGN.

        `known` holds tags from the database, with `Result`. The record's own tags override them.
        """
        header = pgn.write_tags(known | self.tags) + "".join(f"{b}\n" for b in self.five_d_boards)
        # Programs that read 5DPGN do not accept a result after the moves.
        result = [] if self.board == "multiverse" else [known["Result"]]
        return scoresheet.write(header, [*self.words, *result])


def read(game: str, stored: str) -> Record:
    """Parse the `stored` record of a match of `game`, and return the part that may be public.

    A record that is empty, too large or unreadable gives a `Record` without moves.
    """
    spec = games.spec(game)
    if not stored or len(stored) >= boards.MAX_SHOWN_BYTES:
        return Record()
    if spec.board == "text":
        return _open_spiel(game, stored)
    if spec.board != "chess" and (found := pgn_records.only_game(stored)) and found.is_5d:
        return _five_d(found)
    # A controller's record may be any text, so it is shown only if all of it replays as chess.
    replay = _Replay(is_strict=spec.board != "chess")
    try:
        chess.pgn.read_game(io.StringIO(stored), Visitor=lambda: replay)
    except ValueError:
        return Record(tags=replay.record.tags if spec.board == "chess" else {})
    return replay.result()


def _kept_tags(tags: dict[str, str], forms: dict[str, re.Pattern[str]]) -> dict[str, str]:
    """Return the `tags` whose whole value matches the pattern for their name in `forms`."""
    return {name: tags[name] for name, form in forms.items() if form.fullmatch(tags.get(name, ""))}


def _open_spiel(game: str, stored: str) -> Record:
    """Replay an OpenSpiel game, and return its record. It is empty if no move replays."""
    if len(steps := boards.text_steps(game, stored)) < 2:
        return Record()
    moves = [Move(step.label, position=step.placement) for step in steps[1:]]
    return Record("text", {}, steps[0].placement, moves, text_records.play_in(stored).split())


def _five_d(game: pgn.Game) -> Record:
    """Return the public record of a 5D chess game, up to the first word that is not a move."""
    played = _five_d_main_line(game)
    words = list(takewhile(_FIVE_D_WORD.fullmatch, played))
    turns = re.split(r" (?=[0-9]+[wb]?\.)", " ".join(words))
    if len(words) < len(played):
        turns.append(BREAKS_OFF)
    tags = _kept_tags(game.tags, _TAGS | _FIVE_D_TAGS)
    return Record("multiverse", tags, words=turns, five_d_boards=game.boards)


def _five_d_main_line(game: pgn.Game) -> list[str]:
    """Return a 5D game's moves and turn numbers as words, without comments or variations."""
    text = _FIVE_D_REMARK.sub(" ", game.without_ending())
    played, depth = [], 0
    for word in text.replace(".", ". ").replace("/", " / ").split():
        # Parentheses that name a board, as in (0T1)e3, close within their word.
        before, depth = depth, depth + word.count("(") - word.count(")")
        if before == depth == 0 or depth < 0:
            played.append(word)
    # An unclosed variation hides all later moves. The added parenthesis is not a move, so the
    # caller sees that the record is cut short.
    return [*played, "("] if depth > 0 else played


class _Replay(chess.pgn.BaseVisitor[Record]):
    """A PGN visitor that builds a `Record` of a chess game's main line, up to any illegal move.

    With `is_strict`, any error raises ValueError instead. The admin's reader is not used, because
    it makes a FEN and a name for each move, which takes four times as long.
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
            changes = " ".join(
                [f"{chess.SQUARE_NAMES[s]}{board.piece_at(s) or ''}" for s in squares]
            )
            check = ("#" if board.is_checkmate() else "+") if board.is_check() else ""
            self.record.moves.append(Move(self.name.rstrip("+#") + check, "", move.uci(), changes))
        self.white, self.black, self.move = white, black, None

    def _begin(self, board: chess.Board) -> None:
        """Store the start position, and the tags that are needed to set it up."""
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
