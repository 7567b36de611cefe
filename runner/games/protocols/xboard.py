"""The xboard protocol, also called CECP or WinBoard."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from registry.formats.pgn import CHESS960
from registry.games import variants
from registry.games.outcomes import PGN_RESULT, Termination, other
from registry.inputs.options import option_key
from runner.games.errors import EngineError, FalseClaimError
from runner.games.moves import USUAL_START, Reply, Score
from runner.games.process.transcript import shorten
from runner.job import Outcome

from . import options
from .base import OtherProtocolError, Protocol, Turn
from .xboard_edit import edit_commands

FEATURE_SECONDS = 1
MAX_FEATURES = 10_000
"""The number of characters of one `feature` line that are parsed."""
MATE = 100_000
"""In xboard's thinking output, a mate in N moves scores `MATE + N`."""
FISCHER = "fischerandom"
# Engines count depth in different ways, so one may report this many plies beyond its limit.
DEPTH_SLACK = 3
_ACCEPTED = (
    *("analyze", "colors", "debug", "done", "draw", "memory", "myname", "name", "option", "ping"),
    *("reuse", "san", "setboard", "sigint", "sigterm", "smp", "time", "usermove", "variants"),
)
_KINDS = {"slider": "spin", "save": "button", "reset": "button"}
"""The UCI equivalents of xboard's own option types."""
# xboard sets Hash and Threads with commands of their own. Each entry has the feature that announces
# the command, the command, and its default value.
_COMMANDS = {"hash": ("memory", "memory", "16"), "threads": ("smp", "cores", "1")}
_FEATURE = re.compile(
    r"""\b (\w+) = (?: "([^"]*)" | (\S*) )   # myname="Phalanx XXV" ping=1""", re.VERBOSE
)
_OPTION = re.compile(
    r"""(.+?) [ ]- (spin|slider|check|combo|button|save|reset|string|file|path) \b (.*)
        # Randomizer (0-50) -slider 0 0 50""",
    re.VERBOSE,
)
_MOVE = re.compile(
    r"(?: move | \d+\.? \s* \.\.\. ) \s+ (\S+)   # move e2e4, or 1. ... e7e5", re.VERBOSE
)
_THINKING = re.compile(
    r"""(\d{1,9}) [.&]? \s+ ([-+]?\d{1,9}) \s+ \d+ \s+ (\d{1,18}) \b
        # 9 156 1084 48000 Nf3: depth, score, time, nodes""",
    re.VERBOSE,
)
_PROMPT = r"(?: .{0,40} : [ ] )?"  # White (1) :
_REFUSING = r"(?: Error | Illegal[ ]move | Invalid[ ]move ) \s* (?: \( [^)]* \) )? \s* :? \s*"
_REFUSED = re.compile(
    r"""(?: Error \s* \( [^)]* \) \s* :                       # Error (unknown command): sd 4
          | (?: Illegal | Invalid ) [ ] move \b \s* (?: \( [^)]* \) )? \s* :?  # Illegal move: e2e5
          | tellusererror [ ] Illegal [ ] position            # the answer to a bad `setboard`
        ) \s* (.*)""",
    re.VERBOSE | re.IGNORECASE,
)
_RESIGNATION = re.compile(
    r"resign (?: \s* \{ .* )? | computer [ ] resigns   # resign {no hope}", re.VERBOSE
)
_RESULT = re.compile(r"(1-0 | 0-1 | 1/2-1/2) (?: \s* \{ .* )?   # 1-0 {White mates}", re.VERBOSE)
_OPTIONAL_COMMAND = re.compile(r"accepted|rejected|easy|post|time|otim|xboard|protover|result|\?")
"""The commands that an engine may refuse without any harm to the game."""


