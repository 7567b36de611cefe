"""The UCI client."""

import re
from dataclasses import dataclass

from runner.games.client import Client, Reply
from runner.games.values import EngineError, Termination

from . import options

_SCORE = re.compile(r" score (cp|mate) ([-+]?[0-9]{1,9})\b")
_COUNT = re.compile(r" (depth|nodes|nps) ([0-9]{1,18})\b")
_NODES = re.compile(r" nodes ([0-9]{1,18})\b")
# Engines look at their node count only every few thousand nodes.
NODE_SLACK = 5000


@dataclass(frozen=True)
class Score:
    """From the mover's side."""

    value: int
    mate: bool = False

    def __str__(self) -> str:
        return (
            f"{'-' if self.value <= 0 else ''}M{abs(self.value)}" if self.mate else str(self.value)
        )


class UciClient(Client):
    GREETING = "uci"

    def configure(self, deadline: float) -> None:
        wanted = list(self.player.options)
        if self.setup.chess960:
            wanted.append(("UCI_Chess960", "true"))
        names = {name.casefold() for name, _ in wanted}
        offered = {}
        for line in self.greeting_lines(deadline):
            if not line.startswith("option"):
                self.channel.note(line)
            elif names and (option := options.parse(line)) and option.name.casefold() in names:
                offered[option.name.casefold()] = option
        for name, value in wanted:
            if name.casefold() not in offered:
                raise EngineError(Termination.START_FAILURE, f"has no option {name!r}")
            try:
                self.channel.send(offered[name.casefold()].command(value))
            except ValueError as takes:
                problem = f"does not take {value!r} for the option {name!r}, but {takes}"
                raise EngineError(Termination.START_FAILURE, problem) from None

    def new_game(self, deadline: float) -> None:
        self.channel.send("ucinewgame")
        self._synchronize(deadline)

    def search(self, position: str, go: str, reply: Reply, time_left: float | None) -> Score | None:
        """Ask for a move, on a clock with `time_left` seconds if one is given."""
        self.channel.discard()
        if time_left is None:
            self.channel.send(position, go)
            lines = self.search_lines()
        else:
            # Setting up the position is not thinking, so it is finished before the clock starts.
            self.channel.send(position)
            self._synchronize(self.table.now() + time_left + self.setup.deadlines.grace)
            self.channel.send(go)
            lines = self.channel.lines(self.table.now() + time_left)
        started = self.table.now()
        nodes = self.setup.limit.nodes
        scored = counted = ""
        try:
            for line in lines:
                if line.startswith("info") and not line.startswith("info string"):
                    if " score " in line and (" multipv 1 " in line or " multipv " not in line):
                        scored = line
                    if " nodes " in line:
                        counted = line
                        # Some engines ignore `go nodes` and would search for the whole deadline.
                        if nodes and _nodes(line) > nodes + NODE_SLACK:
                            self.channel.send("stop")
                            nodes = None
                elif line.startswith("bestmove"):
                    reply.moves = line.split()[1:2]
                    break
                else:
                    self.channel.note(line)
            else:
                raise EngineError(Termination.TIME_FORFEIT, "ran out of time")
        finally:
            reply.seconds = self.table.now() - started
            score = self._read_info(scored, counted, reply)
        self.channel.note(line)
        if time_left is not None and reply.seconds > time_left:
            raise EngineError(Termination.TIME_FORFEIT, "ran out of time")
        return score

    def _read_info(self, scored: str, counted: str, reply: Reply) -> Score | None:
        if scored:
            self.channel.note(scored)
        counts = _COUNT.findall(scored)
        if counted != scored:
            counts += [(name, n) for name, n in _COUNT.findall(counted) if name != "depth"]
        reply.metrics.update(counts)
        if not (found := _SCORE.search(scored)):
            return None
        score = Score(int(found[2]), found[1] == "mate")
        reply.metrics["engine_score"] = str(score)
        return score

    def _synchronize(self, deadline: float) -> None:
        self.channel.send("isready")
        for line in self.until("readyok", "isready", deadline):
            self.channel.note(line)


def _nodes(line: str) -> int:
    found = _NODES.search(line)
    return int(found[1]) if found else 0
