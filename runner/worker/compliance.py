"""The strict probe, which checks that a UCI engine does what tournament programs rely on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

import chess

from registry.games.outcomes import Termination
from runner.games.errors import EngineError
from runner.games.process.transcript import shorten
from runner.games.protocols.base import Protocol
from runner.games.protocols.uci_info import Info, best_move
from runner.games.rules.chess import legal_move

PASSED, FAILED, SKIPPED = STATUSES = ("passed", "failed", "skipped")

# These are the names of the checks, as users see them.
HANDSHAKE = "Answers `uci` with `uciok`, and takes its options"
NAME = "Gives `id name`"
AUTHOR = "Gives `id author`"
SCORE = "Each search has an `info` line with a score"
INTEGERS = "Each `time`, `nps` and `score` is an integer"
LEGAL_MOVE = "Each `bestmove` is legal"
LEGAL_PV = "Each PV is legal"

_MIDDLEGAME = "position fen 3r2k1/p5n1/1pq1p2p/2p3p1/2P1P1n1/1P1P2pP/PN1Q2K1/5R2 w - - 0 27"
_BLACK_TO_MOVE = "position fen rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1"
# Both sides can castle and promote, and White can take en passant.
_SPECIAL_MOVES = "position fen r3k2r/2P5/8/4Pp2/8/8/2p5/R3K2R w KQkq f6 0 30"
# Each step is a check's name and the commands that it sends.
_STEPS = (
    ("Answers `isready`", ["isready"]),
    ("Is ready after `ucinewgame`", ["ucinewgame", "isready"]),
    ("Is ready after `position startpos`", ["position startpos", "isready"]),
    ("Is ready after `position fen`", [_MIDDLEGAME, "isready"]),
    ("Moves with only White's clock", ["go wtime 100"]),
    ("Moves with only Black's clock", [_BLACK_TO_MOVE, "go btime 100"]),
    ("Moves with increments", ["go wtime 100 winc 100 btime 100 binc 100"]),
    ("Moves with Black's clock first", ["go btime 100 binc 100 wtime 100 winc 100"]),
    ("Begins a new game", ["ucinewgame", "isready", "position startpos", "go wtime 100 btime 100"]),
    ("Goes on with that game", ["position startpos moves e2e4 e7e5", "go wtime 100 btime 100"]),
    ("Moves where pawns can promote", [_SPECIAL_MOVES, "go wtime 2000 btime 2000"]),
)
_CHECKS = (
    *(HANDSHAKE, NAME, AUTHOR),
    *(name for name, _ in _STEPS),
    *(SCORE, INTEGERS, LEGAL_MOVE, LEGAL_PV),
)
_INTEGER = re.compile(r"[-+]?[0-9]+")
_INFO_FIELDS = frozenset((
    "depth", "seldepth", "time", "nodes", "multipv", "score", "currmove", "currmovenumber",
    "hashfull", "nps", "tbhits", "sbhits", "cpuload", "refutation", "currline", "wdl",
    "lowerbound", "upperbound",
))  # fmt: skip


@dataclass(frozen=True)
class Verdict:
    """The result of one check.

    A check is skipped if the engine failed before it, or sent nothing that it could check.
    """

    name: str
    status: str = SKIPPED
    problem: str = ""
    sent: tuple[str, ...] = ()
    """For a failure, the commands that led to it."""
    line: str = ""
    """For a failure, the engine's offending line, if there is one."""

    def describe(self) -> list[str]:
        """Return lines for display: the status and the name, and then the details of a failure."""
        details = [self.problem, *(f"< {command}" for command in self.sent)]
        if self.line:
            details.append(f"> {self.line}")
        return [
            f"{self.status:8} {self.name}",
            *(f"{'':10} {detail}" for detail in details if detail),
        ]


