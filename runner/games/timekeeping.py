"""One side's time over a whole game: its clock, or how much of its move time it has used."""

from registry.conditions import time_control
from registry.conditions.clock import ChessClock
from registry.games.outcomes import Termination

from .errors import LateError

# Reading a position and passing lines through pipes is not thinking.
OVERHEAD_PER_MOVE = 0.01
OVERHEAD_PER_GAME = 0.1
FAR_OVER = 1.5


class Clock(ChessClock):
    """A clock whose side loses when it runs past zero by more than the margin."""

    def __init__(self, tc: str, margin_ms: int = 0) -> None:
        super().__init__(time_control.parse(tc))
        self._margin = margin_ms / 1000

    @property
    def allowance(self) -> float:
        return self.left + self._margin

    def charge(self, seconds: float) -> None:
        """Raises LateError for a move that came too late."""
        if seconds > self.allowance:
            raise LateError(Termination.TIME_FORFEIT, "ran out of time", seconds - self.allowance)
        super().charge(seconds)


class MoveTimes:
    """Without a move time, a side is never over it."""

    def __init__(self, movetime_ms: int | None) -> None:
        self._movetime = (movetime_ms or 0) / 1000
        self.used, self._moves = 0.0, 0

    def charge(self, seconds: float) -> None:
        self.used += seconds
        self._moves += 1

    def require_within_total(self, grace: float) -> None:
        """Raises LateError once over twice the allowance, plus `grace`, is used."""
        used, allowed = self.used, self._movetime * self._moves
        if allowed and (over := used - 2 * allowed - grace) > 0:
            problem = f"ran out of time, having used {used:.2f} s where {allowed:g} s were allowed"
            raise LateError(Termination.TIME_FORFEIT, problem, over)

    def overtime(self) -> dict[str, float] | None:
        """The seconds used and allowed, if the side is far over its time."""
        allowed = self._movetime * self._moves
        overhead = OVERHEAD_PER_GAME + OVERHEAD_PER_MOVE * self._moves
        if allowed and self.used > FAR_OVER * allowed + overhead:
            return {"seconds": round(self.used, 3), "allowed": round(allowed, 3)}
        return None
