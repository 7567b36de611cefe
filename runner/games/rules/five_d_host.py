"""The child process that runs the compiled 5D rules, and answers one JSON request per line.

A bad position can crash or hang the rules module, which is also built for one Python version. So
this file is a separate program, which uses only the standard library and runs on Python 3.8 or
later.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    Square = tuple[int, int, int, int]
    """A timeline, a turn, a file and a rank."""

# Longer numbers wrap around inside the module and would name another board.
_BOARD = r"\(([-+]?[0-9]{1,3})T([0-9]{1,4})\)"
_SQUARE = r"([a-h])([1-8])"
_MOVE = re.compile(
    rf"""
    {_BOARD} {_SQUARE}        # (0T1)c1
    (?:{_BOARD})? {_SQUARE}   # b2 on the same board, or (-1T1)b2
    ([A-Za-z]?)               # Q for a promotion
    """,
    re.VERBOSE,
)
_STATUSES = ("PLAYING", "WHITE_WINS", "BLACK_WINS", "STALEMATE")
# `show_pgn` indents by counting parentheses, even those in tags and comments, and throws when the
# count is negative. So the module is given such text with two control characters in their place.
_HIDE = str.maketrans("()", "\x0e\x0f")
_REVEAL = str.maketrans("\x0e\x0f", "()")


def hide_in_comments(pgn: str) -> str:
    """Return `pgn` with the parentheses in its comments replaced by control characters.

    In 5DPGN, comments nest, and a brace inside a tag does not start a comment.
    """
    characters, depth, in_tag = [], 0, False
    for character in pgn:
        if in_tag:
            in_tag = character != "]"
        elif character == "{":
            depth += 1
        elif character == "}" and depth:
            depth -= 1
        elif character == "[" and not depth:
            in_tag = True
        characters.append(character.translate(_HIDE) if depth else character)
    return "".join(characters)


def usual_spelling(move: re.Match[str]) -> str:
    """Return a move in its normal form, such as `(0T1)e2e4` for `(+0T01)e2(0T1)e4`.

    The opponent's engine is not required to understand any other form.
    """
    line, turn, file, rank, to_line, to_turn, to_file, to_rank, promotion = move.groups()
    source = f"({int(line)}T{int(turn)})"
    target = f"({int(to_line or line)}T{int(to_turn or turn)})"
    jump = "" if target == source else target
    return f"{source}{file}{rank}{jump}{to_file}{to_rank}{promotion}"


class Host:
    """One 5D game. Its public methods are the requests that the process answers.

    An answer with the key `refused` gives the reason why a position or an action is illegal.
    """

    def __init__(self, rules: Any) -> None:
        self.rules = rules
        self.game: Any = None
        self.size = (0, 0)

    def load(self, pgn: str) -> dict[str, Any]:
        """Set up the game `pgn`, and return its state and its `start` in the notation of 5DUCI."""
        try:
            self.game = self.rules.game.from_pgn(hide_in_comments(pgn))
        except RuntimeError as error:
            return {"refused": str(error).translate(_REVEAL)}
        self.size = width, height = self.game.get_board_size()
        fen = " ".join(self.game.get_current_fen().split())
        timeline = self.game.metadata.get("timeline", "odd")
        return {"start": f"size {width}x{height} {timeline} fen {fen}", **self._state()}

    def act(self, moves: list[str]) -> dict[str, Any]:
        """Play `moves` as one action and return the new state, or refuse them and change nothing.

        The module's `apply_move` and `submit` accept some illegal play, so it is checked here.
        """
        played: list[str] = []
        for text in moves:
            found = _MOVE.fullmatch(text)
            if not found:
                return self._refuse(f"{text[:40]} is not a move", len(played))
            problem = self._move(found)
            if problem:
                return self._refuse(f"{text} {problem}", len(played))
            played.append(usual_spelling(found))
        if self.game.currently_check():
            return self._refuse("it leaves a king in check", len(moves))
        if not self.game.submit():
            return self._refuse("it leaves a board of the present unplayed", len(moves))
        return {"moves": played, **self._state()}

    def quiet_moves(self, pgn: str, line: list[str]) -> dict[str, Any]:
        """Return the legal moves that stay on their board and capture nothing.

        The position is the one after the game `pgn` and the further moves in `line`.
        """
        trial = self._after(pgn, line)
        pieces = trial._pieces()
        quiet = [
            move
            for move, source, target in trial._legal_moves()
            if source[:2] == target[:2]
            and target not in pieces
            # A pawn that changes its file takes en passant.
            and (pieces[source] not in "Pp" or source[2] == target[2])
        ]
        return {"moves": sorted(quiet)}

    def is_open(self, pgn: str, line: list[str]) -> dict[str, Any]:
        """Return whether the side to move can neither end the game nor capture more than a pawn.

        The position is the one after the game `pgn` and the further moves in `line`.
        """
        trial = self._after(pgn, line)
        pieces = trial._pieces()
        return {
            "open": all(
                pieces.get(target, "p") in "Pp"
                and self._after(pgn, line).act([move]).get("status", "PLAYING") == "PLAYING"
                for move, _, target in trial._legal_moves()
            )
        }

    def comment(self, text: str) -> dict[str, Any]:
        self.game.set_comments([*self.game.get_comments(), text.translate(_HIDE)])
        return {}

    def finish(self, tags: dict[str, str], comment: str) -> dict[str, Any]:
        """Add `tags` and a closing `comment` to the game, and return its final boards."""
        self.game.metadata = {
            name.translate(_HIDE): value.translate(_HIDE)
            for name, value in {**self.game.metadata, **tags}.items()
        }
        if comment:
            self.comment(comment)
        return {"boards": [list(board) for board in self.game.get_current_boards()]}

    def show(self, flags: int) -> dict[str, Any]:
        return {"pgn": self.game.show_pgn(flags).translate(_REVEAL)}

    def _after(self, pgn: str, line: list[str]) -> Host:
        """Return a new host that has played the moves in `line` after the game `pgn`.

        Trying moves in the real game would leave them in its record as variations.
        """
        trial = Host(self.rules)
        trial.load(pgn)
        for move in line:
            trial.act([move])
        return trial

    def _pieces(self) -> dict[Square, str]:
        """Return the letter of each piece on the boards of the side to move."""
        pieces = {}
        black_to_move = self.game.get_current_present()[1]
        for line, turn, is_black, text in self.game.get_current_boards():
            for rank, row in enumerate(reversed(text.split("/"))):
                letters = re.sub("[0-9]", lambda empty: " " * int(empty[0]), row)
                for file, letter in enumerate(letters):
                    if letter != " " and is_black == black_to_move:
                        pieces[line, turn, file, rank] = letter
        return pieces

    def _legal_moves(self) -> list[tuple[str, Square, Square]]:
        """List the moves that leave no king in check, each with its source and its target."""
        moves = []
        for source in self.game.get_movable_pieces():
            for target in self.game.gen_move_if_playable(source):
                if self.game.apply_move(
                    self.rules.ext_move(source, target, self.rules.Piece.QUEEN_W)
                ):
                    if not self.game.currently_check():
                        ends = [
                            (square.l(), square.t(), square.x(), square.y())
                            for square in (source, target)
                        ]
                        text = "".join(f"({n}T{t}){'abcdefgh'[x]}{y + 1}" for n, t, x, y in ends)
                        moves.append((text, ends[0], ends[1]))
                    self.game.undo()
        return moves

    def _move(self, found: re.Match[str]) -> str | None:
        """Play the move that `found` has matched. If it is illegal, return the reason instead."""
        line, turn, file, rank, to_line, to_turn, to_file, to_rank, promotion = found.groups()
        if promotion not in ("", "Q"):
            return "promotes to another piece than a queen"
        source = self._square(file, rank, turn, line)
        target = self._square(to_file, to_rank, to_turn or turn, to_line or line)
        if source is None or target is None:
            return "is off the board"
        if not self.game.is_playable(source):
            return "moves no playable piece"
        if not self.game.apply_move(self.rules.ext_move(source, target, self.rules.Piece.QUEEN_W)):
            return "is not possible"
        return None

    def _square(self, file: str, rank: str, turn: str, line: str) -> Any:
        x, y = ord(file) - ord("a"), int(rank) - 1
        on_board = x < self.size[0] and y < self.size[1]
        return self.rules.vec4(x, y, int(turn), int(line)) if on_board else None

    def _refuse(self, problem: str, applied: int) -> dict[str, Any]:
        """Undo the `applied` moves of an illegal action, and return the refusal."""
        for _ in range(applied):
            self.game.undo()
        return {"refused": problem}

    def _state(self) -> dict[str, Any]:
        status = self.game.get_match_status()
        boards = self.game.get_current_boards()
        return {
            "status": next(s for s in _STATUSES if status == getattr(self.rules.match_status_t, s)),
            "black_to_move": bool(self.game.get_current_present()[1]),
            "timeline_count": len({board[0] for board in boards}),
            "board_count": len(boards),
        }


def main(folder: str) -> None:
    # The module may print, so the answers get a stream of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    sys.path.insert(0, folder)
    try:
        host = Host(importlib.import_module("engine"))
    except ImportError as error:
        version = ".".join(map(str, sys.version_info[:2]))
        print(json.dumps({"refused": f"Python {version} says: {error}"}), file=answers)
        return
    print("{}", file=answers)
    for line in sys.stdin:
        call, arguments = json.loads(line)
        print(json.dumps(getattr(host, call)(**arguments)), file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
