"""PGN and 5DPGN as text: where games begin and end, their tags and their main line.

No rules are applied here, so a million games stream past quickly, with their line numbers.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from registry.errors import TooLargeError
from registry.formats.source import MAX_RECORD_BYTES, LineError

RESULTS = {"1-0": "white", "0-1": "black", "1/2-1/2": "draw", "½-½": "draw"}

_TAG = re.compile(r'\[\s*(\w+)\s+"((?:[^"\\]|\\.|\\(?="\s*\]\s*$)|"(?!\s*\]))*)"\s*\]')
_ESCAPED = re.compile(r'\\(["\\])')
_FIVE_D_BOARD = re.compile(r"\[[^\s\]]+:[-+]?\d+:\d+:[wb]\]")
_TAGS = re.compile(rf"(?:\s*(?:{_TAG.pattern}|{_FIVE_D_BOARD.pattern}))+")
_JOINED = re.compile(r'(?:\{[^}]*\}|[^\[{;])*?(?:1-0|0-1|1/2-1/2|\*)[ \t]*(?=\[\w+ ")')
_NAMES = {name.lower(): name for name in ("White", "Black", "Result", "FEN", "Variant", "Board")}
_FIRST_MOVE = re.compile(r"(?<!\S)1(?:\.(?!\s*\.)|(?=\s+[^.\s]))")
_COMMENT = re.compile(r"\{[^}]*\}|;[^\n]*")
_COMMENT_MARK = re.compile(r"[{};]")
_VARIATION = re.compile(r"\([^()]*\)")
_ENDING = re.compile(r"(?:^|[\s})])(1-0|0-1|1/2-1/2|½-½|\*)$")
_NOT_A_MOVE = re.compile(r"(?<![\w/-])\d+(?:\s*[.…]+|(?=\s))|\.\.+|…|\$\d+|[!?+#]+|e\.p\.")


@dataclass
class Record:
    """One game of a file."""

    line: int
    tags: dict[str, str] = field(default_factory=dict)
    boards: list[str] = field(default_factory=list)
    """The 5DFEN blocks among the tags."""
    header: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.header + self.body).strip() + "\n"

    @property
    def is_5d(self) -> bool:
        # Team events number their boards in the same tag.
        named_board = re.search(r"[A-Za-z]{3}", self.tags.get("Board", ""))
        return bool(self.boards or named_board or "Timeline" in self.tags)

    @property
    def ending(self) -> str | None:
        """The result that closes the moves."""
        found = _ENDING.search(self._uncommented[-9:])
        return found[1] if found else None

    @property
    def result(self) -> str | None:
        """`white`, `black` or `draw`; None for an unfinished game."""
        return RESULTS.get(self.tags.get("Result", self.ending or "").strip())

    @cached_property
    def main_line(self) -> str:
        """The moves alone, each still on its own line of the body."""
        if self.is_5d:
            moves = self._uncommented.removesuffix(self.ending or "")
            return re.sub(r"(?<!\S)\d+[wb]?\.|(?<!\S)/", " ", moves)
        return _NOT_A_MOVE.sub(_line_breaks, self._numbered_line + " ")

    def moves(self) -> Iterator[tuple[int, str]]:
        """Each move of the main line, with its line number in the file."""
        for number, line in enumerate(self.main_line.split("\n"), self._body_line):
            for move in line.split():
                yield number, move

    def require_one_game(self) -> None:
        """Refuse moves that may be several games with nothing between them."""
        moves = self._numbered_line.rstrip()
        again = next(
            (first for first in _FIRST_MOVE.finditer(moves) if moves[: first.start()].strip()), None
        )
        if again:
            line = self._body_line + moves.count("\n", 0, again.start())
            raise LineError(line, "move 1 comes again. End the game before it with a result or *.")
        if (
            not self.tags
            and not self.ending
            and "\n" in moves
            and not re.search(r"(?<!\S)\d", moves)
        ):
            problem = (
                "these lines may be one game or several. Number the moves, or end each with *."
            )
            raise LineError(self._body_line, problem)

    def without_ending(self) -> str:
        """The moves and comments as they are written, without the result that closes them."""
        body = "".join(self.body)
        blanked = _COMMENT.sub(lambda found: " " * len(found[0]), body).rstrip()
        start = len(blanked.removesuffix(self.ending or ""))
        return (body[:start] + body[len(blanked) :]).strip()

    @property
    def _body_line(self) -> int:
        return self.line + "".join(self.header).count("\n")

    @property
    def _numbered_line(self) -> str:
        moves = self._uncommented.removesuffix(self.ending or "")
        while "(" in moves and (shorter := _VARIATION.sub(_line_breaks, moves)) != moves:
            moves = shorter
        return moves

    @cached_property
    def _uncommented(self) -> str:
        return _COMMENT.sub(_line_breaks, "".join(self.body)).rstrip()


def split(lines: Iterable[str]) -> Iterator[Record]:
    """The games in these lines. Text with neither a tag nor a move is passed over."""
    return (game for game in _split(lines) if game.tags or game.boards or game.main_line.strip())


def _split(lines: Iterable[str]) -> Iterator[Record]:
    game, size, ended, comment_line = Record(1), 0, False, 0
    for number, line in _pieces(lines):
        text = line.strip()
        if comment_line and text.startswith('[Event "'):
            break
        is_tag = not comment_line and text.startswith("[")
        tags = _TAG.findall(text) if is_tag else []
        if text and not comment_line and _starts_another(game, text, tags, ended=ended):
            yield game
            game, size, ended = Record(number), 0, False
        if (size := size + len(line)) > MAX_RECORD_BYTES:
            raise TooLargeError(f"line {game.line}: the game is larger than the limit of 16 MB.")
        if is_tag:
            boards = _FIVE_D_BOARD.findall(text) if ":" in text else []
            if not tags and not boards:
                raise LineError(number, f'{text[:60]} is not a tag like [Name "value"].')
            game.tags.update(
                (_NAMES.get(name.lower(), name), _ESCAPED.sub(r"\1", v)) for name, v in tags
            )
            game.boards += boards
            game.header.append(line)
        elif not game.body and (not text or (text[0] == ";" and not comment_line)):
            game.header.append(line)
        else:
            game.body.append(line)
            comment_line = (comment_line or number) if _in_comment(text, comment_line) else 0
            last = _COMMENT.sub(" ", text).rstrip() if ";" in text else text
            ended = ended or (not comment_line and bool(_ENDING.search(last[-9:])))
    if comment_line:
        raise LineError(comment_line, "a comment opens with { and never closes.")
    yield game


def _pieces(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, cut where tags and moves share one: after `cat`, or as typed by hand."""
    for number, raw in enumerate(lines, 1):
        line = "\n" if raw.startswith("%") else raw.replace("\ufeff", "")
        plain = "[" not in line or (line.rfind("[") == 0 and line.rstrip().endswith("]"))
        at = 0
        while not plain and (found := _TAGS.match(line, at) or _JOINED.match(line, at)):
            yield number, found[0]
            at = found.end()
        yield number, line[at:]


def _starts_another(game: Record, text: str, tags: list[tuple[str, str]], *, ended: bool) -> bool:
    if text.startswith("["):
        return bool(game.body) or any(name in game.tags for name, _ in tags)
    if ended:
        return text[0] not in "{;"
    # Bare lines of moves, one opening each, have neither tags nor results between them.
    return bool(game.body) and not game.tags and bool(_FIRST_MOVE.match(text))


def _in_comment(text: str, was_in: int) -> bool:
    if ";" not in text:
        opens, closes = text.rfind("{"), text.rfind("}")
        return opens > closes or (bool(was_in) and closes < 0)
    inside = bool(was_in)
    for mark in _COMMENT_MARK.findall(text):
        if mark == ";" and not inside:
            break
        inside = mark == "{" or (inside and mark != "}")
    return inside


def _line_breaks(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n") or " "
