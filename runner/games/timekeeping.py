"""Tracks one side's time during a game, under a time control or a fixed move time."""

from registry.conditions import time_control
from registry.conditions.clock import ChessClock
from registry.games.outcomes import Termination

from .errors import LateError

# These seconds allow for setting up positions and for passing lines through pipes.
OVERHEAD_PER_MOVE = 0.01
OVERHEAD_PER_GAME = 0.1
FAR_OVER = 1.5
"""A side that uses more than this multiple of its move time is reported for overtime."""


class Clock(ChessClock):
    """One side's clock. The side loses on time if it runs past zero by more than `margin_ms`."""

    def __init__(self, tc: str, margin_ms: int = 0) -> None:
        super().__init__(time_control.parse(tc))
        self._margin = margin_ms / 1000

    @property
    def allowance(self) -> float:
        """The seconds that the next move may take, including the margin."""
        return self.left + self._margin

    def charge(self, seconds: float) -> None:
        """Deduct a move's `seconds`. Raise LateError if they exceed the allowance."""
        if seconds > self.allowance:
            raise LateError(Termination.TIME_FORFEIT, "ran out of time", seconds - self.allowance)
        super().charge(seconds)


class MoveTimes:
    """The total time that one side has used, compared with its fixed time per move.

    If `movetime_ms` is None, the time is only counted, and the side is never late.
    """

    def __init__(self, movetime_ms: int | None) -> None:
        self._movetime = (movetime_ms or 0) / 1000
        self.used, self._moves = 0.0, 0

    def charge(self, seconds: float) -> None:
        self.used += seconds
        self._moves += 1

    def require_within_total(self, grace: float) -> None:
        """Raise LateError if the moves so far took over twice their time, plus `grace` seconds."""
        used, allowed = self.used, self._movetime * self._moves
        if allowed and (over := used - 2 * allowed - grace) > 0:
            problem = f"ran out of time, having used {used:.2f} s where {allowed:g} s were allowed"
            raise LateError(Termination.TIME_FORFEIT, problem, over)

    def overtime(self) -> dict[str, float] | None:
        """Return the seconds used and allowed if the side is far over its time, or else None."""
        allowed = self._movetime * self._moves
        overhead = OVERHEAD_PER_GAME + OVERHEAD_PER_MOVE * self._moves
        if allowed and self.used > FAR_OVER * allowed + overhead:
            return {"seconds": round(self.used, 3), "allowed": round(allowed, 3)}
        return None
