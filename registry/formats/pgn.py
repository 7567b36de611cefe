"""Split PGN and 5DPGN text into games, and read their tags, moves and results.

No rules of chess are applied here, so a million games stream past quickly, with their line numbers.
Every regular expression runs in linear time: a pattern that could fail far from where it began has
an optional end instead, so that no text is scanned twice.

`_split` reads line by line, and defines what any text means. `_plain_game` is a fast path that
reads a game in one step if it is written as programs usually write it. Both give the same game.
"""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from registry.errors import TooLargeError
from registry.formats import scores
from registry.formats.source import MAX_RECORD_BYTES, LineError
from registry.games.variants import VARIANTS

DUMMY_PLIES = 2
"""A game of at most this many plies shows nothing of what was played. Files for rating tools have a
placeholder move or two with each result."""
CHESS, CHESS960, FIVE_D = "chess", "Chess960", "5D chess"
_VARIANTS = {
    **dict.fromkeys(("", "standard", "chess", "normal", "classical", "fromposition"), CHESS),
    **dict.fromkeys(("chess960", "960", "frc", "dfrc", "wildfr"), CHESS960),
    **dict.fromkeys(("fischerandom", "fischerrandom", "fischerrandomchess"), CHESS960),
    **dict.fromkeys(("5d", "5dchess"), FIVE_D),
    **{name: variant.pgn for variant in VARIANTS for name in (variant.uci, *variant.aliases)},
}

_TAG = re.compile(
    r"""
    \[ (?P<name> [^"\[\]]{1,200} ) "        # [White "Deep \"Blue\""]
    (?P<value> (?:
        [^"\\]+
      | \\ (?= "\s*\]\s*$ )                 # a backslash left unescaped: "C:\games\"]
      | \\.
      | " (?! \s*\] )                       # a quote left unescaped
    ){0,20000} )
    (?P<close> "\s*\] )?
    """,
    re.VERBOSE,
)
_UNQUOTED_TAG = re.compile(
    r"""
    \[ \s* (?P<name> [^\W\d][\w-]{0,200} )  # [Round 3], or a value in typographic quotes
    (?: [\s:=] (?P<value> [^\[\]]* ) )? \]
    """,
    re.VERBOSE,
)
_PLAIN_HEADER = re.compile(
    r"""
    (?: \[ [A-Za-z0-9_]{1,99} [ ] "                     # [White "Deep Blue"] in a line of its own
        [^"\\\[\x00-\x1f\x85\u2028\u2029\ufeff]*        # no escape, bracket or line break
        "\]\n
    ){0,200} \n*
    """,
    re.VERBOSE,
)
_BRACKET_STARTS_LINE = re.compile(r"\n\[")
_QUOTES = " \"'\u201c\u201d\u201e\u2018\u2019"
_ESCAPED = re.compile(r'\\(["\\])')
_FIVE_D_BOARD = re.compile(
    r"""
    \[ [^\s\[\]]+  # the pieces, as in [nbrk/3p*/P*3/KRBN:0:1:w]
    : [-+]?\d+     # the timeline
    : \d+          # the turn
    : [wb] \]      # the side to move
    """,
    re.VERBOSE,
)
_FIVE_D_MOVES = re.compile(r"\s/\s|\([-+]?\d+T\d+\)")  # 1. e3 / e6, or (0T1)e3
_NAMES = {name.lower(): name for name in ("White", "Black", "Result", "FEN", "Variant", "Board")}
_ONCE = frozenset(("Event", "White", "Black", "Result", "FEN", "Board"))
"""The tags that one game cannot have twice, so that a repetition starts the next game."""
_NO_TAGS: tuple[list[tuple[str, str]], list[str]] = ([], [])
_SPACE = re.compile(r"\s*")
_FIRST_MOVE = re.compile(
    r"""
    (?<!\S) 1
    (?: \. (?! \s*\. )    # `1. e4`, but not `1... e5`
      | (?= \s+ [^.\s] )  # `1 e4`
    )
    """,
    re.VERBOSE,
)
_COMMENT = re.compile(r"\{[^}]*\}?|;[^\n]*")
_BRACED_COMMENT = re.compile(r"\{[^}]*+\}?+")
_COMMENT_OR_BRACKET = re.compile(rf"{_COMMENT.pattern}|\[")
_COMMENT_MARK = re.compile(r"[{};]")
_PARENTHESIS = re.compile(r"[()]")
_NOT_A_MOVE = re.compile(
    r"""
    (?= [\d.…$!?+#e] )                              # only for speed
    (?: (?<![\w/-]) \d+ (?: \s*[.…]+ | (?=\s) )     # 12. or 12... or 12
      | \.\.+ | … | \$\d+ | [!?+#]+ | e\.p\. )
    """,
    re.VERBOSE,
)
_EVALUATION = re.compile(r"-|/-|-/|[=/±∓∞⩲⩱]+")  # What _NOT_A_MOVE leaves of +-, +/- or +=


