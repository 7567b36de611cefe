"""Chess clock arithmetic, shared by the referee and the time-left comments of a PGN export."""

from registry.conditions.time_control import TimeControl


class ChessClock:
    """One player's clock, with an increment and an optional number of moves for each period.

    `left` is the time that remains, in seconds.
    """

    def __init__(self, control: TimeControl) -> None:
        self._base, self.increment = float(control.seconds), float(control.increment)
        self._period = self.moves_to_go = control.moves
        # With no base time, the clock starts with one increment so that the first move has time.
        self.left = self._base or self.increment

    def charge(self, seconds: float) -> None:
        """Subtract a move's time, stopping at zero, and then add the increment.

        After the last move of a period, also add the time for the next period.
        """
        self.left = max(self.left - seconds, 0) + self.increment
        if self.moves_to_go == 1:
            self.left += self._base
            self.moves_to_go = self._period
        elif self.moves_to_go:
            self.moves_to_go -= 1
