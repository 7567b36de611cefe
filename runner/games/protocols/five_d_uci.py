"""5DUCI, the protocol of the 5D chess engine ftxi/5dchess_engine."""

from registry.games.outcomes import Termination
from runner.games.errors import EngineError
from runner.games.moves import Reply
from runner.games.process.transcript import shorten

from .base import Protocol, Turn

# The engine drops or refuses a command that arrives right after its last reply. So an unanswered
# `isready` is repeated after `ASK_AGAIN` seconds, and a refused `go` after `BUSY_PAUSE` seconds.
ASK_AGAIN = 0.2
BUSY_PAUSE = 0.005
_REPORTS = ("mcts_stats", "flat_uct_stats", "mcts_score", "flat_uct_score")
_COLUMNS = {
    "elapsed_seconds": "engine_search_seconds",
    "average": "engine_score",
    "score": "engine_score",
    "detailed": "engine_scores",
    "iterations": "iterations",
    "ips": "ips",
    "terminal_tree_evaluations": "terminal_tree_evaluations",
    "conclusive_rollouts": "conclusive_rollouts",
    "inconclusive_rollouts": "inconclusive_rollouts",
}
"""The metrics column for each field of the `info` lines that `_REPORTS` names."""


def reported_metrics(words: list[str]) -> dict[str, str]:
    """Return the metrics in the `words` of a line such as `info mcts_stats ips=4580`, by column."""
    if len(words) < 2 or words[0] != "info" or words[1] not in _REPORTS:
        return {}
    pairs = (word.partition("=") for word in words[2:])
    return {_COLUMNS[name]: value[:2000] for name, _, value in pairs if name in _COLUMNS}


class FiveDUci(Protocol):
    NAME, HANDSHAKE, ANSWER = "5duci", "5duci", "5duciok"
    reusable = False

    def configure(self, deadline: float) -> None:
        for line in self.handshake_lines(deadline):
            self.note(line)
        for name, value in self.seat.options:
            self.channel.send(f"setoption name {name}" + (f" value {value}" if value else ""))
        self._synchronize(deadline)

    def new_game(self, deadline: float) -> None:
        while True:
            self.discard()
            for tuned in self.seat.tuned:
                self.channel.send(f"setoption name {tuned.name} value {tuned.value}")
            self.channel.send("5ducinewgame")
            if self._synchronize(deadline):
                return

    def search(self, turn: Turn, reply: Reply) -> None:
        position, limit = f"position {turn.position.start}", self.seat.limit
        if actions := turn.position.turns:
            position += " moves " + " ".join(f"{action} submit" for action in actions)
        go = f"go movetime {limit.movetime}" if limit.movetime else f"go depth {limit.depth}"
        self.discard()
        self.channel.send(position, go)
        started = self.poller.now()
        try:
            for line in self.search_lines():
                self.note(line)
                words = line.split()
                if words[0] in ("bestmove", "nobestmove"):
                    reply.moves = words[1:] if words[0] == "bestmove" else []
                    return
                if _begins(words, "info position error"):
                    problem = f"refused the position ({shorten(line, 200)})"
                    raise EngineError(Termination.PROTOCOL_ERROR, problem)
                if _begins(words, "info search already running"):
                    self.poller.pause(BUSY_PAUSE)
                    # Otherwise a flood of refusals would be answered one by one, for ever.
                    self.discard()
                    self.channel.send(go)
                reply.metrics.update(reported_metrics(words))
        finally:
            reply.seconds = self.poller.now() - started

    def _synchronize(self, deadline: float) -> bool:
        """Send `isready`, repeatedly if necessary, until the engine answers `readyok`.

        Return False if the engine reported that it was too busy for the previous command. Raise
        EngineError at `deadline`.
        """
        started, accepted, asked = self.poller.now(), True, 0
        while self.poller.now() < deadline:
            self.channel.send("isready")
            patience = ASK_AGAIN * 2**asked
            asked += 1
            for line in self.channel.lines(min(deadline, self.poller.now() + patience)):
                self.note(line)
                if _begins(line.split(), "info engine is busy"):
                    accepted = False
                if line == "readyok":
                    self._skip_extra_readyoks(asked - 1, self.poller.now() - started, deadline)
                    return accepted
        raise EngineError(Termination.TIMEOUT, "did not answer `isready` with `readyok` in time")

    def _skip_extra_readyoks(self, outstanding: int, first_took: float, deadline: float) -> None:
        """Read the answers to up to `outstanding` repeated `isready` commands.

        A slow engine answers every one of them, and an extra `readyok` must not end the next wait.
        If an answer takes clearly longer than the first did (`first_took` seconds), the engine is
        assumed to have dropped the command.
        """
        for _ in range(outstanding):
            now = self.poller.now()
            for line in self.channel.lines(now + min(1.5 * first_took, (deadline - now) / 4)):
                self.note(line)
                if line == "readyok":
                    break
            else:
                return


def _begins(words: list[str], phrase: str) -> bool:
    return " ".join(words[:4]).startswith(phrase)
