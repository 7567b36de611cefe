"""The base class of all protocols, with the shared code for handshakes and search deadlines."""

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

# Stockfish explains a missing network in five lines, of which the last only says that it exits.
QUOTED_INFO_STRINGS = 5
LATE_POLL_SECONDS = 0.005


class Turn(NamedTuple):
    """A request for a move: the position, the side to move, and the clocks."""

    position: Position
    side: str
    clocks: Mapping[str, Clock]
    """The clock of each side that plays with a time control."""


class OtherProtocolError(Exception):
    """The engine turns out to speak the protocol `kind`, and must be restarted with it."""

    def __init__(self, kind: "type[Protocol]") -> None:
        self.kind = kind


class Protocol(ABC):
    """One running engine, seen through the protocol that it speaks.

    Start-up has separate steps, `send_handshake`, `configure` and `new_game`, so that both engines
    of a game can load at the same time. `known` lists all the protocols, for recognizing an engine
    that speaks another one.
    """

    NAME: ClassVar[str]
    HANDSHAKE: ClassVar[str] = ""
    """The command that opens the conversation, such as `uci`."""
    ANSWER: ClassVar[str] = ""
    """The line that ends the answer to `HANDSHAKE`, such as `uciok`.

    Set it only if `HANDSHAKE` can safely be sent to an engine of any other protocol.
    """
    REFUSAL: ClassVar[re.Pattern[str] | None] = None
    """The error message with which an engine of this protocol answers the command `uci`."""
    STOP: ClassVar[str] = "stop"
    """The command that makes the engine move at once, or "" if the protocol has none."""
    NO_NODE_LIMIT: ClassVar[str | None] = None
    """If the protocol has no node limit, a clause that says so and completes "The engine ..."."""

    reusable = True
    """Whether the process may play another game after this one."""
    cpu_wait: CpuWait | None = None
    """The measurement of the engine's waits for a CPU. It is set for a time limit on Linux."""

    def __init__(
        self, channel: Channel, seat: Seat, job: Job, known: "Sequence[type[Protocol]]"
    ) -> None:
        self.channel, self.poller = channel, channel.poller
        self.seat, self.job, self.known = seat, job, known
        self._info_strings: deque[str] = deque(maxlen=QUOTED_INFO_STRINGS)

    @classmethod
    def argv(cls, seat: Seat) -> list[str]:
        return seat.argv

    @classmethod
    def recognizes(cls, line: str) -> bool:
        """Return whether `line`, received in a handshake, reveals an engine of this protocol."""
        return line == cls.ANSWER or bool(cls.REFUSAL and cls.REFUSAL.fullmatch(line))

    @property
    def conditions(self) -> Conditions:
        return self.job.conditions

    @property
    def grace(self) -> float:
        """The seconds that the engine has to react to `stop` or `quit`."""
        return self.conditions.timeout / 1000

    def send_handshake(self) -> None:
        """Send the protocol's opening commands, without waiting for an answer."""
        self.channel.send(self.HANDSHAKE)

    @abstractmethod
    def configure(self, deadline: float) -> None:
        """Read the answer to the handshake and send the seat's options.

        Raise OtherProtocolError if the engine must be restarted with another protocol.
        """

    @abstractmethod
    def new_game(self, deadline: float) -> None:
        """Send the seat's tuned options, and return when the engine is ready to play."""

    @abstractmethod
    def search(self, turn: Turn, reply: Reply) -> None:
        """Ask for a move within the seat's limit, and fill in `reply`.

        Raise EngineError if the engine fails or does not answer in time.
        """

    def dead_stones(self, position: Position) -> set[str]:  # noqa: ARG002
        """Return the points, such as `e3`, whose stones the engine calls dead in a game of Go."""
        return set()

    def game_over(self, outcome: Outcome) -> None:  # noqa: B027
        """Tell the engine the result if the protocol has a way, without waiting for an answer."""

    def excuse(self, error: EngineError, reply: Reply) -> str:  # noqa: ARG002
        """Return a sentence on why `error` is not the engine's fault, or "" if it is.

        A failure with an excuse voids the game instead of losing it.
        """
        return ""

    def note(self, line: str) -> None:
        """Log a received line, and remember an `info string` for `with_info_strings`."""
        self.channel.note(line)
        words = line.split(maxsplit=2)
        if len(words) == 3 and words[:2] == ["info", "string"]:
            self._info_strings.append(shorten(words[2], 200))

    def discard(self) -> None:
        """Log and drop any unread output, so that it is not mistaken for the next answer."""
        for line in self.channel.discard():
            self.note(line)

    def with_info_strings(self, error: EngineError) -> EngineError:
        """Return `error` with the engine's last `info string` lines, which often give the cause."""
        self.poller.log.catch_up()
        if not self._info_strings:
            return error
        quote = printable(" ".join(dict.fromkeys(self._info_strings)))
        return EngineError(error.termination, f'{error}, after saying "{quote}"')

    def until(self, answer: str, asked: str, deadline: float) -> Iterator[str]:
        """Yield the engine's lines until it sends `answer` to the command `asked`.

        Raise EngineError if the answer does not come by `deadline`, or if the program echoes the
        command.
        """
        for line in self.channel.lines(deadline):
            if line == answer:
                self.channel.note(line)
                return
            if line == asked:
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            if asked == self.HANDSHAKE:
                self._reject_other_protocol(line)
            yield line
        problem = f"did not answer `{asked}` with `{answer}` in time"
        raise self.overdue(problem, is_answer=lambda line: line == answer)

    def overdue(self, problem: str, *, is_answer: Callable[[str], object]) -> EngineError:
        """Return the error for a command whose answer is overdue.

        In a timed game, first measure how late the answer comes, so that the referee can tell
        an overloaded machine from a slow engine. `is_answer` recognizes the awaited line.
        """
        since = self.poller.now()
        late_lines = self._late_lines(Termination.TIMEOUT, problem, self.grace)
        try:
            next(filter(is_answer, late_lines))
        except EngineError as error:
            return error
        return LateError(Termination.TIMEOUT, problem, self.poller.now() - since)

    def handshake_lines(self, deadline: float) -> Iterator[str]:
        """Yield the lines that the engine sends before `ANSWER`.

        An engine that has not answered after five seconds also gets the other protocols'
        handshakes. An engine in the wrong pool is thus detected in seconds, and not only at
        `deadline`.
        """
        try:
            yield from self.until(self.ANSWER, self.HANDSHAKE, min(deadline, self.poller.now() + 5))
        except EngineError as error:
            if error.termination is not Termination.TIMEOUT:
                raise
            others = (kind.HANDSHAKE for kind in self.known if kind.ANSWER)
            self.channel.send(*(word for word in others if word != self.HANDSHAKE))
            yield from self.until(self.ANSWER, self.HANDSHAKE, deadline)

    def search_lines(self, clock: Clock | None = None) -> Iterator[str]:
        """Yield the output of a search. The caller stops reading when it has the move.

        Raise EngineError when the time is up. Without a `clock`, an engine that is clearly over its
        time is first sent `STOP`, and gets the grace period to answer.
        """
        if clock:
            yield from self.channel.lines(self.poller.now() + clock.allowance)
            # Keep reading for the grace period, to learn whether the machine is to blame. Linux
            # reports a thread's wait only after the thread has run again, and the overrun is known
            # only when the engine has answered.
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
        """Yield output past the deadline while an overload may explain the delay, then raise.

        Reading goes on while the delay is below the engine's wait for a CPU plus `slack` seconds.
        Once the delay exceeds that, the engine is at fault, and EngineError is raised. If the delay
        exceeds the move deadline first, LateError is raised, so that the referee can blame the
        machine.
        """
        wait, since, late = self.cpu_wait, self.poller.now(), 0.0
        while wait and late < wait.seconds() + slack:
            if late > self.conditions.move_deadline:
                raise LateError(ending, problem, late)
            yield from self.channel.lines(self.poller.now() + LATE_POLL_SECONDS)
            late = self.poller.now() - since
        raise EngineError(ending, problem)

    def _reject_other_protocol(self, line: str) -> None:
        """Raise an error if `line`, received during the handshake, belongs to another protocol.

        The error is OtherProtocolError if the seat's protocol was only a guess and the game allows
        the other one. Otherwise it is EngineError.
        """
        for kind in self.known:
            if not kind.recognizes(line):
                continue
            self.channel.note(line)
            if kind.NAME not in games.spec(self.job.game).protocols:
                problem = f"answers {line}, so it plays another game than its pool"
            elif self.seat.protocol_is_guess:
                raise OtherProtocolError(kind)
            else:
                problem = f"answers {line}, so it speaks {kind.NAME} and not {self.NAME}"
            raise EngineError(Termination.PROTOCOL_ERROR, problem)
