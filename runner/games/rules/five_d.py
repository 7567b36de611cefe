"""5D chess, refereed with the rules module of ftxi/5dchess_engine."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from registry.conditions import Conditions
from registry.games.outcomes import BLACK, DRAW, PGN_RESULT, WHITE, Termination
from runner.games.errors import EngineError, RefereeError, StoppedError
from runner.games.moves import Position, Reply
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import printable, shorten
from runner.job import GameText, Job, Outcome, RandomOpening

from . import random_opening
from .base import OpeningCheck, Rules
from .five_d_module import RulesModule

STANDARD_START = '[Board "Standard - Turn Zero"]'
MAX_RANDOM_PLIES = 8
SHORT_NOTATION, LONG_NOTATION = 76, 12
"""The flags for the module's `show_pgn` that select each notation."""
SHORT_NOTATION_SECONDS = 10
# 5DPGN has no escapes, so whatever would end a tag or a comment is replaced.
_SAFE = str.maketrans('"\\[]{}', "'/()()")
_OUTCOMES = {
    "WHITE_WINS": Outcome(WHITE, Termination.CHECKMATE, "White mates."),
    "BLACK_WINS": Outcome(BLACK, Termination.CHECKMATE, "Black mates."),
    "STALEMATE": Outcome(DRAW, Termination.STALEMATE, "Draw by stalemate."),
}


def _opening_problem(module: RulesModule, opening: str) -> str | None:
    """Return why a game cannot start from the 5DPGN `opening`, or None if it can."""
    try:
        state = module.call("load", pgn=opening)
    except RefereeError as error:
        return str(error)
    if "refused" in state:
        return f"the 5D rules refuse this game: {shorten(state['refused'], 200)}"
    return "the game is already over in this position." if state["status"] in _OUTCOMES else None


def _random_opening(
    module: RulesModule, start: str, drawing: RandomOpening, seed: int
) -> list[str]:
    """Return random quiet moves from `start`, which must have a single timeline.

    Quiet moves create no timeline, so each of them is a whole action.
    """
    ask: Callable[..., dict[str, Any]] = partial(module.call, pgn=start)
    return random_opening.draw(
        drawing,
        seed,
        list[str](),
        moves_in=lambda line: ask("quiet_moves", line=line)["moves"],
        after=lambda line, move: [*line, move],
        longest=MAX_RANDOM_PLIES,
        is_open=lambda line: ask("is_open", line=line)["open"],
    )


class FiveDRules(Rules):
    # Scripts written for the `autoplay.py` of 5dchess_engine rely on this order of columns, and on
    # the file names below.
    METRICS = (
        "game",
        "action",
        "move_number",
        "timeline_count",
        "board_count",
        "color",
        "engine_name",
        "engine_command",
        "requested_movetime_ms",
        "wall_time_seconds",
        "iterations",
        "ips",
        "engine_search_seconds",
        "engine_score",
        "engine_scores",
        "conclusive_rollouts",
        "inconclusive_rollouts",
        "terminal_tree_evaluations",
        "status",
    )
    LOG_FILE, METRICS_FILE = "autoplay.log", "go-metrics.csv"
    ALWAYS_WRITES_FILES = True
    # 5D engines routinely overrun a move time, because they finish the current rollout.
    LOSES_ON_TOTAL_TIME = False

    def __init__(self, job: Job, poller: ProcessPoller) -> None:
        super().__init__(job, poller)
        self._module = RulesModule(job.conditions, (job.white.workdir, job.black.workdir), poller)
        start = job.opening or STANDARD_START
        self._state = self._module.call("load", pgn=start)
        if "refused" in self._state:
            raise RefereeError(f"The 5D rules refuse the opening: {self._state['refused']}")
        self._actions: list[str] = []
        self.position = Position(self._state["start"], self._actions)
        self._plies_before = int(self._state["black_to_move"])
        if (drawing := random_opening.wanted(job)) and self._state["timeline_count"] == 1:
            for move in _random_opening(self._module, start, drawing, job.seed):
                self._state = self._module.call("act", moves=[move])
                self._actions += self._state["moves"]
            self._module.call("comment", text="book")

    @classmethod
    def prepare(
        cls, _game: str, conditions: Conditions, workdirs: Iterable[str], poller: ProcessPoller
    ) -> OpeningCheck:
        return partial(_opening_problem, RulesModule(conditions, workdirs, poller))

    def opening(self) -> str:
        return str(self._module.call("show", flags=LONG_NOTATION)["pgn"])

    def mover(self) -> str:
        return BLACK if self._state["black_to_move"] else WHITE

    def metrics(self) -> dict[str, object]:
        return {
            "move_number": (self._plies_before + len(self._actions)) // 2 + 1,
            "timeline_count": self._state["timeline_count"],
            "board_count": self._state["board_count"],
        }

    def apply(self, reply: Reply) -> None:
        if not reply.moves:
            raise EngineError(Termination.NO_MOVE, "gave no action, though it has one")
        state = self._module.call("act", moves=reply.moves)
        if "refused" in state:
            action = shorten(" ".join(reply.moves), 200)
            problem = f"played the illegal action {action}: {state['refused']}"
            raise EngineError(Termination.ILLEGAL_MOVE, problem)
        self._actions.append(" ".join(state["moves"]))
        self._state = state

    def outcome(self) -> Outcome | None:
        return _OUTCOMES.get(self._state["status"])

    def record(self, outcome: Outcome) -> GameText:
        job = self.job
        tags = {**job.tags, "White": job.white.name, "Black": job.black.name}
        safe = {name.lower(): value.translate(_SAFE) for name, value in tags.items()}
        reason = printable(outcome.reason.translate(_SAFE))
        boards = self._module.call(
            "finish",
            tags=safe | {"result": PGN_RESULT[outcome.result]},
            comment=reason if outcome.fault else "",
        )["boards"]
        # The short notation can take minutes on a large game, so the long one is fetched first.
        shown = self._module.call("show", flags=LONG_NOTATION)
        with suppress(RefereeError, StoppedError):
            shown = self._module.call("show", flags=SHORT_NOTATION, deadline=SHORT_NOTATION_SECONDS)
        return GameText(shown["pgn"], tuple(boards))