class Examination:
    """One strict probe of one engine, which collects a `Verdict` for each check."""

    def __init__(self) -> None:
        self.verdicts = {name: Verdict(name) for name in _CHECKS}
        self._sent: tuple[str, ...] = ("uci",)
        self._position = ""

    def judge(self, name: str, problem: str = "", line: str = "") -> None:
        """Record that the check `name` has failed with `problem`, or has passed if that is empty.

        `line` is the engine's offending output. A check that has failed keeps its first failure.
        """
        if self.verdicts[name].status == FAILED:
            return
        if problem:
            self.verdicts[name] = Verdict(name, FAILED, problem, self._sent, shorten(line))
        else:
            self.verdicts[name] = Verdict(name, PASSED)

    def attempt(self, name: str, engine: Protocol, step: Callable[[], object]) -> bool:
        """Run `step` as the check `name`, which fails on an EngineError.

        Return whether it passed.
        """
        try:
            step()
        except EngineError as error:
            stderr = "".join(f" (stderr: {s})" for s in engine.channel.process.stderr_tail()[-1:])
            self.judge(name, f"It {engine.with_info_strings(error)}{stderr}.")
            return False
        self.judge(name)
        return True

    def run_steps(self, engine: Protocol) -> None:
        """Run the steps after the handshake in order, until the engine fails to complete one."""
        for name, commands in _STEPS:
            if not self.attempt(name, engine, partial(self._send, engine, commands)):
                return

    def _send(self, engine: Protocol, commands: list[str]) -> None:
        for number, command in enumerate(commands, 1):
            engine.channel.send(command)
            if command.startswith("position"):
                self._position = command
            if command.startswith("go"):
                self._sent = (self._position, command)
                self._watch_search(engine)
            elif command == "isready":
                self._sent = tuple(commands[:number])
                deadline = engine.poller.now() + engine.conditions.start_deadline
                for line in engine.until("readyok", command, deadline):
                    engine.note(line)

    def _watch_search(self, engine: Protocol) -> None:
        """Read a search's output up to `bestmove`, and check its scores, numbers, PVs and move."""
        board, seconds = _board(self._position), engine.conditions.move_deadline
        has_score, last_info = False, ""
        for line in engine.channel.lines(engine.poller.now() + seconds):
            if (best := best_move(line)) is not None:
                is_legal = best and legal_move(board, best[0])
                self.judge(LEGAL_MOVE, "" if is_legal else "This is no legal move.", line)
                missing = "No `info` line of the best line had `score cp` or `score mate`."
                self.judge(SCORE, "" if has_score else missing, last_info or line)
                return
            engine.note(line)
            words = list(takewhile(lambda word: word != "string", line.split()))
            if words[:1] == ["info"] and words[1:]:
                has_score, last_info = has_score or Info(line).score() is not None, line
                self.judge(INTEGERS, _number_problem(words), line)
                if "pv" in words:
                    self.judge(LEGAL_PV, _pv_problem(board, words[words.index("pv") + 1 :]), line)
        raise EngineError(Termination.TIMEOUT, f"gave no `bestmove` in {seconds:g} s")


def _board(position: str) -> chess.Board:
    """Return the board that the UCI command `position` sets up."""
    start, _, moves = position.partition(" moves ")
    board = chess.Board(start.partition(" fen ")[2] or chess.STARTING_FEN)
    for move in moves.split():
        board.push_uci(move)
    return board


def _number_problem(words: list[str]) -> str:
    """Return what is wrong with the numbers in the `words` of an `info` line, or ""."""
    for word, value, after in zip(words, [*words[1:], ""], [*words[2:], "", ""], strict=False):
        if word in ("time", "nps") and not _INTEGER.fullmatch(value):
            return f"No integer follows `{word}`."
        if word == "score" and not (value in ("cp", "mate") and _INTEGER.fullmatch(after)):
            return "`score` is not followed by `cp` or `mate` and an integer."
    return ""


def _pv_problem(start: chess.Board, words: list[str]) -> str:
    """Describe the first illegal move of the PV in `words`, or return "" if all are legal."""
    board = start.copy(stack=False)
    for number, text in enumerate(takewhile(lambda word: word not in _INFO_FIELDS, words), 1):
        if not (move := legal_move(board, text)):
            return f"Move {number} of the PV, {shorten(text, 40)}, is illegal in {board.fen()}."
        board.push(move)
    return ""
