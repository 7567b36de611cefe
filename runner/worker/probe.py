"""Probe an engine: start it outside a game, and find something out about it.

A probe finds out which game the engine plays, what it is called, whether it accepts its options,
whether it obeys a node limit, or whether it complies with UCI. Starting an engine that is not on
this host raises MissingError. `runner.services.probing` acts on the findings.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from registry.games import GAMES
from registry.games.outcomes import Termination
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import shorten
from runner.games.protocols import PROTOCOLS
from runner.games.protocols.agent import Agent
from runner.games.protocols.base import Protocol
from runner.games.protocols.uci import Uci
from runner.games.protocols.uci_info import SearchInfo, best_move, reports_over
from runner.job import Job, Seat
from runner.messages import Answer

from . import compliance
from .builds import BuildError

AFTER_REFUSAL = 0.5
"""The seconds to wait after an engine rejects one handshake, in case it answers another."""
POSITION = "position fen 1r3rk1/p1qnbpp1/2p1p2p/8/7P/1P1P1NP1/P3QPB1/R4RK1 w - - 3 21"
"""The position for probing node limits. It is quiet, has no forced move, and is in no book."""
OVERSHOOT_PER_THREAD = 20_000
"""The nodes by which each thread may exceed a limit, since it checks its count only at times."""
FIRST_PATIENCE = 1.5
"""The seconds that the first search of one node may take."""
MANY_NODES = 10_000
"""The node limit with which an engine is probed for stopping too early."""
FAR_FEWER = 20
"""A search stops too early if it visits this many times fewer nodes than it could."""
SHORT_SEARCH = 0.3
"""The seconds for which each search of that probe is watched."""
MAX_OPTIONS = 100_000
_NAME = re.compile(
    r"""^id \s+ name \s+ (.+)     # id name Stockfish 15.1
      | \b myname="([^"]+)"       # feature myname="Phalanx XXV"
    """,
    re.VERBOSE,
)
_AUTHOR = re.compile(r"id\s+author\s+(.+)")
_OPTION = re.compile(
    r"""^option \s+ name \s+ (.+) \s type \s+ (.+)  # option name Hash type spin default 16
      | \b option="([^"]+?) \s -([^"]+)"             # feature option="Resign -check 0"
    """,
    re.VERBOSE,
)


def game_of(seat: Seat, poller: ProcessPoller, seconds: float) -> str:
    """Return the name of the game that the engine plays, judged by its protocol alone.

    That is the first of `GAMES` that allows the protocol. If `seat` names no protocol, the engine
    is started and has `seconds` to answer a handshake. Raise EngineError if it does not answer, or
    if its protocol does not determine a game.
    """
    protocol = seat.protocol or _protocol_of(seat, poller, seconds)
    if protocol == Agent.NAME:
        raise EngineError(Termination.START_FAILURE, "is a Python agent, which may play any game")
    for game in GAMES.values():
        if protocol in game.protocols:
            return game.name
    problem = f"speaks {protocol}, for a game such as openspiel:go(board_size=19)"
    raise EngineError(Termination.START_FAILURE, problem)


def ask_game(
    seats: Iterable[Seat], install: Callable[[Seat], Seat], poller: ProcessPoller, seconds: float
) -> list[Answer]:
    """Probe `seats` in order until one reveals its game, and return each probed seat's answer.

    `install` makes a seat ready to start on this host. Failures are returned as answers.
    """
    answers: list[Answer] = []
    for seat in seats:
        try:
            return [*answers, Answer(seat.engine, game_of(install(seat), poller, seconds))]
        except MissingError as error:
            answers.append(Answer(seat.engine, "", Answer.MISSING, str(error)))
        except BuildError as error:
            answers.append(Answer(seat.engine, "", Answer.UNBUILT, str(error)))
        except EngineError as error:
            answers.append(Answer(seat.engine, "", Answer.SILENT, str(error)))
    return answers


def _protocol_of(seat: Seat, poller: ProcessPoller, seconds: float) -> str:
    """Send the handshakes of all protocols at once, and return the protocol that is answered."""
    handshakes = [kind.HANDSHAKE for kind in PROTOCOLS.values() if kind.ANSWER]
    with _probe_session(
        Channel(poller, poller.spawn(seat.argv, seat.workdir), ""), seat, seconds
    ) as channel:
        channel.send(*handshakes)
        for line in channel.lines(poller.now() + seconds):
            if line in handshakes:
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            for kind in PROTOCOLS.values():
                if kind.recognizes(line):
                    return kind.NAME if kind.ANSWER else _late_answer(channel) or kind.NAME
        asked = " nor ".join(f"`{word}`" for word in handshakes)
        raise EngineError(Termination.TIMEOUT, f"answered neither {asked} in {seconds:g} s")


def _late_answer(channel: Channel) -> str:
    """Wait `AFTER_REFUSAL` seconds for the engine to answer a handshake, and return its protocol.

    To detect a protocol, all handshakes are sent at once. This is called after the engine has
    rejected one of them. Return "" if it answers none.
    """
    by_answer = {kind.ANSWER: kind.NAME for kind in PROTOCOLS.values()}
    lines = channel.lines(channel.poller.now() + AFTER_REFUSAL)
    return next((by_answer[line] for line in lines if line in by_answer), "")


@dataclass
class EngineInfo:
    """The name, author and options that an engine announces during its handshake."""

    name: str = ""
    author: str = ""
    options: dict[str, str] = field(default_factory=dict)
    """Each option's declaration by name, such as `spin default 16 min 1 max 1024`."""

    def read_line(self, line: str) -> None:
        """Store any name, author or option that this `line` of UCI or xboard output announces."""
        if found := _NAME.search(line):
            self.name = found[1] or found[2]
        if found := _AUTHOR.match(line):
            self.author = found[1]
        for found in _OPTION.finditer(line):
            if len(self.options) < MAX_OPTIONS:
                self.options[(found[1] or found[3]).strip()] = found[2] or found[4]


class _InfoChannel(Channel):
    """A channel that also passes every line that it reads to `engine_info`."""

    engine_info: EngineInfo

    def lines(self, deadline: float) -> Iterator[str]:
        for line in super().lines(deadline):
            self.engine_info.read_line(shorten(line))
            yield line


def read_info(seat: Seat, job: Job, poller: ProcessPoller) -> EngineInfo:
    """Start the engine, and return what it announces during its handshake.

    If the handshake fails, return what was announced up to then.
    """
    kind = PROTOCOLS[seat.protocol]
    channel = _InfoChannel(poller, poller.spawn(kind.argv(seat), seat.workdir), seat.name)
    channel.engine_info = EngineInfo()
    with suppress(EngineError):
        engine = protocols.start_handshake(kind, channel, replace(seat, options=()), job)
        protocols.configured(engine, poller.now() + job.conditions.start_deadline)
    poller.kill(channel.process)
    return channel.engine_info


def examine(
    seat: Seat, job: Job, poller: ProcessPoller
) -> tuple[EngineInfo, list[compliance.Verdict]]:
    """Run the strict UCI checks, and return the engine's announcements and each check's verdict.

    Raise OtherProtocolError if the engine turns out to speak another protocol.
    """
    channel = _InfoChannel(poller, poller.spawn(seat.argv, seat.workdir), seat.name)
    info = channel.engine_info = EngineInfo()
    exam, deadline = compliance.Examination(), poller.now() + job.conditions.start_deadline
    with _probe_session(channel, seat, job.conditions.quit_deadline):
        engine = protocols.start_handshake(Uci, channel, seat, job)
        if exam.attempt(compliance.HANDSHAKE, engine, lambda: engine.configure(deadline)):
            exam.judge(compliance.NAME, "" if info.name else "It gave none before `uciok`.")
            exam.judge(compliance.AUTHOR, "" if info.author else "It gave none before `uciok`.")
            exam.run_steps(engine)
    return info, list(exam.verdicts.values())


def unread_options(seat: Seat, job: Job, poller: ProcessPoller) -> set[str]:
    """Start the engine with its options, and return those that it is certain never to read.

    Only a Python agent can reveal that, so the set is empty for other engines. Raise EngineError if
    the engine does not get ready for a game.
    """
    engine = protocols.start(seat, job, poller, seat.name)
    with _probe_session(engine.channel, seat, job.conditions.quit_deadline):
        deadline = poller.now() + job.conditions.start_deadline
        protocols.configured(engine, deadline).new_game(deadline)
    if isinstance(engine, Agent) and not engine.report.keeps_options:
        return set(engine.report.unread)
    return set()


def node_limit_problem(seat: Seat, job: Job, poller: ProcessPoller) -> str | None:
    """Probe whether the engine obeys a node limit, and return None if it does.

    Otherwise return the problem as a phrase that continues "It ...". Raise EngineError if the
    engine cannot start, or exits when it is asked to search. A Python agent passes without being
    started, and a protocol that has no node limit always fails.
    """
    if seat.protocol == Agent.NAME:
        return None
    engine = protocols.start(seat, replace(job, variant=""), poller, seat.name)
    with _probe_session(engine.channel, seat, job.conditions.quit_deadline):
        try:
            engine = protocols.configured(engine, poller.now() + job.conditions.start_deadline)
            if not isinstance(engine, Uci):
                return engine.NO_NODE_LIMIT
            problem = _overruns_limit(engine) or _stops_short(engine)
        except EngineError as error:
            raise engine.with_info_strings(error) from None
        engine.channel.send("stop")
        return problem


class _Search(NamedTuple):
    nodes: int | None
    """The last node count that the engine reported, or None if it reported none."""
    finished: bool


def _overruns_limit(engine: Protocol) -> str | None:
    """Return a phrase that says how the engine overruns `go nodes 1`, or None if it stops.

    One node is little work for even the slowest engine. A failed search gets a second try with
    twice the time that the first took, which allows for a network that loads late, a slow node or a
    busy machine.
    """
    most = OVERSHOOT_PER_THREAD * engine.seat.threads
    longest = engine.conditions.move_deadline
    started = engine.poller.now()
    patience = min(FIRST_PATIENCE, longest)
    search = _search(engine, "go nodes 1", patience, most)
    if search.finished and (search.nodes or 0) <= most:
        return None
    if search.finished or _stop(engine):
        patience = min(max(patience, 2 * (engine.poller.now() - started)), longest)
        search = _search(engine, "go nodes 1", patience, most)
    if (search.nodes or 0) > most:
        return f"ignores `go nodes`: asked for 1 node, it searched {search.nodes:,}"
    if not search.finished:
        return f"ignores `go nodes`: asked for 1 node, it still searched after {patience:.1f} s"
    return None


def _stops_short(engine: Protocol) -> str | None:
    """Return a phrase that says how the engine stops far below a node limit, or else None.

    Some engines treat a limit that they do not know as no time at all. An engine that also searches
    few nodes under a time limit is merely simple, and passes.
    """
    limited = _search(engine, f"go nodes {MANY_NODES}", SHORT_SEARCH, MANY_NODES)
    if not limited.finished or not limited.nodes or limited.nodes * FAR_FEWER > MANY_NODES:
        return None
    enough = max(limited.nodes * FAR_FEWER, MANY_NODES // FAR_FEWER)
    timed = _search(engine, "go movetime 1000", SHORT_SEARCH, enough)
    if (timed.nodes or 0) <= enough:
        return None
    return (
        f"ignores `go nodes`: asked for {MANY_NODES:,} nodes, it stopped after {limited.nodes:,}, "
        "though it searches on when given time"
    )


def _search(engine: Protocol, go: str, seconds: float, most: int) -> _Search:
    """Send the command `go`, and return the search's node count and whether it finished.

    Stop reading after `seconds`, or once the engine reports more than `most` nodes.
    """
    engine.new_game(engine.poller.now() + engine.conditions.start_deadline)
    engine.channel.send(POSITION, go)
    info, finished = SearchInfo(), False
    for line in engine.channel.lines(engine.poller.now() + seconds):
        engine.note(line)
        info.add(line)
        finished = best_move(line) is not None
        if finished or reports_over(line, most):
            break
    info.read()
    return _Search(info.counted.count("nodes") if info.counted else None, finished)


def _stop(engine: Protocol) -> bool:
    """Send `stop`, and return whether the engine answers with `bestmove` in time."""
    engine.channel.send("stop")
    lines = engine.channel.lines(engine.poller.now() + engine.conditions.move_deadline)
    return any(best_move(line) is not None for line in lines)


@contextmanager
def _probe_session(channel: Channel, seat: Seat, seconds_to_save: float) -> Iterator[Channel]:
    """Yield `channel`, and end its engine after the `with` block.

    An engine that learns gets `seconds_to_save` to quit. An EngineError from the block is raised
    with the engine's last line of stderr added.
    """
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
