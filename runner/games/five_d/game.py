"""5D chess, refereed with the rules module of ftxi/5dchess_engine."""

from contextlib import suppress

from registry.outcomes import BLACK, DRAW, PGN_RESULT, WHITE, Termination
from runner.games.client import Reply
from runner.games.interface import Game
from runner.games.table import Table
from runner.games.transcript import printable, shorten
from runner.games.values import (
    EngineError,
    FileNames,
    Outcome,
    Record,
    RefereeError,
    Setup,
    StoppedError,
)

from .protocol import FiveDClient
from .rules import Rules

STANDARD_START = '[Board "Standard - Turn Zero"]'
SHORT_NOTATION, LONG_NOTATION = 76, 12
SHORT_NOTATION_SECONDS = 10
# 5DPGN has no escapes, so whatever would end a tag or a comment is replaced.
_SAFE = str.maketrans('"\\[]{}', "'/()()")
_OUTCOMES = {
    "WHITE_WINS": Outcome(WHITE, Termination.CHECKMATE, "White mates."),
    "BLACK_WINS": Outcome(BLACK, Termination.CHECKMATE, "Black mates."),
    "STALEMATE": Outcome(DRAW, Termination.STALEMATE, "Draw by stalemate."),
}


def opening_problem(rules: Rules, opening: str) -> str | None:
    """Why a game cannot start from this 5DPGN, if it cannot."""
    try:
        state = rules.call("load", pgn=opening)
    except RefereeError as error:
        return str(error)
    if "refused" in state:
        return f"the 5D rules refuse this game: {shorten(state['refused'], 200)}"
    return "the game is already over in this position." if state["status"] in _OUTCOMES else None


class FiveD(Game[FiveDClient]):
    CLIENT = FiveDClient
    # Scripts written for that project's `autoplay.py` rely on this order and these file names.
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
    FILES = FileNames(log="autoplay.log", metrics="go-metrics.csv")
    # Its engines overrun a move time by whole rollouts.
    LOSES_ON_TOTAL_TIME = False

    def __init__(self, setup: Setup, table: Table) -> None:
        super().__init__(setup, table)
        assert setup.rules_module
        self._rules = Rules(table, setup.rules_module, setup.deadlines.move)
        self._state = self._rules.call("load", pgn=setup.opening or STANDARD_START)
        if "refused" in self._state:
            raise RefereeError(f"The 5D rules refuse the opening: {self._state['refused']}")
        self._position = f"position {self._state['start']}"
        self._actions = 0
        self._plies_before = int(self._state["black_to_move"])

    def mover(self) -> str:
        return BLACK if self._state["black_to_move"] else WHITE

    def ask(self, engine: FiveDClient, reply: Reply) -> None:
        reply.metrics.update(
            move_number=(self._plies_before + self._actions) // 2 + 1,
            timeline_count=self._state["timeline_count"],
            board_count=self._state["board_count"],
        )
        limit = self.setup.limit
        go = f"go movetime {limit.movetime_ms}" if limit.movetime_ms else f"go depth {limit.depth}"
        engine.search(self._position, go, reply)

    def apply(self, reply: Reply) -> None:
        if not reply.moves:
            raise EngineError(Termination.NO_MOVE, "gave no action, though it has one")
        state = self._rules.call("act", moves=reply.moves)
        if "refused" in state:
            action = shorten(" ".join(reply.moves), 200)
            problem = f"played the illegal action {action}: {state['refused']}"
            raise EngineError(Termination.ILLEGAL_MOVE, problem)
        action = " ".join(state["moves"])
        self._position += f"{'' if self._actions else ' moves'} {action} submit"
        self._state, self._actions = state, self._actions + 1

    def outcome(self) -> Outcome | None:
        return _OUTCOMES.get(self._state["status"])

    def record(self, outcome: Outcome) -> Record:
        setup = self.setup
        tags = {**setup.tags, "White": setup.white.name, "Black": setup.black.name}
        safe = {name.lower(): value.translate(_SAFE) for name, value in tags.items()}
        reason = printable(outcome.reason.translate(_SAFE))
        boards = self._rules.call(
            "finish",
            tags=safe | {"result": PGN_RESULT[outcome.result]},
            comment=reason if outcome.fault else "",
        )["boards"]
        # The short notation can take minutes on a large game, so the long one is fetched first.
        pgn = self._rules.call("show", flags=LONG_NOTATION)["pgn"]
        with suppress(RefereeError, StoppedError):
            pgn = self._rules.call("show", flags=SHORT_NOTATION, deadline=SHORT_NOTATION_SECONDS)[
                "pgn"
            ]
        return Record(pgn, tuple(boards))
