"""What UCI and 5DUCI have in common: the greeting, and waiting for a move."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from registry.outcomes import Termination

from .channel import Channel
from .transcript import printable, shorten
from .values import EngineError, Player, Setup

GREETINGS = {"uci": "uciok", "5duci": "5duciok"}
# Stockfish explains a missing network in five lines, and the last only says that it gives up.
QUOTED_REMARKS = 5


@dataclass
class Reply:
    """One request for a move, filled in as the answer comes, so that a failure leaves a trace."""

    moves: list[str] = field(default_factory=list)
    seconds: float = 0.0
    metrics: dict[str, object] = field(default_factory=dict)


class Client(ABC):
    """One engine. Start-up is in steps, so that two engines load side by side."""

    GREETING: str

    def __init__(self, channel: Channel, player: Player, setup: Setup) -> None:
        self.channel, self.table = channel, channel.table
        self.player, self.setup = player, setup
        self._remarks: deque[str] = deque(maxlen=QUOTED_REMARKS)

    def greet(self) -> None:
        self.channel.send(self.GREETING)

    @abstractmethod
    def configure(self, deadline: float) -> None:
        """Take the answer to the greeting and send the options."""

    @abstractmethod
    def new_game(self, deadline: float) -> None:
        """Return when the engine is ready to play."""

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
            if line in GREETINGS.values() and asked in GREETINGS:
                problem = f"answers {line}, so it plays another game than its pool"
                raise EngineError(Termination.PROTOCOL_ERROR, problem)
            yield line
        raise EngineError(Termination.TIMEOUT, f"did not answer `{asked}` with `{answer}` in time")

    def greeting_lines(self, deadline: float) -> Iterator[str]:
        """An engine that stays silent is also greeted in the other protocols, so that one in the
        wrong pool is found out in seconds and not at the deadline."""
        answer = GREETINGS[self.GREETING]
        try:
            yield from self.until(answer, self.GREETING, min(deadline, self.table.now() + 5))
        except EngineError as error:
            if error.termination is not Termination.TIMEOUT:
                raise
            self.channel.send(*(word for word in GREETINGS if word != self.GREETING))
            yield from self.until(answer, self.GREETING, deadline)

    def search_lines(self) -> Iterator[str]:
        """Output of a search without a clock, until the reader has its move. An engine that is
        clearly over its time is told to stop, and is at fault if it still does not answer."""
        movetime, deadlines = self.setup.limit.movetime_ms, self.setup.deadlines
        allowed = 2 * movetime / 1000 + 0.1 if movetime else deadlines.move
        if movetime:
            allowed = min(allowed, movetime / 1000 + max(deadlines.grace, 0.1))
        yield from self.channel.lines(self.table.now() + allowed)
        self.channel.send("stop")
        yield from self.channel.lines(self.table.now() + deadlines.grace)
        raise EngineError(
            Termination.TIMEOUT,
            f"gave no move in {allowed:g} s, nor in {deadlines.grace:g} s after `stop`",
        )
