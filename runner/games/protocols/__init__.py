"""How engines are talked to. A protocol knows no rules."""

from collections.abc import Iterator
from contextlib import contextmanager

from registry.conditions import Conditions
from registry.outcomes import Termination
from runner.games.errors import EngineError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller
from runner.job import Seat

from .base import Protocol
from .five_d_uci import FiveDUci
from .uci import Uci

PROTOCOLS: dict[str, type[Protocol]] = {"uci": Uci, "5duci": FiveDUci}
_GREETINGS = {kind.GREETING: kind.ANSWER for kind in PROTOCOLS.values()}


def connect(channel: Channel, seat: Seat, conditions: Conditions, variant: str = "") -> Protocol:
    """Greet a process that has just started, without waiting for its answer."""
    engine = PROTOCOLS[seat.protocol](channel, seat, conditions, variant, _GREETINGS)
    channel.send(engine.GREETING)
    return engine


def identify(seat: Seat, poller: ProcessPoller, seconds: float) -> str:
    """The protocol that an engine answers in. Raises EngineError or MissingError for none."""
    by_answer = {kind.ANSWER: name for name, kind in PROTOCOLS.items()}
    with _trial(seat, poller, seconds) as channel:
        channel.send(*_GREETINGS)
        for line in channel.lines(poller.now() + seconds):
            if line in _GREETINGS:
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            if line in by_answer:
                return by_answer[line]
        asked = " nor ".join(f"`{word}`" for word in _GREETINGS)
        raise EngineError(Termination.TIMEOUT, f"answered neither {asked} in {seconds:g} s")


def node_limit_problem(seat: Seat, poller: ProcessPoller, conditions: Conditions) -> str | None:
    """How an engine ignores a node limit, continuing "It ..."; None if it honours it.

    Raises EngineError or MissingError if it cannot start, or exits when asked to search.
    """
    with _trial(seat, poller, conditions.quit_deadline) as channel:
        engine = connect(channel, seat, conditions)
        try:
            engine.configure(poller.now() + conditions.start_deadline)
            return engine.node_limit_problem()
        except EngineError as error:
            raise engine.quoted(error) from None


def require_starts(seat: Seat, poller: ProcessPoller, conditions: Conditions) -> None:
    """Raises EngineError or MissingError unless it gets ready for a game with its options."""
    with _trial(seat, poller, conditions.quit_deadline) as channel:
        engine, deadline = (
            connect(channel, seat, conditions),
            poller.now() + conditions.start_deadline,
        )
        engine.configure(deadline)
        engine.new_game(deadline)


@contextmanager
def _trial(seat: Seat, poller: ProcessPoller, seconds_to_save: float) -> Iterator[Channel]:
    """An engine outside any game. At the end, only one that learns is waited for."""
    process = poller.spawn(seat.argv, seat.workdir)
    channel = Channel(poller, process, seat.name)
    try:
        yield channel
        channel.send("quit")
        process.close_stdin()
        poller.await_exit(process, seconds_to_save if seat.learns else 0, learns=True)
    except EngineError as error:
        stderr = "".join(f" (stderr: {line})" for line in process.stderr_tail()[-1:])
        raise EngineError(error.termination, f"{error}{stderr}") from None
    finally:
        poller.kill(process)
