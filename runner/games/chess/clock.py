"""A chess clock with an increment and, optionally, a number of moves for each period."""

from registry.outcomes import BLACK, SIDES, WHITE
from runner.games.values import TimeControl


class Clock:
    def __init__(self, control: TimeControl) -> None:
        self.control = control
        # With an increment alone, the first move gets it in advance.
        self.left = dict.fromkeys(SIDES, control.base or control.increment)
        self.moves = dict.fromkeys(SIDES, 0)

    def go(self, side: str) -> str:
        white, black = (max(1, int(self.left[s] * 1000)) for s in (WHITE, BLACK))
        command = f"go wtime {white} btime {black}"
        if increment := round(self.control.increment * 1000):
            command += f" winc {increment} binc {increment}"
        if period := self.control.moves:
            command += f" movestogo {period - self.moves[side] % period}"
        return command

    def allowance(self, side: str) -> float:
        return self.left[side] + self.control.margin

    def charge(self, side: str, seconds: float) -> None:
        self.left[side] = max(self.left[side] - seconds, 0) + self.control.increment
        self.moves[side] += 1
        if self.control.moves and self.moves[side] % self.control.moves == 0:
            self.left[side] += self.control.base
