"""The protocol for Python agents, which run inside `runner/agent_host.py`."""

import json
import signal
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from registry import games
from registry.games.outcomes import OUT_OF_TIME, Termination
from registry.programs import agent_code, agents
from runner.games import game_file
from runner.games.errors import EngineError, MissingError
from runner.games.moves import Reply
from runner.job import Seat

from .base import Protocol, Turn

HOST = Path(__file__).parents[2] / "agent_host.py"
TRACEBACK_SECONDS = 0.2


@dataclass(frozen=True)
class Report:
    """The modules and options that an agent's process has used so far."""

    modules: Sequence[str] = ()
    """The paths of the modules that the agent has loaded from its own folders."""
    unread: Sequence[str] = ()
    """The options that the agent has not read since they were last set."""
    keeps_options: bool = True
    """Whether the agent still has a reference to `setup.options`, and so may read them later."""


class Agent(Protocol):
    NAME, STOP = agents.PROTOCOL, ""

    report = Report()
    _turns_sent = 0
    """The number of the game's turns that the agent has been sent."""
    _tuned: dict[str, str]
    _data = ""
    """The JSON of the data that the agent returned with its last move."""

    @classmethod
    def argv(cls, seat: Seat) -> list[str]:
        agent = agents.Agent.from_command(seat.command)
        if not agent.module and not Path(seat.workdir, agent.file).is_file():
            raise MissingError(f"the agent's file {Path(seat.workdir, agent.file)} was not found")
        return [agent.python, str(HOST)]

    def send_handshake(self) -> None:
        seat, agent = self.seat, agents.Agent.from_command(self.seat.command)
        code = [Path(seat.workdir, name) for name in (agent.file, *agent.imports)]
        self._tuned = self._tuned_now()
        self._send(
            "load",
            **asdict(agent),
            workdir=seat.workdir,
            own_folders=_own_folders(agent),
            game=games.without_code(self.job.game),
            game_code=game_file.path_of(self.job.game, self.poller),
            variant=self.job.variant,
            files={file.name: file.path for file in seat.files if Path(file.path) not in code},
            options=dict(seat.options) | self._tuned,
            seed=seat.seed,
            limit=asdict(seat.limit),
            training=self.job.self_play,
        )

    def configure(self, deadline: float) -> None:
        self._answer(self._lines_until(deadline))

    def new_game(self, deadline: float) -> None:
        changed = self._tuned_now() if self._tuned_now() != self._tuned else {}
        self._tuned, self._turns_sent = self._tuned_now(), 0
        self._send("new_game", options=changed, seed=self.seat.seed)
        self._answer(self._lines_until(deadline))

    def search(self, turn: Turn, reply: Reply) -> None:
        position, clock = turn.position, turn.clocks.get(turn.side)
        request: dict[str, object] = {"moves": position.turns[self._turns_sent :]}
        if not self._turns_sent:
            request["start"] = position.start
        if clock:
            request["time_left"] = clock.left
        self._send("step", **request)
        # The agent's own move is not counted, so the next request sends it back in the notation of
        # the rules.
        self._turns_sent = len(position.turns)
        started, self._data = self.poller.now(), ""
        try:
            move = self._answer(self.search_lines(clock))
        finally:
            reply.seconds = self.poller.now() - started
        reply.moves, reply.data = [move] if move else [], self._data

    def _tuned_now(self) -> dict[str, str]:
        return {tuned.name: tuned.value for tuned in self.seat.tuned}

    def _send(self, command: str, **request: object) -> None:
        self.channel.send(f"{command} {json.dumps(request)}")

    def _lines_until(self, deadline: float) -> Iterator[str]:
        yield from self.channel.lines(deadline)
        raise EngineError(Termination.TIMEOUT, "was not ready in time")

    def _answer(self, lines: Iterator[str]) -> str:
        """Read `lines` up to the host's `done`, and return the text after that word.

        Raise EngineError if the agent has raised an exception or runs out of time. Unknown lines
        are only logged: the interpreter printed them before the host redirected stdout.
        """
        try:
            while True:
                self.note(line := next(lines))
                word, _, rest = line.partition(" ")
                if word == "done":
                    return rest
                if word == "data":
                    self._data = rest
                if word == "report" and rest.startswith("{"):
                    self.report = Report(**json.loads(rest))
                if word == "raised":
                    self.poller.await_exit(self.channel.process, TRACEBACK_SECONDS)
                    raise EngineError(Termination.CRASH, f"raised {rest.rstrip('.')}")
        except EngineError as error:
            if error.termination in OUT_OF_TIME:
                # On this signal the host prints a traceback to stderr, to show where it is stuck.
                self.channel.process.send_signal(signal.SIGUSR1)
                self.poller.pause(TRACEBACK_SECONDS)
            raise


def _own_folders(agent: agents.Agent) -> list[str]:
    """Return the folder with the code of an agent that is named as `module:function`, if any."""
    if not agent.module or not agent.file:
        return []
    return [str(agent_code.home(Path(agent.file), agent.module))]