class Xboard(Protocol):
    """An xboard engine. It is put in force mode and sent the new moves before each search."""

    NAME, STOP = "xboard", "?"
    NO_NODE_LIMIT = "speaks xboard, which has no node limit"
    REFUSAL = re.compile(rf"{_PROMPT} {_REFUSING} uci", re.VERBOSE | re.IGNORECASE)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._features: dict[str, str] = {}
        self._offered: dict[str, options.DeclaredOption] = {}
        """The options that the engine has declared, by `option_key`."""
        self._pings = 0
        self._turns_known: int | None = None
        """The number of the game's turns that the engine knows, or None before the set-up."""
        self._wrongly_allowed_castlings: list[str] = []
        """The illegal castling moves that the engine believes legal after a set-up by `edit`."""
        self._has_output, self._refusal = False, ""
        self._side = ""
        """The engine's side, or "" before its first `go` in this game."""
        self._has_resigned = False
        self._may_lag = False
        """Whether output about the previous game may still arrive, for lack of `ping`."""

    def send_handshake(self) -> None:
        self.channel.send("xboard", "protover 2")

    def configure(self, deadline: float) -> None:
        try:
            self._negotiate(deadline)
        except EngineError as error:
            if error.termination is Termination.CRASH and self._has_output and not self._features:
                raise OtherProtocolError(XboardVersion1) from None
            raise
        self.reusable = self._features.get("reuse") != "0"
        given = {option_key(name) for name, _ in self.seat.options}
        for name, (feature, command, default) in _COMMANDS.items():
            if self._features.get(feature) == "1" and name not in given:
                self.channel.send(f"{command} {default}")
        for name, value in self.seat.options:
            self.channel.send(*self._setting(name, value))

    def new_game(self, deadline: float) -> None:
        for tuned in self.seat.tuned:
            # Check both ends of the tuning's range, so that a wrong range fails in the first game.
            self._setting(tuned.name, tuned.low)
            self._setting(tuned.name, tuned.high)
            self.channel.send(*self._setting(tuned.name, tuned.value))
        self.channel.send("new", *self._variant_commands(), "force", "easy", "post")
        self._turns_known, self._wrongly_allowed_castlings = None, []
        self._side, self._has_resigned = "", False
        self._synchronize(deadline)

    def search(self, turn: Turn, reply: Reply) -> None:
        position, clock, is_first = (
            turn.position,
            turn.clocks.get(turn.side),
            self._turns_known is None,
        )
        self.discard()
        if not self._has_resigned:
            self.channel.send("force")
            if is_first:
                self._begin_game(turn)
            patience = self.grace + (clock.allowance if clock else self.conditions.move_deadline)
            for move, name in zip(
                position.turns[self._turns_known :],
                position.names[self._turns_known :],
                strict=True,
            ):
                self._send_move(move, name, self.poller.now() + patience)
            self._turns_known = len(position.turns) + 1
            self._require_no_refusal(is_first=is_first)
        if not self._has_resigned:
            self._go(turn, reply, is_first=is_first)
        if reply.moves:
            self._may_lag = False
            self._read_after_move()
        reply.resigns = self._has_resigned

    def game_over(self, outcome: Outcome) -> None:
        self.channel.send(f"result {PGN_RESULT[outcome.result]} {{{outcome.termination}}}")
        self._may_lag = not self._has_ping

    def excuse(self, error: EngineError, reply: Reply) -> str:
        if not self._has_output:
            return "It has never said a word, so it may be no xboard engine."
        illegal = error.termination is Termination.ILLEGAL_MOVE
        if illegal and reply.moves[0] in self._wrongly_allowed_castlings:
            return "Without `setboard`, it could not be told that it may not castle."
        return ""

    def note(self, line: str) -> None:
        """Log a received line, and remember if it refuses a command or resigns the game."""
        self._has_output = True
        if (refused := _REFUSED.match(line)) and not _OPTIONAL_COMMAND.match(refused[1]):
            self._refusal = self._refusal or shorten(line, 200)
        if self._side and not self._may_lag:
            concedes = _claim(line) == PGN_RESULT[other(self._side)]
            self._has_resigned |= concedes or bool(_RESIGNATION.fullmatch(line))
        super().note(line)

    @property
    def _has_ping(self) -> bool:
        return self._features.get("ping") == "1"

    def _negotiate(self, deadline: float) -> None:
        """Read and answer the engine's `feature` lines.

        Raise OtherProtocolError if there are none, which means version 1 of the protocol.
        """
        self._read_features(self.channel.lines(self.poller.now() + FEATURE_SECONDS))
        if not self._features:
            # GNU Chess at times loses the second of two lines that come together.
            self.channel.send("protover 2")
        if not self._has_output:
            # The engine may still be loading, so wait for its first line.
            self._read_features(islice(self.channel.lines(deadline), 1))
        if "done" not in self._features:
            self._read_features(self.channel.lines(self.poller.now() + FEATURE_SECONDS))
        if not self._features:
            raise OtherProtocolError(XboardVersion1)
        if self._features.get("done") == "0":
            self._read_features(self.channel.lines(deadline))
        if self._features.get("done") == "0":
            raise EngineError(Termination.TIMEOUT, "did not send `feature done=1` in time")

    def _read_features(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.note(line)
            if line == "protover 2":
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            for name, quoted, bare in _FEATURE.findall(
                line.partition("feature ")[2][:MAX_FEATURES]
            ):
                self._take_feature(name, quoted or bare)
            if self._features.get("done") == "1":
                return

    def _take_feature(self, name: str, value: str) -> None:
        """Accept or reject one feature. If it declares an option, remember the option."""
        self.channel.send(f"{'accepted' if name in _ACCEPTED else 'rejected'} {name}")
        if name in _ACCEPTED:
            self._features[name] = value
        if name == "option" and (found := _OPTION.fullmatch(value)):
            label, kind, details = found[1].strip(), _KINDS.get(found[2], found[2]), found[3]
            numbers = [int(word) for word in re.findall(r"-?\d{1,20}", details)]
            low, high = numbers[1:] if len(numbers) == 3 else (None, None)
            choices = tuple(choice.strip().removeprefix("*") for choice in details.split("///"))
            self._offered[option_key(label)] = options.DeclaredOption(
                label, kind, low, high, choices
            )

    def _setting(self, name: str, value: str) -> list[str]:
        """Return the commands that set an option. Raise EngineError for a wrong name or value."""
        feature, command, _ = _COMMANDS.get(option_key(name), ("", "", ""))
        if self._features.get(feature) == "1":
            number = {option_key(name): options.DeclaredOption(name, "spin", low=1)}
            return [f"{command} {options.setting(number, name, value)[1]}"]
        option, checked = options.setting(self._offered, name, value)
        if checked is None:
            return []
        if option.kind == "button":
            return [f"option {option.name}"]
        if option.kind == "check":
            checked = "1" if checked == "true" else "0"
        return [f"option {option.name}={checked}"]

    def _variant_commands(self) -> list[str]:
        """Return the commands that select the job's variant. Raise EngineError if it is lacking."""
        if not (variant := self.job.variant):
            return []
        known, offered = variants.BY_PGN.get(variant), self._features.get("variants", "").split(",")
        names = (known.spelling_among(offered) or known.uci, known.xboard) if known else (FISCHER,)
        for name in names:
            if name in offered:
                return [f"variant {name}"]
        raise EngineError(Termination.START_FAILURE, f"does not offer the variant {names[0]}")

    def _position_commands(self, fen: str) -> list[str]:
        """Return the commands that set up `fen`, with `setboard` or else with `edit`."""
        if fen == USUAL_START and self.job.variant == "Antichess":
            # The engine may be playing giveaway, which differs from antichess only in allowing
            # castling. So it gets a position without castling rights.
            fen = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w - - 0 1"
        if fen == USUAL_START:
            return []
        if self._features.get("setboard") == "1":
            return [f"setboard {fen}"]
        if self.job.variant:
            raise EngineError(Termination.START_FAILURE, "lacks `setboard`, which a variant needs")
        commands, self._wrongly_allowed_castlings = edit_commands(fen)
        return [
            self._move_command(word) if re.fullmatch(r"(\w\d){2}", word) else word
            for word in commands
        ]

    def _send_move(self, move: str, name: str, deadline: float) -> None:
        """Send one played move, as `move` in coordinates or as its SAN `name`.

        Castling in Chess960 is sent as `O-O`. Some engines refuse that, and are then sent the
        king's capture of its own rook.
        """
        castles = self.job.variant == CHESS960 and name.startswith("O-O")
        self.channel.send(
            self._move_command(name if castles or self._features.get("san") == "1" else move)
        )
        self._synchronize(deadline)
        if castles and self._refusal:
            self._refusal = ""
            self.channel.send(self._move_command(move))
            self._synchronize(deadline)

    def _move_command(self, text: str) -> str:
        move = text.rstrip("+#")
        return f"usermove {move}" if self._features.get("usermove") == "1" else move

    def _time_control(self, turn: Turn, replayed: int) -> str:
        """Return the command that sets the limit. `replayed` counts the engine's opening moves.

        `st` takes whole seconds, so a shorter move time is a clock that must last one move.
        """
        movetime = self.seat.limit.movetime
        if clock := turn.clocks.get(turn.side):
            moves = clock.moves_to_go + replayed if clock.moves_to_go else 0
            return f"level {moves} {_minutes(clock.left)} {clock.increment:g}"
        if movetime and movetime < 1000:
            return "level 1 0 0"
        return f"st {movetime // 1000 if movetime else max(1, int(self.conditions.move_deadline))}"

    def _clock_commands(self, turn: Turn) -> list[str]:
        if self._features.get("time") == "0":
            return []
        if own := turn.clocks.get(turn.side):
            left = (own.left, turn.clocks.get(other(turn.side), own).left)
        else:
            left = ((self.seat.limit.movetime or 0) / 1000 or self.conditions.move_deadline,) * 2
        mine, theirs = (max(1, int(seconds * 100)) for seconds in left)
        return [f"time {mine}", f"otim {theirs}"]

    def _begin_game(self, turn: Turn) -> None:
        """Send the starting position and the limit. Raise EngineError if they are refused."""
        deadline = self.poller.now() + self.conditions.start_deadline
        start, clock = turn.position.start, turn.clocks.get(turn.side)
        replayed = 0
        if self.job.variant and self._features.get("setboard") != "1":
            # The engine must be sent the opening's moves, and counts them into the first period.
            replayed = len(turn.position.turns) // 2
        elif clock and clock.moves_to_go:
            # The clock's first period begins after the opening, but engines count it from the FEN's
            # move number or from the moves that they were sent. So the engine gets the current
            # position as its start, with the move number 1.
            placed, _, move_number = turn.position.current().rpartition(" ")
            if move_number != "1":
                start, self._turns_known = f"{placed} 1", len(turn.position.turns)
        self.channel.send(*self._position_commands(start), self._time_control(turn, replayed))
        self._synchronize(deadline)
        self._require_no_refusal(is_first=True)
        if depth := self.seat.limit.depth:
            self.channel.send(f"sd {depth}")
            self._synchronize(deadline)
            if self._refusal:
                # Older engines call this command `depth`.
                self._refusal = ""
                self.channel.send(f"depth {depth}")

    def _go(self, turn: Turn, reply: Reply, *, is_first: bool) -> None:
        """Let the engine think until it moves or resigns."""
        self._side = turn.side
        self.channel.send(*self._clock_commands(turn), "go")
        started, reply.may_be_named = self.poller.now(), True
        try:
            for line in self.search_lines(turn.clocks.get(turn.side)):
                if thinking := _THINKING.match(line):
                    self._take_thinking(thinking, reply, is_first=is_first)
                    continue
                self.note(line)
                if move := _MOVE.fullmatch(line):
                    reply.moves = [move[1]]
                if reply.moves or self._has_resigned:
                    return
                self._require_no_refusal(is_first=is_first)
                if _claim(line) and not self._may_lag:
                    # Some engines announce the result before the move that brings it about.
                    reply.moves = self._move_after_claim(_claim(line))
                    return
        finally:
            reply.seconds = self.poller.now() - started

    def _move_after_claim(self, claimed: str) -> list[str]:
        """Return the move that follows a claimed result. Raise FalseClaimError if none does.

        The move must come within the grace period, and before the answer to any `ping`.
        """
        pong = self._ping()[1] if self._has_ping else ""
        for line in self.channel.lines(self.poller.now() + self.grace):
            self.note(line)
            if move := _MOVE.fullmatch(line):
                return [move[1]]
            if self._has_resigned:
                return []
            if line == pong:
                break
        problem = f"claimed the result {claimed} in place of a move, but the game is not over"
        raise FalseClaimError(Termination.NO_MOVE, problem)

    def _read_after_move(self) -> None:
        """Notice a resignation before the opponent is asked to reply.

        The move stands even if the engine fails now. The failure is noticed on its next turn.
        """
        with suppress(EngineError):
            self._synchronize(self.poller.now() + self.grace)
        self.discard()

    def _take_thinking(self, thinking: re.Match[str], reply: Reply, *, is_first: bool) -> None:
        """Copy the depth, the score and the nodes from a line of thinking output into `reply`.

        Raise EngineError if the game's first search goes well beyond the depth limit.
        """
        depth, value, nodes = map(int, thinking.groups())
        mate = abs(value) > MATE
        reply.score = Score(value - int(math.copysign(MATE, value)) if mate else value, mate)
        reply.metrics.update(depth=depth, nodes=nodes, engine_score=str(reply.score))
        self._has_output = True
        if is_first and depth > (self.seat.limit.depth or depth) + DEPTH_SLACK:
            raise EngineError(Termination.START_FAILURE, "ignores the depth limit")

    def _require_no_refusal(self, *, is_first: bool) -> None:
        """Raise EngineError if the engine has refused a command since the last check.

        On its first turn (`is_first`) that is a start failure, which voids the game. Later it
        loses.
        """
        refusal, self._refusal = self._refusal, ""
        if refusal and is_first:
            raise EngineError(Termination.START_FAILURE, f"cannot begin this game ({refusal})")
        if refusal:
            raise EngineError(Termination.PROTOCOL_ERROR, f"refused a legal move ({refusal})")

    def _synchronize(self, deadline: float) -> None:
        """Wait until the engine has processed all commands, if it supports `ping`."""
        if self._has_ping:
            ping, pong = self._ping()
            for line in self.until(pong, ping, deadline):
                self.note(line)

    def _ping(self) -> tuple[str, str]:
        """Send a `ping`. Return it, and the line that will answer it."""
        self._pings += 1
        self.channel.send(ping := f"ping {self._pings}")
        return ping, f"pong {self._pings}"


class XboardVersion1(Xboard):
    """Version 1 of xboard, for engines without features. Some of them crash on `protover`."""

    def send_handshake(self) -> None:
        self.channel.send("xboard")

    def _negotiate(self, deadline: float) -> None:
        """Do nothing, because version 1 has no features."""


def _claim(line: str) -> str:
    """Return the result that a line claims, or an empty string."""
    found = _RESULT.fullmatch(line)
    return found[1] if found else ""


def _minutes(seconds: float) -> str:
    """Return `seconds` as `level` takes them, such as `1:30`. `time` later sends the fraction."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if rest else str(minutes)
