"""The arithmetic of a chess clock, which the referee and an export's time left share."""

from registry.conditions.time_control import TimeControl


class ChessClock:
    """In seconds, with an increment and, optionally, a number of moves for each period."""

    def __init__(self, control: TimeControl) -> None:
        self._base, self.increment = float(control.seconds), float(control.increment)
        self._period = self.moves_to_go = control.moves
        # With an increment alone, the first move gets it in advance.
        self.left = self._base or self.increment

    def charge(self, seconds: float) -> None:
        """Take a move's time off, down to zero at most, and add what the move has earned."""
        self.left = max(self.left - seconds, 0) + self.increment
        if self.moves_to_go == 1:
            self.left += self._base
            self.moves_to_go = self._period
        elif self.moves_to_go:
            self.moves_to_go -= 1
