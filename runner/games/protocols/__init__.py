"""How engines are talked to. A protocol knows no rules."""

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
MAX_REMEMBERED = 1000

_found_out: dict[tuple[object, ...], type[Protocol]] = {}
"""For each engine that had to be started again, what it turned out to speak."""


def start(seat: Seat, job: Job, poller: ProcessPoller, label: str) -> Protocol:
    """Start an engine and greet it, without waiting for its answer."""
    kind = _found_out.get(_identity(seat), PROTOCOLS[seat.protocol])
    channel = Channel(poller, poller.spawn(kind.argv(seat), seat.workdir), label)
    return start_handshake(kind, channel, seat, job)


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
        return configured(start_handshake(found.kind, channel, seat, engine.job), deadline)
    return engine


def start_handshake(kind: type[Protocol], channel: Channel, seat: Seat, job: Job) -> Protocol:
    engine = kind(channel, seat, job, tuple(PROTOCOLS.values()))
    engine.send_handshake()
    return engine


def _identity(seat: Seat) -> tuple[object, ...]:
    return seat.engine, seat.command, seat.workdir, seat.protocol, seat.protocol_is_guess
