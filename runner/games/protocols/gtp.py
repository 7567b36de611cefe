"""The Go Text Protocol, version 2."""

import re
from collections import deque
from typing import Any

from registry.games.outcomes import OUT_OF_TIME, Termination
from runner.games.errors import EngineError
from runner.games.moves import Position, Reply
from runner.games.process.transcript import shorten
from runner.games.timekeeping import Clock

from .base import Protocol, Turn

# It asks an engine to take the dead stones before it passes, which leaves little to dispute.
CLEANUP = "kgs-genmove_cleanup"
FISCHER = "kata-time_settings"
# Each stands for area scoring, positional superko and no suicide.
RULES = {"kata-set-rules": "chinese-kgs", "kgs-rules": "chinese"}
_RESPONSE = re.compile(r"([=?]) (\d*) \s* (.*)   # =7 D4, or ?7 illegal move", re.VERBOSE)


class Gtp(Protocol):
    NAME, STOP = "gtp", ""
    NO_NODE_LIMIT = "speaks GTP, which has no node limit"
    REFUSAL = re.compile(r"\? +unknown command.*", re.IGNORECASE)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._asked = 0
        self._knows: set[str] = set()
        self._told: int | None = None
        """How many of the game's turns it knows; None until it has the board."""

    def send_handshake(self) -> None:
        """Each command waits for its own response."""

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
                self._knows.add(command)
        if command := next((name for name in RULES if name in self._knows), ""):
            self._ask(f"{command} {RULES[command]}", deadline)
        for name, value in self.seat.options:
            self._ask(f"{name} {value}", deadline)

    def new_game(self, deadline: float) -> None:
        if self.seat.limit.depth:
            raise EngineError(Termination.START_FAILURE, "speaks GTP, which has no depth limit")
        for tuned in self.seat.tuned:
            self._ask(f"{tuned.name} {tuned.value}", deadline)
        self._ask("clear_board", deadline)
        self._told = None

    def search(self, turn: Turn, reply: Reply) -> None:
        position, clock = turn.position, turn.clocks.get(turn.side)
        colour = "BW"[len(position.names) % 2]
        deadline = self.poller.now() + self.conditions.start_deadline
        self.discard()
        if self._told is None:
            self._set_up(position, clock, deadline)
        self._catch_up(position, deadline)
        self._told = len(position.names) + 1
        if clock and "time_left" in self._knows:
            left = f"time_left {colour} {self._time_left(clock)}"
            self._ask(left, deadline, Termination.PROTOCOL_ERROR)
        command = f"{CLEANUP if CLEANUP in self._knows else 'genmove'} {colour}"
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
        """An engine that cannot list dead stones, or refuses to, calls all stones alive."""
        deadline = self.poller.now() + self.conditions.start_deadline
        if self._told is None or "final_status_list" not in self._knows:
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
        elif "time_settings" in self._knows:
            commands.append(f"time_settings {self._time_settings(clock)}")
        for command in commands:
            self._ask(command, deadline)

    def _catch_up(self, position: Position, deadline: float) -> None:
        for name in position.names[self._told :]:
            self._ask(f"play {name}", deadline, Termination.PROTOCOL_ERROR)
        self._told = len(position.names)

    def _takes_fischer(self, clock: Clock) -> bool:
        return FISCHER in self._knows and bool(clock.increment) and not clock.moves_to_go

    def _time_settings(self, clock: Clock | None) -> str:
        """Return the main time, the overtime and its number of moves, in whole seconds.

        GTP has no increment, so that is told as an overtime for each move. An engine may add the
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
        """Return the seconds, and the moves that are due in them. No moves means main time."""
        left, overtime = int(clock.left), int(clock.increment)
        if clock.moves_to_go or not overtime or self._takes_fischer(clock):
            return f"{left} {clock.moves_to_go or 0}"
        return f"{left - overtime} 0" if left > overtime else f"{left} 1"

    def _send(self, command: str) -> None:
        self._asked += 1
        self.channel.send(f"{self._asked} {command}".strip())

    def _ask(
        self, command: str, deadline: float, if_refused: Termination = Termination.START_FAILURE
    ) -> str:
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

        Some engines leave out the number that they were given.
        """
        self.note(line)
        found = _RESPONSE.fullmatch(line)
        return found if found and found[2] in ("", str(self._asked)) else None


def _accepted(command: str, response: re.Match[str], if_refused: Termination) -> str:
    """Return the first line of a response. Raise EngineError if it is a refusal."""
    if response[1] == "?":
        raise EngineError(if_refused, f"refused `{command}` ({shorten(response[3], 200)})")
    return response[3]