class _MovesByWord(dict[str, str]):
    """A cache from a word of movetext to its move, without the number and the annotations.

    Games share most of their words, so this is faster than applying `_NOT_A_MOVE` to each game. A
    word that cannot be handled alone raises KeyError.
    """

    def __missing__(self, word: str) -> str:
        move = _NOT_A_MOVE.sub(" ", word + " ").strip()
        # Dots may belong to the number before them, as in `12 . e4`, and `e4!e5` is two moves.
        if word[0] in ".…" or " " in move or len(word) > 20:
            raise KeyError(word)
        if len(self) > 50_000:
            self.clear()
        self[word] = move
        return move


_MOVES_BY_WORD = _MovesByWord()


@dataclass
class Game:
    """One game in a PGN or 5DPGN file, with its original text."""

    line: int
    """The number of the game's first line in the file."""
    tags: dict[str, str] = field(default_factory=dict)
    boards: list[str] = field(default_factory=list)
    """The 5DFEN blocks among the tags."""
    header: list[str] = field(default_factory=list)
    """The text before the moves, in pieces."""
    body: list[str] = field(default_factory=list)
    """The text of the moves, with the comments and the result, in pieces."""
    is_last: bool = False
    torn: bool = False
    """Whether the file ends inside one of this game's tags or comments."""
    cut: bool = False
    """Whether this is the file's last game and looks truncated: it is `torn` or lacks its
    ending."""

    @property
    def text(self) -> str:
        return "".join(self.header + self.body).strip() + "\n"

    @property
    def is_5d(self) -> bool:
        # Team events number their boards in the same tag.
        named_board = "Board" in self.tags and re.search(r"[A-Za-z]{3}", self.tags["Board"])
        return bool(self.boards or named_board or "Timeline" in self.tags)

    @property
    def variant(self) -> str:
        """The variant: CHESS, CHESS960, FIVE_D, or for any other its name from the Variant tag."""
        if self.is_5d:
            return FIVE_D
        variant = CHESS
        if named := self.tags.get("Variant"):
            variant = _VARIANTS.get(re.sub(r"[\W_]", "", named).lower(), named.strip().title()[:40])
        if variant == CHESS and _FIVE_D_MOVES.search(self._uncommented, 0, 30):
            return FIVE_D
        return variant

    @cached_property
    def ending(self) -> str | None:
        """The result or `*` after the last move, as it is written, or None if there is none."""
        if found := scores.ending(self._uncommented):
            return found
        tag = self.tags.get("Result", "").strip()
        words = tag.split()
        if words and self._uncommented.rsplit(None, len(words))[-len(words) :] == words:
            return tag if self._uncommented.endswith(tag) and scores.read(tag) else None
        return None

    @cached_property
    def result(self) -> str | None:
        """`white`, `black` or `draw`, from the Result tag or else from the end of the moves.

        It is None if the game is unfinished or has an `unreadable_result`.
        """
        return scores.read(self.tags.get("Result", "")) or scores.read(self.ending or "")

    @property
    def unreadable_result(self) -> tuple[int, str] | None:
        """The line number and text of something that looks like a result but cannot be read.

        It is None if the game has a valid result or is simply unfinished.
        """
        if self.result:
            return None
        tag = self.tags.get("Result", "")
        if not scores.means_unfinished(tag):
            before = re.split(r"(?i)\[\s*result\b", "".join(self.header), maxsplit=1)[0]
            return self.line + before.count("\n"), tag
        # Look among the last words for text such as `2-0`, `1-0 on time`, `(1-0)` or `White wins`.
        words = [] if self.ending else self._uncommented[-100:].split()[-3:]
        for start in reversed(range(len(words))):
            word, text = words[start].strip("()"), " ".join(words[start:])
            if scores.read(text) or (word[:1].isalnum() and scores.looks_like_result(word)):
                return self._body_line + self._uncommented_with_breaks.count("\n"), text
        return None

    @cached_property
    def main_line(self) -> list[str]:
        """The moves of the main line, without their numbers, the comments or the result."""
        if self.is_5d:
            moves = self._uncommented.removesuffix(self.ending or "")
            return re.sub(r"(?<!\S)\d+[wb]?\.|(?<!\S)/", " ", moves).split()
        played = self._played(self._uncommented)
        try:
            return list(filter(None, map(_MOVES_BY_WORD.__getitem__, played.split())))
        except KeyError:
            return _NOT_A_MOVE.sub(" ", played + " ").split()

    def moves(self) -> Iterator[tuple[int, str]]:
        """Yield the line number and the text of each chess move in the main line."""
        moves = _NOT_A_MOVE.sub(_line_breaks, self._played(self._uncommented_with_breaks) + " ")
        for number, line in enumerate(moves.split("\n"), self._body_line):
            for move in line.split():
                if not _EVALUATION.fullmatch(move):
                    yield number, move

    def require_one_game(self) -> None:
        """Raise LineError if the moves may be several games with no tags or result between them."""
        if self.tags and not _move_one_again(self._played(self._uncommented)):
            return
        moves = self._played(self._uncommented_with_breaks).rstrip()
        if again := _move_one_again(moves):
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
        """Return the moves and comments as they are written, without the closing result."""
        body = "".join(self.body)
        blanked = _COMMENT.sub(lambda found: " " * len(found[0]), body).rstrip()
        start = len(blanked) - len(self.ending or "")
        return (body[:start] + body[len(blanked) :]).strip()

    @property
    def _body_line(self) -> int:
        return self.line + "".join(self.header).count("\n")

    def _played(self, uncommented: str) -> str:
        """Return the movetext `uncommented` without its variations and its closing result."""
        return _without_variations(uncommented.removesuffix(self.ending or ""))

    @cached_property
    def _uncommented(self) -> str:
        body = "".join(self.body)
        return " ".join((_COMMENT if ";" in body else _BRACED_COMMENT).split(body)).rstrip()

    @cached_property
    def _uncommented_with_breaks(self) -> str:
        """The movetext without comments, but with their line breaks.

        It is slower to make than `_uncommented`, and is used where line numbers are needed.
        """
        return _COMMENT.sub(_line_breaks, "".join(self.body)).rstrip()


