"""The 5DUCI client."""

from runner.games.client import Client, Reply
from runner.games.transcript import shorten
from runner.games.values import EngineError, Termination

# The engine drops or refuses a command that arrives right after its last reply.
ASK_AGAIN = 0.2
BUSY_PAUSE = 0.005
_REPORTS = ("mcts_stats", "flat_uct_stats", "mcts_score", "flat_uct_score")
_COLUMNS = {
    "elapsed_seconds": "engine_search_seconds",
    "average": "engine_score",
    "score": "engine_score",
    "detailed": "engine_scores",
    **{name: name for name in ("iterations", "ips", "terminal_tree_evaluations")},
    **{name: name for name in ("conclusive_rollouts", "inconclusive_rollouts")},
}


class FiveDClient(Client):
    GREETING = "5duci"

    def configure(self, deadline: float) -> None:
        for line in self.greeting_lines(deadline):
            self.channel.note(line)
        for name, value in self.player.options:
            self.channel.send(f"setoption name {name}" + (f" value {value}" if value else ""))
        self._synchronize(deadline)

    def new_game(self, deadline: float) -> None:
        while True:
            self.channel.discard()
            self.channel.send("5ducinewgame")
            if self._synchronize(deadline):
                return

    def search(self, position: str, go: str, reply: Reply) -> None:
        self.channel.discard()
        self.channel.send(position, go)
        started = self.table.now()
        try:
            for line in self.search_lines():
                self.channel.note(line)
                word, *rest = line.split()
                if word in ("bestmove", "nobestmove"):
                    reply.moves = rest if word == "bestmove" else []
                    return
                if line.startswith("info position error"):
                    problem = f"refused the position ({shorten(line, 200)})"
                    raise EngineError(Termination.PROTOCOL_ERROR, problem)
                if line.startswith("info search already running"):
                    self.table.pause(BUSY_PAUSE)
                    self.channel.send(go)
                elif word == "info" and rest and rest[0] in _REPORTS:
                    pairs = (item.partition("=") for item in rest[1:])
                    reply.metrics.update(
                        {_COLUMNS[k]: v[:2000] for k, _, v in pairs if k in _COLUMNS}
                    )
        finally:
            reply.seconds = self.table.now() - started

    def _synchronize(self, deadline: float) -> bool:
        """Wait for `readyok`. False if the engine was too busy for the command before."""
        accepted = True
        while self.table.now() < deadline:
            self.channel.send("isready")
            for line in self.channel.lines(min(deadline, self.table.now() + ASK_AGAIN)):
                self.channel.note(line)
                accepted = accepted and not line.startswith("info engine is busy")
                if line == "readyok":
                    return accepted
        raise EngineError(Termination.TIMEOUT, "did not answer `isready` with `readyok` in time")
