"""The protocols in which the referee talks to engines, independent of any game's rules."""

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
    protocol.NAME: protocol for protocol in (Uci, Xboard, Gtp, FiveDUci, Agent)
}
MAX_REMEMBERED = 1000

_detected: dict[tuple[object, ...], type[Protocol]] = {}
"""The protocol that each restarted engine turned out to speak, so that it is used at once."""


def start(seat: Seat, job: Job, poller: ProcessPoller, label: str) -> Protocol:
    """Start the engine of `seat` and send the handshake, without waiting for the answer.

    `label` marks the engine's lines in the game's log. Call `configured` next.
    """
    protocol = _detected.get(_identity(seat), PROTOCOLS[seat.protocol])
    channel = Channel(poller, poller.spawn(protocol.argv(seat), seat.workdir), label)
    return start_handshake(protocol, channel, seat, job)


def configured(engine: Protocol, deadline: float) -> Protocol:
    """Finish the handshake, set the options, and return the engine to use from now on.

    An engine that turns out to speak another protocol is restarted on the same channel, and the
    result is then a new object.
    """
    try:
        engine.configure(deadline)
    except OtherProtocolError as found:
        seat, channel = engine.seat, engine.channel
        if len(_detected) >= MAX_REMEMBERED:
            _detected.clear()
        _detected[_identity(seat)] = found.kind
        engine.poller.kill(channel.process)
        channel.switch_to(engine.poller.spawn(found.kind.argv(seat), seat.workdir))
        return configured(start_handshake(found.kind, channel, seat, engine.job), deadline)
    return engine


def start_handshake(protocol: type[Protocol], channel: Channel, seat: Seat, job: Job) -> Protocol:
    """Send the handshake of `protocol` on `channel`, and return the engine's protocol object."""
    engine = protocol(channel, seat, job, tuple(PROTOCOLS.values()))
    engine.send_handshake()
    return engine


def _identity(seat: Seat) -> tuple[object, ...]:
    return seat.engine, seat.command, seat.workdir, seat.protocol, seat.protocol_is_guess
