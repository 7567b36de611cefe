"""The Universal Chess Interface (UCI), the usual protocol of chess engines."""

import re
from collections.abc import Iterable

from registry.formats.pgn import CHESS960
from registry.games import variants
from registry.games.outcomes import SIDES
from registry.inputs.options import option_key
from runner.games.moves import USUAL_START, Reply
from runner.job import Limit

from . import options
from .base import Protocol, Turn
from .uci_info import SearchInfo, best_move, most_nodes, reports_over

# An engine is sent `stop` only when it is this far over its node limit, because engines check their
# node count only every few thousand nodes.
NODE_SLACK = 5000
QUICK_SECONDS = 0.05
"""A search without a time limit that ends within this time has its output parsed later."""
_FINAL_BESTMOVE = re.compile(
    r"""^ bestmove [ ] ([a-h][1-8][a-h][1-8][nbrq]?)  # bestmove e2e4
        (?: [ ] .* )? \s* \Z                          # ponder e7e5""",
    re.VERBOSE | re.MULTILINE,
)
_NO_MOVE = ("(none)", "none", "0000", "null")
_OPTION = re.compile(r"option\s+name(?=\s)")
# An option's name may contain the word `type`, so the standard types are searched for first.
_KNOWN_TYPE = re.compile(
    r"\s type \s+ (check|spin|combo|button|string) \b  # option name Hash type spin", re.VERBOSE
)
_ANY_TYPE = re.compile(r"\stype\s+(\w+)")


def parse_option(line: str) -> options.DeclaredOption | None:
    """Return the option that an `option name ...` line declares, or None for any other line."""
    if not (start := _OPTION.match(line)):
        return None
    kind = _KNOWN_TYPE.search(line, start.end()) or _ANY_TYPE.search(line, start.end())
    if not kind or not (name := line[start.end() : kind.start()].strip()):
        return None
    details = line[kind.end() :]
    bounds = (re.search(rf"\b{end}\s+([-+]?[0-9]{{1,20}})\b", details) for end in ("min", "max"))
    low, high = (int(found[1]) if found else None for found in bounds)
    choices = tuple(choice.strip() for choice in re.split(r"\svar\s", details)[1:])
    return options.DeclaredOption(name, kind[1], low, high, choices)


def option_command(option: options.DeclaredOption, checked: str | None) -> str | None:
    """Return the `setoption` command for a `checked` value, or None if none is needed.

    `checked` comes from `DeclaredOption.checked`, and is None for a button that is not pressed.
    """
    if checked is None:
        return None
    command = f"setoption name {option.name}"
    return command if option.kind == "button" else f"{command} value {checked}"


def go_command(limit: Limit, turn: Turn) -> str:
    """Return the `go` command for the mover's clock if it has one, and otherwise for `limit`."""
    if own := turn.clocks.get(turn.side):
        # Engines expect both clocks, so an opponent without one is shown with the mover's.
        white, black = (turn.clocks.get(side, own) for side in SIDES)
        go = f"go wtime {max(1, int(white.left * 1000))} btime {max(1, int(black.left * 1000))}"
        if white.increment or black.increment:
            go += f" winc {round(white.increment * 1000)} binc {round(black.increment * 1000)}"
        if own.moves_to_go:
            go += f" movestogo {own.moves_to_go}"
        return go
    if limit.movetime:
        return f"go movetime {limit.movetime}"
    return f"go nodes {limit.nodes}" if limit.nodes else f"go depth {limit.depth}"


