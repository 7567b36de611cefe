"""How much of its move time each side has used, over a whole game."""

from registry.outcomes import SIDES, Termination

from .values import EngineError

# Reading a position and passing lines through pipes is not thinking.
OVERHEAD_PER_MOVE = 0.01
OVERHEAD_PER_GAME = 0.1
FAR_OVER = 1.5


class MoveTimes:
    """Without a move time, no side is ever over it."""

    def __init__(self, movetime_ms: int | None) -> None:
        self._movetime = (movetime_ms or 0) / 1000
        self._seconds = dict.fromkeys(SIDES, 0.0)
        self._moves = dict.fromkeys(SIDES, 0)

    def charge(self, side: str, seconds: float) -> None:
        self._seconds[side] += seconds
        self._moves[side] += 1

    def require_within_total(self, side: str, grace: float) -> None:
        """Raises EngineError once a side has used over twice its allowance, plus `grace`."""
        used, allowed = self._seconds[side], self._allowed(side)
        if allowed and used > 2 * allowed + grace:
            problem = f"ran out of time, having used {used:.2f} s where {allowed:g} s were allowed"
            raise EngineError(Termination.TIME_FORFEIT, problem)

    def overtime(self) -> dict[str, dict[str, float]]:
        """The seconds used and allowed of each side that is far over its time."""
        found = {}
        for side in SIDES:
            used, allowed = self._seconds[side], self._allowed(side)
            overhead = OVERHEAD_PER_GAME + OVERHEAD_PER_MOVE * self._moves[side]
            if allowed and used > FAR_OVER * allowed + overhead:
                found[side] = {"seconds": round(used, 3), "allowed": round(allowed, 3)}
        return found

    def _allowed(self, side: str) -> float:
        return self._movetime * self._moves[side]