def _move_one_again(moves: str) -> re.Match[str] | None:
    """Return the first `1.` in `moves` that comes after other text, or None."""
    return next(
        (found for found in _FIRST_MOVE.finditer(moves) if moves[: found.start()].strip()), None
    )


def write_tags(tags: Mapping[str, str]) -> str:
    """Return `tags` as PGN tag lines, with quotes and backslashes escaped."""
    escaped = {
        name: value.replace("\\", "\\\\").replace('"', '\\"') for name, value in tags.items()
    }
    return "".join(f'[{name} "{value}"]\n' for name, value in escaped.items())


def split(blocks: Iterable[str]) -> Iterator[Game]:
    """Yield the games in a text that is given as `blocks` of one or more whole lines.

    Large blocks are read faster. Text with neither a tag nor a move is skipped. Raise LineError for
    a malformed tag or an unclosed comment, unless it is where a truncated file ends.
    """
    before = None
    for game in _split(blocks):
        if game.is_last:
            game.cut = game.torn or _lacks_its_end(game, before)
        if game.tags or game.boards or game.torn or game.main_line:
            yield game
        if game.tags:
            before = game


def _lacks_its_end(game: Game, before: Game | None) -> bool:
    """Return whether a file's last `game` looks truncated, compared with the game `before`."""
    last_line = (game.body or game.header or [""])[-1]
    if game.ending:
        # `1/2` is a result in itself, but may also be a truncated `1/2-1/2`.
        is_short = game.tags.get("Result", "").startswith(f"{game.ending}-")
        is_usual = before is not None and before.ending == game.ending
        return is_short and not is_usual and last_line.endswith(game.ending)
    if game.body and not last_line.strip() and last_line.endswith("\n"):
        return False
    if before is None:
        return not (game.is_5d and game.body and last_line.endswith("\n"))
    return bool(before.ending or (before.body and not game.body))


