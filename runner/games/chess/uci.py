"""The UCI client."""

import re

from registry.outcomes import Termination
from runner.games.client import Client, Reply
from runner.games.values import EngineError

from . import options
from .info import Info, Score, SearchInfo

# Engines look at their node count only every few thousand nodes.
NODE_SLACK = 5000
_MOVE_WITHOUT_SPACE = re.compile(r"bestmove[a-h][1-8]")
_NODES = re.compile(r"nodes\s+([0-9]{1,18})")


def best_move(line: str) -> list[str] | None:
    """The move of a line that ends a search, if it has one; None for any other line."""
    words = line.split(maxsplit=2)
    if words[:1] == ["bestmove"]:
        return words[1:2]
    # `bestmovee2e4` is no move, but nothing better will follow it.
    return words[:1] if _MOVE_WITHOUT_SPACE.match(line) else None


def reports_over(line: str, nodes: int) -> bool:
    """Whether an `info` line counts more nodes. The pattern spares most lines the parsing."""
    found = _NODES.search(line)
    return found is not None and int(found[1]) > nodes and (Info(line).count("nodes") or 0) > nodes


class UciClient(Client):
    GREETING = "uci"

    def configure(self, deadline: float) -> None:
        wanted = list(self.player.options)
        if self.setup.chess960:
            wanted.append(("UCI_Chess960", "true"))
        names = {options.key(name) for name, _ in wanted}
        offered = {}
        for line in self.greeting_lines(deadline):
            if not line.startswith("option"):
                self.note(line)
            elif names and (option := options.parse(line)) and options.key(option.name) in names:
                offered[options.key(option.name)] = option
        for name, value in wanted:
            if options.key(name) not in offered:
                raise EngineError(Termination.START_FAILURE, f"has no option {name!r}")
            try:
                command = offered[options.key(name)].command(value)
            except ValueError as takes:
                problem = f"does not take {value!r} for the option {name!r}, but {takes}"
                raise EngineError(Termination.START_FAILURE, problem) from None
            if command:
                self.channel.send(command)

    def new_game(self, deadline: float) -> None:
        self.channel.send("ucinewgame")
        self._synchronize(deadline)

    def search(self, position: str, go: str, reply: Reply, time_left: float | None) -> Score | None:
        """Ask for a move, on a clock with `time_left` seconds if one is given."""
        self.discard()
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
        info = SearchInfo()
        try:
            for line in lines:
                if line.startswith("info"):
                    info.add(line)
                    if "string" in line:
                        self.note(line)
                    if nodes and reports_over(line, nodes + NODE_SLACK):
                        self.channel.send("stop")
                        nodes = None
                elif (moves := best_move(line)) is not None:
                    reply.moves = moves
                    break
                else:
                    self.note(line)
            else:
                raise EngineError(Termination.TIME_FORFEIT, "ran out of time")
        finally:
            reply.seconds = self.table.now() - started
            info.read()
            reply.metrics.update(info.metrics())
            if info.scored:
                self.channel.note(info.scored.line)
        self.channel.note(line)
        if time_left is not None and reply.seconds > time_left:
            raise EngineError(Termination.TIME_FORFEIT, "ran out of time")
        return info.score

    def _synchronize(self, deadline: float) -> None:
        self.channel.send("isready")
        for line in self.until("readyok", "isready", deadline):
            self.note(line)
