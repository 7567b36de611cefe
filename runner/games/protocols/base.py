"""What a protocol must offer, and what all have in common: greeting, and waiting for a move."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple

from registry.conditions import Conditions
from registry.outcomes import Termination
from runner.games.errors import EngineError
from runner.games.moves import Position, Reply
from runner.games.process.channel import Channel
from runner.games.process.transcript import printable, shorten
from runner.games.timekeeping import Clock
from runner.job import Seat

# Stockfish explains a missing network in five lines, and the last only says that it gives up.
QUOTED_REMARKS = 5


class Turn(NamedTuple):
    position: Position
    side: str
    clocks: Mapping[str, Clock]
    """Of the sides that play on one."""


class Protocol(ABC):
    """One engine. Start-up is in steps, so that two engines load side by side."""

    GREETING: ClassVar[str]
    ANSWER: ClassVar[str]

    def __init__(
        self,
        channel: Channel,
        seat: Seat,
        conditions: Conditions,
        variant: str,
        greetings: Mapping[str, str],
    ) -> None:
        """`greetings` has those of all protocols, with their answers."""
        self.channel, self.poller = channel, channel.poller
        self.seat, self.conditions, self.variant = seat, conditions, variant
        self._greetings = greetings
        self._remarks: deque[str] = deque(maxlen=QUOTED_REMARKS)

    @property
    def grace(self) -> float:
        """The seconds that it has to answer `stop` or `quit`."""
        return self.conditions.timeout / 1000

    @abstractmethod
    def configure(self, deadline: float) -> None:
        """Take the answer to the greeting and send the options."""

    @abstractmethod
    def new_game(self, deadline: float) -> None:
        """Send the seat's tuned options, and return when the engine is ready to play."""

    @abstractmethod
    def search(self, turn: Turn, reply: Reply) -> None:
        """Ask for a move within the seat's limit. Raises EngineError if no answer comes."""

    def node_limit_problem(self) -> str | None:
        """How the engine ignores a node limit, continuing "It ...", if that can be found out."""
        return None

    def note(self, line: str) -> None:
        """Put a line that was received into the log, and remember an `info string`."""
        self.channel.note(line)
        words = line.split(maxsplit=2)
        if len(words) == 3 and words[:2] == ["info", "string"]:
            self._remarks.append(shorten(words[2], 200))

    def discard(self) -> None:
        """Log what was said out of turn, so that it is not taken for the next answer."""
        for line in self.channel.discard():
            if line.strip():
                self.note(line.strip())

    def quoted(self, error: EngineError) -> EngineError:
        """The error with the engine's last `info string`s, which tend to give the cause."""
        if not self._remarks:
            return error
        remarks = printable(" ".join(dict.fromkeys(self._remarks)))
        return EngineError(error.termination, f'{error}, after saying "{remarks}"')

    def until(self, answer: str, asked: str, deadline: float) -> Iterator[str]:
        """The lines before `answer`."""
        for line in self.channel.lines(deadline):
            if line == answer:
                self.channel.note(line)
                return
            if line == asked:
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            if line in self._greetings.values() and asked in self._greetings:
                problem = f"answers {line}, so it plays another game than its pool"
                raise EngineError(Termination.PROTOCOL_ERROR, problem)
            yield line
        raise EngineError(Termination.TIMEOUT, f"did not answer `{asked}` with `{answer}` in time")

    def greeting_lines(self, deadline: float) -> Iterator[str]:
        """An engine that stays silent is also greeted in the other protocols, so that one in the
        wrong pool is found out in seconds and not at the deadline."""
        try:
            yield from self.until(self.ANSWER, self.GREETING, min(deadline, self.poller.now() + 5))
        except EngineError as error:
            if error.termination is not Termination.TIMEOUT:
                raise
            self.channel.send(*(word for word in self._greetings if word != self.GREETING))
            yield from self.until(self.ANSWER, self.GREETING, deadline)

    def search_lines(self, clock: Clock | None = None) -> Iterator[str]:
        """Output of a search, until the reader has its move. Without a clock, an engine that is
        clearly over its time is told to stop, and is at fault if it still does not answer."""
        if clock:
            yield from self.channel.lines(self.poller.now() + clock.allowance)
            raise EngineError(Termination.TIME_FORFEIT, "ran out of time")
        allowed = self.conditions.move_deadline
        if movetime := self.seat.limit.movetime:
            allowed = movetime / 1000 + min(movetime / 1000 + 0.1, max(self.grace, 0.1))
        yield from self.channel.lines(self.poller.now() + allowed)
        self.channel.send("stop")
        yield from self.channel.lines(self.poller.now() + self.grace)
        raise EngineError(
            Termination.TIMEOUT,
            f"gave no move in {allowed:g} s, nor in {self.grace:g} s after `stop`",
        )