def _split(blocks: Iterable[str]) -> Iterator[Game]:
    game, size, ended, comment_line = Game(1), 0, False, 0
    broken_tag = None
    for first, header, body, is_whole in _sections(blocks):
        is_between_games = game.body and not comment_line and not broken_tag
        if is_whole and is_between_games and (plain := _plain_game(first, header, body)):
            yield game
            game = plain
            continue
        for number, line in _pieces(header + body, first):
            text = line.strip()
            if broken_tag and text:
                raise broken_tag
            if comment_line and text.startswith('[Event "'):
                raise _never_closed(comment_line)
            is_tag = not comment_line and text[:1] == "["
            tags, boards = _tags(text) if is_tag else _NO_TAGS
            if is_tag and not tags and not boards:
                broken_tag = LineError(number, f'{text[:60]} is not a tag like [Name "value"].')
            may_start = (is_tag or ended or not game.tags) and text and not comment_line
            if may_start and _starts_another(game, text, tags, ended=ended):
                yield game
                game, size, ended = Game(number), 0, False
            if (size := size + len(line)) > MAX_RECORD_BYTES:
                raise TooLargeError(
                    f"line {game.line}: the game is larger than the limit of 16 MB."
                )
            if is_tag:
                game.tags.update(tags)
                game.boards += boards
                game.header.append(line)
                game.torn = broken_tag is not None
            elif not game.body and (not text or text[0] == ";"):
                game.header.append(line)
            else:
                game.body.append(line)
                comment_line = (comment_line or number) if _in_comment(text, comment_line) else 0
                if not (ended or comment_line):
                    ended = bool(
                        scores.ending(_COMMENT.sub(" ", text).rstrip() if ";" in text else text)
                    )
    if comment_line:
        _end_in_comment(game, comment_line)
    game.is_last = True
    yield game


def _sections(blocks: Iterable[str]) -> Iterator[tuple[int, str, str, bool]]:
    """Cut a text into sections, at each place where a game is likely to begin.

    Yield each section's line number, its plain tags, the lines after them, and whether the next
    line is known to start with a bracket.
    """
    number = 1
    for block in blocks:
        end = 0
        while end < len(block):
            header = _PLAIN_HEADER.match(block, end)
            assert header  # The pattern also matches no text.
            following = _BRACKET_STARTS_LINE.search(block, header.end())
            end = following.start() + 1 if following else len(block)
            yield number, header[0], block[header.end() : end], bool(following)
            number += block.count("\n", header.start(), end)


def _plain_game(line: int, header: str, body: str) -> Game | None:
    """Return the game of a section, or None if the section has to be read line by line."""
    quoted = header.split('"')
    names = _distinct_names("".join(quoted[::2]))
    if not names or body[0].isspace() or len(header) + len(body) > MAX_RECORD_BYTES:
        return None
    # Comments may hold commands such as [%clk 0:03:00].
    rest = body.replace("[%", "") if "[" in body else body
    if any(map(rest.__contains__, "[%;\x1a\ufeff")) or body.rfind("{") > body.rfind("}"):
        return None
    tags = dict(zip(names, quoted[1::2], strict=True))
    game = Game(line, tags, header=header.splitlines(keepends=True), body=[body])
    moves = game._uncommented
    # A result before the last line would end the game there. Every ASCII spelling of a result has
    # one of the characters `-:/*`.
    early = moves.rpartition("\n")[0].replace("O-O-O", "").replace("O-O", "")
    if "[" in moves or not early.isascii() or any(map(early.__contains__, "-:/*")):
        return None
    return game


@lru_cache(maxsize=256)
def _distinct_names(header: str) -> list[str]:
    """Return the tag names in `header`, or an empty list if a name is repeated.

    `header` is a plain header from which the values have been removed.
    """
    names = [_NAMES.get(name.lower(), name) for name in re.findall(r"\w+", header)]
    return names if len(set(names)) == len(names) else []


def _end_in_comment(game: Game, comment_line: int) -> None:
    """Handle a file that ends inside a comment of `game`, which opened at `comment_line`.

    Raise LineError if the comment has swallowed another game. Otherwise mark the game as torn,
    unless the comment follows its result.
    """
    body = "".join(game.body)
    start = max(found.start() for found in _COMMENT.finditer(body))
    if '\n[White "' in body[start:]:
        raise _never_closed(comment_line)
    # The game is complete if the unclosed comment comes after its result.
    if scores.ending(_COMMENT.sub(" ", body).rstrip()):
        game.body = [body[:start]]
    else:
        game.torn = True


