"""The Go Text Protocol (GTP), version 2."""

import re
from collections import deque
from typing import Any

from registry.games.outcomes import OUT_OF_TIME, Termination
from runner.games.errors import EngineError
from runner.games.moves import Position, Reply
from runner.games.process.transcript import shorten
from runner.games.timekeeping import Clock

from .base import Protocol, Turn

# This form of `genmove` makes an engine capture dead stones before it passes, which leaves little
# to dispute.
CLEANUP = "kgs-genmove_cleanup"
FISCHER = "kata-time_settings"
# The commands that select rules, each with its name for area scoring, positional superko and no
# suicide.
RULES = {"kata-set-rules": "chinese-kgs", "kgs-rules": "chinese"}
_RESPONSE = re.compile(r"([=?]) (\d*) \s* (.*)   # =7 D4, or ?7 illegal move", re.VERBOSE)


class Gtp(Protocol):
    NAME, STOP = "gtp", ""
    NO_NODE_LIMIT = "speaks GTP, which has no node limit"
    REFUSAL = re.compile(r"\? +unknown command.*", re.IGNORECASE)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._command_number = 0
        self._known_commands: set[str] = set()
        self._turns_known: int | None = None
        """The number of the game's turns that the engine knows, or None before the set-up."""

    def send_handshake(self) -> None:
        """Do nothing, because GTP has no handshake."""

    def configure(self, deadline: float) -> None:
        for command in (
            CLEANUP,
            FISCHER,
            *RULES,
            "time_settings",
            "time_left",
            "final_status_list",
        ):
            if self._ask(f"known_command {command}", deadline) == "true":
                self._known_commands.add(command)
        if command := next((name for name in RULES if name in self._known_commands), ""):
            self._ask(f"{command} {RULES[command]}", deadline)
        for name, value in self.seat.options:
            self._ask(f"{name} {value}", deadline)

    def new_game(self, deadline: float) -> None:
        if self.seat.limit.depth:
            raise EngineError(Termination.START_FAILURE, "speaks GTP, which has no depth limit")
        for tuned in self.seat.tuned:
            self._ask(f"{tuned.name} {tuned.value}", deadline)
        self._ask("clear_board", deadline)
        self._turns_known = None

    def search(self, turn: Turn, reply: Reply) -> None:
        position, clock = turn.position, turn.clocks.get(turn.side)
        colour = "BW"[len(position.names) % 2]
        deadline = self.poller.now() + self.conditions.start_deadline
        self.discard()
        if self._turns_known is None:
            self._set_up(position, clock, deadline)
        self._catch_up(position, deadline)
        self._turns_known = len(position.names) + 1
        if clock and "time_left" in self._known_commands:
            left = f"time_left {colour} {self._time_left(clock)}"
            self._ask(left, deadline, Termination.PROTOCOL_ERROR)
        command = f"{CLEANUP if CLEANUP in self._known_commands else 'genmove'} {colour}"
        self._send(command)
        started = self.poller.now()
        try:
            response = next(filter(None, map(self._response, self.search_lines(clock))))
        finally:
            reply.seconds = self.poller.now() - started
        vertex = _accepted(command, response, Termination.NO_MOVE)
        reply.resigns, reply.may_be_named = vertex.lower() == "resign", True
        if vertex and not reply.resigns:
            reply.moves = [f"{colour} {vertex}"]

    def dead_stones(self, position: Position) -> set[str]:
        """Return the points that the engine calls dead, or none if it cannot or will not say."""
        deadline = self.poller.now() + self.conditions.start_deadline
        if self._turns_known is None or "final_status_list" not in self._known_commands:
            return set()
        self._catch_up(position, deadline)
        self._send("final_status_list dead")
        first = self._answer("final_status_list dead", deadline)
        # The list may take several lines, which end where the next command's response begins.
        further = deque[str](maxlen=position.settings["board_size"] ** 2)
        self._send("known_command play")
        self._answer("known_command play", deadline, skipped=further)
        return set(" ".join([first[3], *further]).lower().split()) if first[1] == "=" else set()

    def excuse(self, error: EngineError, _reply: Reply) -> str:
        if error.termination in OUT_OF_TIME and (self.seat.limit.movetime or 1000) < 1000:
            return "GTP cannot tell it a move time of less than a second."
        return ""

    def _set_up(self, position: Position, clock: Clock | None, deadline: float) -> None:
        """Send the board size, the komi and the time settings."""
        settings = position.settings
        if settings.get("handicap", 0) > 1:
            raise EngineError(Termination.START_FAILURE, "speaks GTP, and gets no handicap games")
        commands = [
            f"boardsize {settings['board_size']}",
            "clear_board",
            f"komi {settings['komi']}",
        ]
        if clock and self._takes_fischer(clock):
            commands.append(f"{FISCHER} fischer {clock.left:g} {clock.increment:g}")
        elif "time_settings" in self._known_commands:
            commands.append(f"time_settings {self._time_settings(clock)}")
        for command in commands:
            self._ask(command, deadline)

    def _catch_up(self, position: Position, deadline: float) -> None:
        """Send the moves of `position` that the engine does not know yet."""
        for name in position.names[self._turns_known :]:
            self._ask(f"play {name}", deadline, Termination.PROTOCOL_ERROR)
        self._turns_known = len(position.names)

    def _takes_fischer(self, clock: Clock) -> bool:
        return FISCHER in self._known_commands and bool(clock.increment) and not clock.moves_to_go

    def _time_settings(self, clock: Clock | None) -> str:
        """Return the main time, the overtime and its number of moves, in whole seconds.

        GTP has no increment, so that is sent as an overtime for each move. An engine may add the
        overtime to its main time, and so the main time is the clock less one increment.
        """
        if not clock:
            return f"0 {max(1, (self.seat.limit.movetime or 0) // 1000)} 1"
        if clock.moves_to_go:
            return f"0 {max(1, int(clock.left))} {clock.moves_to_go}"
        if overtime := int(clock.increment):
            return f"{max(0, int(clock.left) - overtime)} {overtime} 1"
        return f"{max(1, int(clock.left))} 0 0"

    def _time_left(self, clock: Clock) -> str:
        """Return the arguments of `time_left`: the seconds, and the moves to make within them.

        Zero moves means that the engine is in its main time.
        """
        left, overtime = int(clock.left), int(clock.increment)
        if clock.moves_to_go or not overtime or self._takes_fischer(clock):
            return f"{left} {clock.moves_to_go or 0}"
        return f"{left - overtime} 0" if left > overtime else f"{left} 1"

    def _send(self, command: str) -> None:
        self._command_number += 1
        self.channel.send(f"{self._command_number} {command}".strip())

    def _ask(
        self, command: str, deadline: float, if_refused: Termination = Termination.START_FAILURE
    ) -> str:
        """Send `command`, and return the first line of its response.

        If the engine refuses, raise EngineError with the termination `if_refused`.
        """
        self._send(command)
        return _accepted(command, self._answer(command, deadline), if_refused)

    def _answer(
        self, command: str, deadline: float, skipped: deque[str] | None = None
    ) -> re.Match[str]:
        """Wait for the response to the last command. Lines before it are added to `skipped`."""
        for line in self.channel.lines(deadline):
            if response := self._response(line):
                return response
            if skipped is not None:
                skipped.append(line)
        raise self.overdue(f"did not answer the GTP command `{command}`", is_answer=self._response)

    def _response(self, line: str) -> re.Match[str] | None:
        """Log a line, and match it if it begins the response to the last command.

        A response without a number also matches, because some engines omit the command's number.
        """
        self.note(line)
        found = _RESPONSE.fullmatch(line)
        return found if found and found[2] in ("", str(self._command_number)) else None


def _accepted(command: str, response: re.Match[str], if_refused: Termination) -> str:
    """Return the first line of a response. Raise EngineError if it is a refusal."""
    if response[1] == "?":
        raise EngineError(if_refused, f"refused `{command}` ({shorten(response[3], 200)})")
    return response[3]
