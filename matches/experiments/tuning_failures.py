"""Finds the values that make a tuned engine crash or forfeit, and cuts them from their range.

Chance decides which side of a pair gets a parameter's higher value. So if the side that fails is
nearly always the one with the higher value, or nearly always the one with the lower, that value is
the cause. In this module, a side fails if it forfeits a game for any reason.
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
"""Where a narrowed range ends, as a share of the way from the mean value that failed to the mean
value of its opponents. `FIRST_CUT` is for a parameter's first narrowing, and `LATER_CUT` for the
rest."""
USUAL_SHARE = 0.6
"""Failures count as usual once more than this share of the recent games were forfeited."""
PAIRS_REMEMBERED = 4
"""Roughly how many pairs the moving average `Failures.recent_share` covers."""
FAILED_CONTROLS = 2
"""After this many control pairs in a row have failed, narrowing a range is not expected to help. A
control pair has the same values on both sides."""


@dataclass
class Direction:
    """The evidence that one parameter's higher values, or its lower ones, make the engine fail."""

    pairs: int = 0
    """The number of pairs in which only one side failed, and its value lay in this direction."""
    failed: float = 0
    """The sum of the values on the side that failed."""
    spared: float = 0
    """The sum of the values on the other side."""


@dataclass
class Suspect:
    """The evidence against one parameter.

    `above` counts the pairs in which the failing side had the higher value, and `below` the lower.
    """

    above: Direction = field(default_factory=Direction)
    below: Direction = field(default_factory=Direction)


@dataclass
class Narrowing:
    """A record of one cut to a parameter's range. `low` and `high` are the range after the cut."""

    parameter: int
    """The parameter's index in the tuning's list."""
    low: float
    high: float
    failed_at: float
    """The mean of the values with which the engine failed."""
    with_it: int
    """The number of pairs in which only the side with the value nearer to the cut end failed."""
    without: int
    """The number of pairs in which only the other side failed."""


@dataclass
class Failures:
    """What a tuning knows about its engine's forfeits, and the ranges that it has cut for them."""

    narrowings: list[Narrowing] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    """One entry for each parameter. The list is empty until one side of a pair fails alone."""
    lone: int = 0
    """The number of pairs in which only one side failed."""
    recent_share: float = 0
    """A moving average of the share of games that were forfeited."""
    failed_controls: int = 0
    """The number of control pairs in a row that have failed, up to the latest control pair."""

    @property
    def are_usual(self) -> bool:
        """Whether most of the recent games were forfeited.

        The tuner then varies fewer parameters at once, to find the one that is to blame.
        """
        return self.recent_share > USUAL_SHARE

    @property
    def fails_unvaried(self) -> bool:
        """Whether the engine keeps failing even in pairs in which no parameter is varied.

        No narrowing can cure that, so the run fails if nearly all its latest games are forfeits.
        """
        return self.failed_controls >= FAILED_CONTROLS

    def bounds(self, parameters: Sequence[Parameter]) -> list[tuple[float, float]]:
        """Return the minimum and maximum of each of the `parameters`, after all narrowings."""
        bounds = [(parameter.low, parameter.high) for parameter in parameters]
        for narrowing in self.narrowings:
            bounds[narrowing.parameter] = narrowing.low, narrowing.high
        return bounds

    def tell(self, parameters: Sequence[Parameter], result: PairResult) -> None:
        """Count the forfeits in a pair's `result`, and narrow a range if their cause is clear.

        A pair with a forfeit is ignored if it played a value that has since been cut from a range.
        """
        forfeited = [game for game in result if game.first_forfeited or game.second_forfeited]
        first, second = (forfeited or result)[0].values
        if forfeited and not self._are_allowed(parameters, first, second):
            # The pair was scheduled before its values were cut from the range, so it is no news.
            return
        self.recent_share += (len(forfeited) / 2 - self.recent_share) / PAIRS_REMEMBERED
        if first == second:
            self.failed_controls = self.failed_controls + 1 if forfeited else 0
        elif {game.first_forfeited for game in forfeited} == {True}:
            self._blame(parameters, first, second)
        elif {game.first_forfeited for game in forfeited} == {False}:
            self._blame(parameters, second, first)

    def _are_allowed(self, parameters: Sequence[Parameter], *sides: Sequence[float]) -> bool:
        """Return whether the values of all `sides` lie within every narrowed range."""
        bounds = self.bounds(parameters)
        return all(
            bounds[n][0] <= side[n] <= bounds[n][1]
            for n in {narrowing.parameter for narrowing in self.narrowings}
            for side in sides
        )

    def _blame(
        self, parameters: Sequence[Parameter], failed: Sequence[float], spared: Sequence[float]
    ) -> None:
        """Count a pair in which only one side failed, and narrow a range if the cause is clear.

        `failed` has the values of the side that failed, and `spared` those of the other side.
        """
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
            # A parameter whose range has been narrowed before needs less evidence.
            ends = 2 * (len(narrowed) if number in narrowed else len(parameters))
            if odds >= GUILTY * self.lone * ends:
                self._narrow(parameters, number, this_way, other_way.pairs)
                return
            if max(odds, Crashes(other_way.pairs, this_way.pairs).odds) < 1:
                # The evidence points neither way. It is dropped so that old, random failures cannot
                # hide new ones that have a cause.
                self.suspects[number] = Suspect()

    def _narrow(
        self, parameters: Sequence[Parameter], number: int, guilty: Direction, without: int
    ) -> None:
        """Cut the range of parameter `number` at the end where the `guilty` values lie.

        `without` is the number of pairs that point the other way, and is only recorded.
        """
        parameter, (low, high) = parameters[number], self.bounds(parameters)[number]
        failed, spared = guilty.failed / guilty.pairs, guilty.spared / guilty.pairs
        is_first = (low, high) == (parameter.low, parameter.high)
        end = failed + (FIRST_CUT if is_first else LATER_CUT) * (spared - failed)
        if failed > spared:
            high = max(math.floor(end) if parameter.integer else float(f"{end:.6g}"), low)
        else:
            low = min(math.ceil(end) if parameter.integer else float(f"{end:.6g}"), high)
        self.narrowings.append(Narrowing(number, low, high, failed, guilty.pairs, without))
        self.suspects[number] = Suspect()
