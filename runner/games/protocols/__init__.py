"""How engines are talked to. A protocol knows no rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from registry.games.outcomes import Termination
from runner.games.errors import EngineError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller
from runner.job import Job, Seat

from .agent import Agent
from .base import OtherProtocolError, Protocol
from .five_d_uci import FiveDUci
from .gtp import Gtp
from .uci import Uci
from .xboard import Xboard

PROTOCOLS: dict[str, type[Protocol]] = {
    kind.NAME: kind for kind in (Uci, Xboard, Gtp, FiveDUci, Agent)
}
# An engine that refuses one greeting may still be about to answer the next.
AFTER_REFUSAL = 0.5
MAX_REMEMBERED = 1000

_found_out: dict[tuple[object, ...], type[Protocol]] = {}
"""For each engine that had to be started again, what it turned out to speak."""


def start(seat: Seat, job: Job, poller: ProcessPoller, label: str) -> Protocol:
    """Start an engine and greet it, without waiting for its answer."""
    kind = _found_out.get(_identity(seat), PROTOCOLS[seat.protocol])
    channel = Channel(poller, poller.spawn(kind.argv(seat), seat.workdir), label)
    return _greeted(kind, channel, seat, job)


def configured(engine: Protocol, deadline: float) -> Protocol:
    """The engine with its options set. One of another protocol is started again, on its channel."""
    try:
        engine.configure(deadline)
    except OtherProtocolError as found:
        seat, channel = engine.seat, engine.channel
        if len(_found_out) >= MAX_REMEMBERED:
            _found_out.clear()
        _found_out[_identity(seat)] = found.kind
        engine.poller.kill(channel.process)
        channel.switch_to(engine.poller.spawn(found.kind.argv(seat), seat.workdir))
        return configured(_greeted(found.kind, channel, seat, engine.job), deadline)
    return engine


def identify(seat: Seat, poller: ProcessPoller, seconds: float) -> str:
    """The protocol that an engine answers in. Raises EngineError or MissingError for none."""
    greetings = [kind.GREETING for kind in PROTOCOLS.values() if kind.ANSWER]
    with _trial(Channel(poller, poller.spawn(seat.argv, seat.workdir), ""), seat, seconds) as talk:
        talk.send(*greetings)
        for line in talk.lines(poller.now() + seconds):
            if line in greetings:
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            for kind in PROTOCOLS.values():
                if kind.is_shown_by(line):
                    return kind.NAME if kind.ANSWER else _late_answer(talk) or kind.NAME
        asked = " nor ".join(f"`{word}`" for word in greetings)
        raise EngineError(Termination.TIMEOUT, f"answered neither {asked} in {seconds:g} s")


def node_limit_problem(seat: Seat, job: Job, poller: ProcessPoller) -> str | None:
    """How an engine ignores a node limit, continuing "It ..."; None if it honours it.

    Raises EngineError or MissingError if it cannot start, or exits when asked to search.
    """
    if not PROTOCOLS[seat.protocol].TRIES_NODE_LIMIT:
        return None
    engine = start(seat, replace(job, variant=""), poller, seat.name)
    with _trial(engine.channel, seat, job.conditions.quit_deadline):
        try:
            engine = configured(engine, poller.now() + job.conditions.start_deadline)
            return engine.node_limit_problem()
        except EngineError as error:
            raise engine.quoted(error) from None


def require_starts(seat: Seat, job: Job, poller: ProcessPoller) -> set[str]:
    """Raises EngineError or MissingError unless it gets ready for a game with its options.

    Returns the names of the options that an agent is sure never to read.
    """
    engine = start(seat, job, poller, seat.name)
    with _trial(engine.channel, seat, job.conditions.quit_deadline):
        deadline = poller.now() + job.conditions.start_deadline
        configured(engine, deadline).new_game(deadline)
    if isinstance(engine, Agent) and not engine.report.keeps_options:
        return set(engine.report.unread)
    return set()


def _greeted(kind: type[Protocol], channel: Channel, seat: Seat, job: Job) -> Protocol:
    engine = kind(channel, seat, job, tuple(PROTOCOLS.values()))
    engine.greet()
    return engine


def _identity(seat: Seat) -> tuple[object, ...]:
    return seat.engine, seat.command, seat.workdir, seat.protocol, seat.protocol_is_guess


def _late_answer(channel: Channel) -> str:
    by_answer = {kind.ANSWER: kind.NAME for kind in PROTOCOLS.values()}
    lines = channel.lines(channel.poller.now() + AFTER_REFUSAL)
    return next((by_answer[line] for line in lines if line in by_answer), "")


@contextmanager
def _trial(channel: Channel, seat: Seat, seconds_to_save: float) -> Iterator[Channel]:
    """An engine outside any game. At the end, only one that learns is waited for."""
    try:
        yield channel
        channel.send("quit")
        channel.process.close_stdin()
        patience = seconds_to_save if seat.learns else 0
        channel.poller.await_exit(channel.process, patience, learns=True)
    except EngineError as error:
        stderr = "".join(f" (stderr: {line})" for line in channel.process.stderr_tail()[-1:])
        raise EngineError(error.termination, f"{error}{stderr}") from None
    finally:
        channel.poller.kill(channel.process)