class Uci(Protocol):
    NAME, HANDSHAKE, ANSWER = "uci", "uci", "uciok"

    def configure(self, deadline: float) -> None:
        wanted = list(self.seat.options)
        named = [*(name for name, _ in wanted), *(tuned.name for tuned in self.seat.tuned)]
        if self.job.variant:
            named += ["UCI_Chess960", "UCI_Variant"]
        names = set(map(option_key, named))
        self._offered: dict[str, options.DeclaredOption] = {}
        for line in self.handshake_lines(deadline):
            if not line.startswith("option"):
                self.note(line)
            elif names and (option := parse_option(line)) and option_key(option.name) in names:
                self._offered[option_key(option.name)] = option
        if self.job.variant:
            wanted.append(self._variant_option())
        for name, value in wanted:
            if command := self._setting(name, value):
                self.channel.send(command)

    def new_game(self, deadline: float) -> None:
        for tuned in self.seat.tuned:
            # Check both ends of the tuning's range, so that a range that the engine does not accept
            # fails in the first game and not in the middle of the tuning.
            self._setting(tuned.name, tuned.low)
            self._setting(tuned.name, tuned.high)
            if command := self._setting(tuned.name, tuned.value):
                self.channel.send(command)
        self.channel.send("ucinewgame")
        self._synchronize(deadline)

    def search(self, turn: Turn, reply: Reply) -> None:
        start, moves = turn.position.start, turn.position.turns
        position = "position startpos" if start == USUAL_START else f"position fen {start}"
        if moves:
            position += f" moves {' '.join(moves)}"
        go, clock = go_command(self.seat.limit, turn), turn.clocks.get(turn.side)
        self.discard()
        if clock:
            # Setting up the position is not thinking, so it is finished before the clock starts.
            self.channel.send(position)
            self._synchronize(self.poller.now() + clock.allowance + self.grace)
            self.channel.send(go)
        else:
            self.channel.send(position, go)
        started = self.poller.now()
        if self.seat.limit.is_timed or not self._take_quick_answer(reply, started):
            self._read(self.search_lines(clock), reply, started)

    def _take_quick_answer(self, reply: Reply, started: float) -> bool:
        """Fill in the move if the search ends within `QUICK_SECONDS`, and return whether it did.

        Parsing the `info` lines is deferred until the log catches up, which is faster than doing it
        between moves. If the result is False, the output is still unread.
        """
        text = self.channel.gather(started + QUICK_SECONDS, self._ends_quick_wait)
        if not (found := _FINAL_BESTMOVE.match(text, text.find("bestmove"))):
            self.channel.put_back(text)
            return False
        reply.seconds, reply.moves = self.poller.now() - started, [found[1]]
        self.channel.take(text)
        self.poller.log.later(self._read_text, text, reply)
        conditions = self.job.conditions
        # The referee needs the score at once if it must negate it or adjudicate by it.
        if self.seat.white_pov or (conditions.resign_score, conditions.draw_score) != (None, None):
            self.poller.log.catch_up()
        return True

    def _ends_quick_wait(self, text: str) -> bool:
        """Return whether the output `text` has a move, or seems to exceed the node limit."""
        nodes = self.seat.limit.nodes
        return "bestmove" in text or bool(nodes and most_nodes(text) > nodes + NODE_SLACK)

    def _read_text(self, text: str, reply: Reply) -> None:
        self._read(filter(None, map(str.strip, text.split("\n"))), reply)

    def _read(self, lines: Iterable[str], reply: Reply, started: float | None = None) -> None:
        """Fill in `reply` from the output `lines` of a search.

        `started` is the start time of a search that still runs. Such a search is timed, and is sent
        `stop` if it exceeds its node limit. For deferred output, `started` is None.
        """
        nodes, info = started is not None and self.seat.limit.nodes, SearchInfo()
        try:
            for line in lines:
                if line.startswith("info"):
                    info.add(line)
                    if "string" in line:
                        self.note(line)
                    if nodes and reports_over(line, nodes + NODE_SLACK):
                        self.channel.send("stop")
                        nodes = None
                elif (best := best_move(line)) is not None:
                    reply.moves = [move for move in best if move.lower() not in _NO_MOVE]
                    break
                else:
                    self.note(line)
        finally:
            if started is not None:
                reply.seconds = self.poller.now() - started
            info.read()
            reply.metrics.update(info.metrics())
            if info.scored:
                self.channel.note(info.scored.line)
        # `line` is now the `bestmove` line, which is logged after the line with the score.
        self.channel.note(line)
        reply.score = info.score

    def _variant_option(self) -> tuple[str, str]:
        """Return the name and the value of the option that selects the job's variant."""
        if self.job.variant == CHESS960:
            return "UCI_Chess960", "true"
        variant, option = variants.BY_PGN[self.job.variant], self._offered.get("uci_variant")
        choices = option.choices if option else ()
        return "UCI_Variant", variant.spelling_among(choices) or variant.uci

    def _setting(self, name: str, value: str) -> str | None:
        """Return the command that sets an option. Raise EngineError for a wrong name or value.

        Return None for a button that is not to be pressed.
        """
        return option_command(*options.setting(self._offered, name, value))

    def _synchronize(self, deadline: float) -> None:
        """Send `isready` and wait for `readyok`."""
        self.channel.send("isready")
        for line in self.until("readyok", "isready", deadline):
            self.note(line)
