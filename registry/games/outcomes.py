"""The names of game results and terminations, shared by the referees, the ledger and the site."""

from enum import StrEnum

WHITE, BLACK, DRAW, VOID = "white", "black", "draw", "void"
SIDES = (WHITE, BLACK)
PGN_RESULT = {WHITE: "1-0", BLACK: "0-1", DRAW: "1/2-1/2", VOID: "*"}


def other(side: str) -> str:
    """Return the opponent's colour."""
    return BLACK if side == WHITE else WHITE


MATE = 32_000
"""In training data, a mate in N moves scores `MATE - N`, and being mated scores the negative."""
LARGEST_SCORE = 31_000
"""Training data caps a score in centipawns at this value, so that none is taken for a mate."""


class Termination(StrEnum):
    """The reason why a game ended, which is stored apart from its result."""

    CHECKMATE = "checkmate"
    STALEMATE = "stalemate"
    INSUFFICIENT_MATERIAL = "insufficient_material"
    REPETITION = "threefold_repetition"
    FIFTY_MOVES = "fifty_moves"
    GAME_OVER = "game_over"
    ACTION_LIMIT = "action_limit"
    ADJUDICATED_DRAW = "adjudicated_draw"
    RESIGNATION = "resignation"
    TABLEBASE = "tablebase"
    CONTROLLER = "controller"

    TIME_FORFEIT = "time_forfeit"
    TIMEOUT = "timeout"
    CRASH = "crash"
    PROTOCOL_ERROR = "protocol_error"
    ILLEGAL_MOVE = "illegal_move"
    NO_MOVE = "no_move"

    START_FAILURE = "start_failure"
    BUILD_FAILURE = "build_failure"
    CONTROLLER_FAILURE = "controller_failure"
    ARTIFACT_CHANGED = "artifact_changed"
    UNAVAILABLE = "unavailable"
    WORKER_FAILURE = "worker_failure"
    DISPUTED = "disputed"
    IMPORTED = "imported"


OUT_OF_TIME = (Termination.TIME_FORFEIT, Termination.TIMEOUT)
NEVER_BEGUN = (
    Termination.START_FAILURE,
    Termination.BUILD_FAILURE,
    Termination.ARTIFACT_CHANGED,
    Termination.UNAVAILABLE,
)
"""The terminations of games that never started, whose openings can be assigned again."""
