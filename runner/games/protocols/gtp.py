"""The Go Text Protocol, version 2."""

import math
import re
from collections.abc import Iterator
from typing import Any

from registry.outcomes import OUT_OF_TIME, Termination
from runner.games.errors import EngineError
from runner.games.moves import Position, Reply
from runner.games.process.transcript import shorten

from .base import Protocol, Turn

# The rules count all stones as alive, so an engine must take the dead ones before it passes.
CLEANUP = "kgs-genmove_cleanup"
_RESPONSE = re.compile(r"([=?]) (\d*) \s* (.*)   # =7 D4, or ?7 illegal move", re.VERBOSE)


class Gtp(Protocol):
    NAME, STOP = "gtp", ""
    REFUSAL = re.compile(r"\? +unknown command.*", re.IGNORECASE)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._asked = 0
        self._knows: set[str] = set()
        self._told: int | None = None
        """How many of the game's turns it knows; None until it has the board."""

    def greet(self) -> None:
        """Each command waits for its own response."""

    def configure(self, deadline: float) -> None:
        for command in (CLEANUP, "time_settings", "time_left"):
            if self._ask(f"known_command {command}", deadline) == "true":
                self._knows.add(command)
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
        colour = "BW"[len(position.turns) % 2]
        deadline = self.poller.now() + self.conditions.start_deadline
        self.discard()
        if self._told is None:
            self._set_up(position, turn, deadline)
        for name in position.names[self._told :]:
            self._ask(f"play {name}", deadline, Termination.PROTOCOL_ERROR)
        self._told = len(position.turns) + 1
        if clock and "time_left" in self._knows:
            left = f"time_left {colour} {int(clock.left)} {clock.moves_to_go or 0}"
            self._ask(left, deadline, Termination.PROTOCOL_ERROR)
        command = f"{CLEANUP if CLEANUP in self._knows else 'genmove'} {colour}"
        self._send(command)
        started = self.poller.now()
        try:
            lines = self.search_lines(clock)
            vertex = self._response(command, lines, Termination.NO_MOVE) or ""
        finally:
            reply.seconds = self.poller.now() - started
        reply.resigns = vertex.lower() == "resign"
        reply.moves, reply.may_be_named = [f"{colour} {vertex}"] if vertex else [], True

    def node_limit_problem(self) -> str | None:
        return "speaks GTP, which has no node limit"

    def excuse(self, error: EngineError, _reply: Reply) -> str:
        if error.termination in OUT_OF_TIME and (self.seat.limit.movetime or 1000) < 1000:
            return "GTP cannot tell it a move time of less than a second."
        return ""

    def _set_up(self, position: Position, turn: Turn, deadline: float) -> None:
        settings = position.settings
        if settings.get("handicap", 0) > 1:
            raise EngineError(Termination.START_FAILURE, "speaks GTP, and gets no handicap games")
        commands = [
            f"boardsize {settings['board_size']}",
            "clear_board",
            f"komi {settings['komi']}",
        ]
        if "time_settings" in self._knows:
            seconds = max(1, (self.seat.limit.movetime or 0) // 1000)
            times = f"0 {seconds} 1"
            if clock := turn.clocks.get(turn.side):
                base = math.ceil(clock.left)
                times = f"0 {base} {clock.moves_to_go}" if clock.moves_to_go else f"{base} 0 0"
            commands.append(f"time_settings {times}")
        for command in commands:
            self._ask(command, deadline)

    def _send(self, command: str) -> None:
        self._asked += 1
        self.channel.send(f"{self._asked} {command}".strip())

    def _ask(
        self, command: str, deadline: float, if_refused: Termination = Termination.START_FAILURE
    ) -> str:
        self._send(command)
        if (response := self._response(command, self.channel.lines(deadline), if_refused)) is None:
            raise EngineError(Termination.TIMEOUT, f"did not answer the GTP command `{command}`")
        return response

    def _response(self, command: str, lines: Iterator[str], if_refused: Termination) -> str | None:
        """Its first line. Some engines leave out the number that they were given."""
        for line in lines:
            self.note(line)
            if (found := _RESPONSE.fullmatch(line)) and found[2] in ("", str(self._asked)):
                if found[1] == "?":
                    raise EngineError(if_refused, f"refused `{command}` ({shorten(found[3], 200)})")
                return found[3]
        return None
