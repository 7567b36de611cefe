"""Parse time controls as fastchess and cutechess write them, and format them in one way."""

import re
from dataclasses import dataclass
from decimal import Decimal

from registry.errors import InvalidError

_SECONDS = r"[0-9]{1,6}(?:\.[0-9]*)?|\.[0-9]+"
# This matches `10+0.1`, `40/1:30+1`, `.5+.05` and `60s`.
_SPELLING = re.compile(
    rf"""
    (?: (?P<moves> [0-9]{{1,4}}) / )?
    (?: (?P<minutes> [0-9]{{1,4}}) : )?
    (?P<seconds> {_SECONDS}) s?
    (?: \+ (?P<increment> {_SECONDS}) s? )?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class TimeControl:
    """A time control: `seconds` for each period, and `increment` seconds for each move."""

    seconds: Decimal
    increment: Decimal
    moves: int | None
    """The number of moves in a period, or None if one period covers the whole game."""

    def __str__(self) -> str:
        """Return the canonical spelling, such as `40/90+1`. Equal controls give equal text."""
        period = f"{self.moves}/" if self.moves else ""
        increment = f"+{self.increment.normalize():f}" if self.increment else ""
        return f"{period}{self.seconds.normalize():f}{increment}"

    def times(self, factor: float) -> "TimeControl":
        """Return this control with its time and increment multiplied by `factor`.

        Both are rounded to the millisecond.
        """
        scale = Decimal(repr(factor))
        seconds, increment = (round(scale * part, 3) for part in (self.seconds, self.increment))
        return TimeControl(seconds, increment, self.moves)


def parse(text: str) -> TimeControl:
    """Parse `[MOVES/][MINUTES:]SECONDS[+INCREMENT]`, or raise InvalidError."""
    if found := _SPELLING.fullmatch(text.strip()):
        seconds = 60 * int(found["minutes"] or 0) + Decimal(found["seconds"])
        increment = Decimal(found["increment"] or 0)
        if seconds + increment > 0 and seconds < 10**6:
            return TimeControl(seconds, increment, int(found["moves"] or 0) or None)
    raise InvalidError(
        f"--tc {text} is not a time control. Write [MOVES/][MINUTES:]SECONDS[+INCREMENT] with "
        "some time on the clock, such as 10+0.1, 1:00+0.6 or 40/60.",
        fields=["tc"],
    )