def _never_closed(line: int) -> LineError:
    return LineError(line, "a comment opens with { and never closes.")


def _tags(text: str) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the `(name, value)` tags and the 5DFEN blocks in one line of a header."""
    pairs = [(name, value) for name, value, close in _TAG.findall(text) if close]
    boards = _FIVE_D_BOARD.findall(text) if ":" in text else []
    if not pairs and not boards and (found := _UNQUOTED_TAG.fullmatch(text)):
        pairs = [(found["name"], (found["value"] or "").strip(_QUOTES))]
    tags = []
    for written, value in pairs:
        name = written.strip().rstrip(":= ")
        unescaped = _ESCAPED.sub(r"\1", value) if "\\" in value else value
        tags.append((_NAMES.get(name.lower(), name), unescaped))
    return tags, boards


def _pieces(text: str, first: int) -> Iterator[tuple[int, str]]:
    """Yield the lines of `text`, numbered from `first`, splitting any that has tags and moves.

    Such lines come from joining files with `cat`, or from typing by hand.
    """
    for number, raw in enumerate(io.StringIO(text), first):
        line = "\n" if raw[:1] == "%" else raw.replace("\ufeff", "").replace("\x1a", "")
        if "[" in line and not (line.rfind("[") == 0 and line.rstrip().endswith("]")):
            at = 0
            while end := _end_of_tags(line, at) or _end_of_moves(line, at):
                yield number, line[at:end]
                at = end
            line = line[at:]
        yield number, line


def _end_of_tags(line: str, at: int) -> int | None:
    """Return the index at which the tags that start at index `at` end, or None if none start."""
    end = None
    while space := _SPACE.match(line, end or at):
        tag = _TAG.match(line, space.end())
        found = tag if tag and tag["close"] else _FIVE_D_BOARD.match(line, space.end())
        if not found:
            break
        end = found.end()
    return end


def _end_of_moves(line: str, at: int) -> int | None:
    """Return the index at which the next game's tags follow a result in `line`, or None."""
    for found in _COMMENT_OR_BRACKET.finditer(line, at):
        if found[0] == "[":
            moves = line[at : found.start()].rstrip()
            ends = moves.endswith(("*", *scores.STANDARD.values())) or scores.ending(moves)
            return found.start() if ends else None
    return None


def _starts_another(game: Game, text: str, tags: list[tuple[str, str]], *, ended: bool) -> bool:
    """Return whether the line `text`, with its `tags`, begins a new game after `game`.

    `ended` says whether the closing result of `game` has been read.
    """
    if text.startswith("["):
        if game.body:
            return True
        if not tags:
            # In a file of results without moves, only a blank line shows that a truncated tag
            # belongs to the next game.
            return not text.endswith("]") and "Result" in game.tags and not game.header[-1].strip()
        # One game may have two annotators, but not two players of White.
        repeated = [name for name, _ in tags if name in game.tags]
        return bool(repeated) and (not game.header[-1].strip() or not _ONCE.isdisjoint(repeated))
    if ended:
        return text[0] not in "{;"
    # Bare lines of moves, one opening each, have neither tags nor results between them.
    return bool(game.body) and not game.tags and bool(_FIRST_MOVE.match(text))


def _in_comment(text: str, was_in: int) -> bool:
    """Return whether a `{` comment is open after the line `text`, given whether one was before."""
    if ";" not in text:
        opens, closes = text.rfind("{"), text.rfind("}")
        return opens > closes or (bool(was_in) and closes < 0)
    inside = bool(was_in)
    for mark in _COMMENT_MARK.findall(text):
        if mark == ";" and not inside:
            break
        inside = mark == "{" or (inside and mark != "}")
    return inside


def _without_variations(moves: str) -> str:
    """Remove the variations in parentheses, but keep line breaks and unmatched parentheses."""
    if "(" not in moves:
        return moves
    opened: list[int] = []
    outermost: list[tuple[int, int]] = []
    for found in _PARENTHESIS.finditer(moves):
        if found[0] == "(":
            opened.append(found.start())
        elif opened:
            start = opened.pop()
            while outermost and outermost[-1][0] > start:
                outermost.pop()
            outermost.append((start, found.end()))
    kept, at = [], 0
    for start, end in outermost:
        kept += [moves[at:start], "\n" * moves.count("\n", start, end) or " "]
        at = end
    return "".join(kept) + moves[at:]


def _line_breaks(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n") or " "
