"""Finding the values that make a tuned engine crash or forfeit, and taking them out of its range.

Chance decides which side of a pair gets a parameter's higher value. So if the side that fails is
nearly always the one with the higher value, or the one with the lower, that value is the cause.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from registry.formats.parameters import Parameter

from .base import PairResult
from .screen_blame import Crashes

GUILTY = 200
"""A range is narrowed once the odds against chance reach this figure, multiplied by the number of
one-sided failures so far and by the number of range ends that are under suspicion."""
FIRST_CUT, LATER_CUT = 1 / 8, 1 / 4
"""A range ends this part of the way from the value that failed to the one that it played."""
USUAL_SHARE = 0.6
PAIRS_REMEMBERED = 4
FAILED_CONTROLS = 2


@dataclass
class Direction:
    """The pairs in which only one side failed, and its value lay in this direction."""

    pairs: int = 0
    failed: float = 0
    """The sum of the values on the side that failed."""
    spared: float = 0
    """The sum of the values on the other side."""


@dataclass
class Suspect:
    above: Direction = field(default_factory=Direction)
    below: Direction = field(default_factory=Direction)


@dataclass
class Narrowing:
    """A parameter's range after one of its ends was moved in."""

    parameter: int
    """The parameter's place in the list."""
    low: float
    high: float
    failed_at: float
    """The mean of the values with which the engine failed."""
    with_it: int
    without: int
    """In how many pairs the side with such a value failed, and in how many the other side."""


@dataclass
class Failures:
    narrowings: list[Narrowing] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    """One for each parameter. The list is empty until a side fails."""
    lone: int = 0
    """How many pairs have had a failure on one side only."""
    recent_share: float = 0
    """A moving average of the share of games that were forfeited."""
    failed_controls: int = 0
    """How many of the latest pairs with the same values on both sides have failed, in a row."""

    @property
    def are_usual(self) -> bool:
        """Whether most of the latest games were forfeited."""
        return self.recent_share > USUAL_SHARE

    @property
    def are_beyond_help(self) -> bool:
        """Whether the engine fails even where no parameter is varied."""
        return self.failed_controls >= FAILED_CONTROLS

    def bounds(self, parameters: Sequence[Parameter]) -> list[tuple[float, float]]:
        bounds = [(one.low, one.high) for one in parameters]
        for narrowing in self.narrowings:
            bounds[narrowing.parameter] = narrowing.low, narrowing.high
        return bounds

    def tell(self, parameters: Sequence[Parameter], result: PairResult) -> None:
        lost = [game for game in result if game.first_forfeited or game.second_forfeited]
        first, second = (lost or result)[0].values
        if lost and not self._are_allowed(parameters, first, second):
            # The pair was asked for before its values were found to fail.
            return
        self.recent_share += (len(lost) / 2 - self.recent_share) / PAIRS_REMEMBERED
        if first == second:
            self.failed_controls = self.failed_controls + 1 if lost else 0
        elif {game.first_forfeited for game in lost} == {True}:
            self._blame(parameters, first, second)
        elif {game.first_forfeited for game in lost} == {False}:
            self._blame(parameters, second, first)

    def _are_allowed(self, parameters: Sequence[Parameter], *sides: Sequence[float]) -> bool:
        bounds = self.bounds(parameters)
        return all(
            bounds[n][0] <= side[n] <= bounds[n][1]
            for n in {narrowing.parameter for narrowing in self.narrowings}
            for side in sides
        )

    def _blame(
        self, parameters: Sequence[Parameter], failed: Sequence[float], spared: Sequence[float]
    ) -> None:
        """Count a pair in which only one side failed, and narrow a range if the cause is clear."""
        self.lone += 1
        self.suspects = self.suspects or [Suspect() for _ in parameters]
        narrowed = {narrowing.parameter for narrowing in self.narrowings}
        for number, (own, other) in enumerate(zip(failed, spared, strict=True)):
            if own == other:
                continue
            above, below = self.suspects[number].above, self.suspects[number].below
            this_way, other_way = (above, below) if own > other else (below, above)
            this_way.pairs += 1
            this_way.failed += own
            this_way.spared += other
            odds = Crashes(this_way.pairs, other_way.pairs).odds
            # Less evidence will do for a parameter that has been found guilty before.
            ends = 2 * (len(narrowed) if number in narrowed else len(parameters))
            if odds >= GUILTY * self.lone * ends:
                self._narrow(parameters, number, this_way, other_way.pairs)
                return
            if max(odds, Crashes(other_way.pairs, this_way.pairs).odds) < 1:
                # Old failures by chance must not hide new ones that have a cause.
                self.suspects[number] = Suspect()

    def _narrow(
        self, parameters: Sequence[Parameter], number: int, guilty: Direction, without: int
    ) -> None:
        one, (low, high) = parameters[number], self.bounds(parameters)[number]
        failed, spared = guilty.failed / guilty.pairs, guilty.spared / guilty.pairs
        is_first = (low, high) == (one.low, one.high)
        end = failed + (FIRST_CUT if is_first else LATER_CUT) * (spared - failed)
        if failed > spared:
            high = max(math.floor(end) if one.integer else float(f"{end:.6g}"), low)
        else:
            low = min(math.ceil(end) if one.integer else float(f"{end:.6g}"), high)
        self.narrowings.append(Narrowing(number, low, high, failed, guilty.pairs, without))
        self.suspects[number] = Suspect()
