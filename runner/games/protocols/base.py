"""What a protocol must offer, and what all have in common: greeting, and waiting for a move."""

import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from registry import games
from registry.conditions import Conditions
from registry.games.outcomes import Termination
from runner.games.errors import EngineError, LateError
from runner.games.moves import Position, Reply
from runner.games.process.channel import Channel
from runner.games.process.cpu_wait import CpuWait
from runner.games.process.transcript import printable, shorten
from runner.games.timekeeping import Clock
from runner.job import Job, Outcome, Seat

# Stockfish explains a missing network in five lines, and the last only says that it gives up.
QUOTED_REMARKS = 5
LATE_LOOK = 0.005


class Turn(NamedTuple):
    position: Position
    side: str
    clocks: Mapping[str, Clock]
    """Of the sides that play on one."""


class OtherProtocolError(Exception):
    """The engine turns out to speak this one, and is to be started again."""

    def __init__(self, kind: "type[Protocol]") -> None:
        self.kind = kind


class Protocol(ABC):
    """One engine. Start-up is in steps, so that two engines load side by side."""

    NAME: ClassVar[str]
    HANDSHAKE: ClassVar[str] = ""
    ANSWER: ClassVar[str] = ""
    """If it has these two words, any engine may safely be asked whether it speaks it."""
    REFUSAL: ClassVar[re.Pattern[str] | None] = None
    """How its engines answer `uci`."""
    STOP: ClassVar[str] = "stop"
    """Asks for the move now. Empty if nothing does."""
    NO_NODE_LIMIT: ClassVar[str | None] = None
    """For a protocol that cannot tell a node limit, the words for that, continuing "It ..."."""

    reusable = True
    cpu_wait: CpuWait | None = None
    """In a timed game, on a system that tells."""

    def __init__(
        self, channel: Channel, seat: Seat, job: Job, known: "Sequence[type[Protocol]]"
    ) -> None:
        self.channel, self.poller = channel, channel.poller
        self.seat, self.job, self.known = seat, job, known
        self._remarks: deque[str] = deque(maxlen=QUOTED_REMARKS)

    @classmethod
    def argv(cls, seat: Seat) -> list[str]:
        return seat.argv

    @classmethod
    def is_shown_by(cls, line: str) -> bool:
        """Whether this line, in answer to a greeting, comes from one of its engines."""
        return line == cls.ANSWER or bool(cls.REFUSAL and cls.REFUSAL.fullmatch(line))

    @property
    def conditions(self) -> Conditions:
        return self.job.conditions

    @property
    def grace(self) -> float:
        """The seconds that it has to answer `stop` or `quit`."""
        return self.conditions.timeout / 1000

    def send_handshake(self) -> None:
        """Say the first words, without waiting for an answer."""
        self.channel.send(self.HANDSHAKE)

    @abstractmethod
    def configure(self, deadline: float) -> None:
        """Take the answer to the greeting and send the options."""

    @abstractmethod
    def new_game(self, deadline: float) -> None:
        """Send the seat's tuned options, and return when the engine is ready to play."""

    @abstractmethod
    def search(self, turn: Turn, reply: Reply) -> None:
        """Ask for a move within the seat's limit. Raises EngineError if no answer comes."""

    def dead_stones(self, position: Position) -> set[str]:  # noqa: ARG002
        """Return the points, such as `e3`, whose stones the engine calls dead in a game of Go."""
        return set()

    def game_over(self, outcome: Outcome) -> None:  # noqa: B027
        """Tell the engine the result if the protocol has a way, without waiting for an answer."""

    def excuse(self, error: EngineError, reply: Reply) -> str:  # noqa: ARG002
        """A sentence on why a failure in play is not the engine's doing, which voids the game."""
        return ""

    def note(self, line: str) -> None:
        """Put a line that was received into the log, and remember an `info string`."""
        self.channel.note(line)
        words = line.split(maxsplit=2)
        if len(words) == 3 and words[:2] == ["info", "string"]:
            self._remarks.append(shorten(words[2], 200))

    def discard(self) -> None:
        """Log what was said out of turn, so that it is not taken for the next answer."""
        for line in self.channel.discard():
            self.note(line)

    def quoted(self, error: EngineError) -> EngineError:
        """The error with the engine's last `info string`s, which tend to give the cause."""
        self.poller.log.catch_up()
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
            if asked == self.HANDSHAKE:
                self._require_own(line)
            yield line
        problem = f"did not answer `{asked}` with `{answer}` in time"
        raise self.overdue(problem, is_answer=lambda line: line == answer)

    def overdue(self, problem: str, *, is_answer: Callable[[str], object]) -> EngineError:
        """Return the error for a command whose answer is overdue.

        In a timed game, first measure how late the answer comes, so that the referee can tell
        a starved machine from a slow engine.
        """
        since = self.poller.now()
        late_lines = self._late_lines(Termination.TIMEOUT, problem, self.grace)
        try:
            next(filter(is_answer, late_lines))
        except EngineError as error:
            return error
        return LateError(Termination.TIMEOUT, problem, self.poller.now() - since)

    def handshake_lines(self, deadline: float) -> Iterator[str]:
        """An engine that stays silent is also greeted in the other protocols, so that one in the
        wrong pool is found out in seconds and not at the deadline."""
        try:
            yield from self.until(self.ANSWER, self.HANDSHAKE, min(deadline, self.poller.now() + 5))
        except EngineError as error:
            if error.termination is not Termination.TIMEOUT:
                raise
            others = (kind.HANDSHAKE for kind in self.known if kind.ANSWER)
            self.channel.send(*(word for word in others if word != self.HANDSHAKE))
            yield from self.until(self.ANSWER, self.HANDSHAKE, deadline)

    def search_lines(self, clock: Clock | None = None) -> Iterator[str]:
        """Output of a search, until the reader has its move. Without a clock, an engine that is
        clearly over its time is told to stop, and is at fault if it still does not answer."""
        if clock:
            yield from self.channel.lines(self.poller.now() + clock.allowance)
            # Its own wait shows only once a thread has run, and the overrun once it has answered.
            yield from self._late_lines(Termination.TIME_FORFEIT, "ran out of time", self.grace)
        allowed = self.conditions.move_deadline
        if movetime := self.seat.limit.movetime:
            allowed = movetime / 1000 + min(movetime / 1000 + 0.1, max(self.grace, 0.1))
        yield from self.channel.lines(self.poller.now() + allowed)
        problem = f"gave no move in {allowed + self.grace:g} s"
        if self.STOP:
            self.channel.send(self.STOP)
            problem = f"gave no move in {allowed:g} s, nor in {self.grace:g} s after `{self.STOP}`"
        yield from self.channel.lines(self.poller.now() + self.grace)
        yield from self._late_lines(Termination.TIMEOUT, problem)

    def _late_lines(self, ending: Termination, problem: str, slack: float = 0) -> Iterator[str]:
        """Its time is up. Listen on while the machine may be to blame, and then raise EngineError.

        One that stays silent beyond its wait is at fault, whatever it waits afterwards.
        """
        wait, since, late = self.cpu_wait, self.poller.now(), 0.0
        while wait and late < wait.seconds() + slack:
            if late > self.conditions.move_deadline:
                raise LateError(ending, problem, late)
            yield from self.channel.lines(self.poller.now() + LATE_LOOK)
            late = self.poller.now() - since
        raise EngineError(ending, problem)

    def _require_own(self, line: str) -> None:
        """Of a line that came before the answer to the greeting."""
        for kind in self.known:
            if not kind.is_shown_by(line):
                continue
            self.channel.note(line)
            if kind.NAME not in games.spec(self.job.game).protocols:
                problem = f"answers {line}, so it plays another game than its pool"
            elif self.seat.protocol_is_guess:
                raise OtherProtocolError(kind)
            else:
                problem = f"answers {line}, so it speaks {kind.NAME} and not {self.NAME}"
            raise EngineError(Termination.PROTOCOL_ERROR, problem)
