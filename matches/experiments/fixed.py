"""Tests that play a fixed number of games."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from .base import FAILED, PASSED, Summary, Verdict
from .strength import StrengthTest

FEWEST_GAMES = 20
"""The minimum number of games on which `FixedRule.would_pass` can pass. For a shorter test, half of
its games are enough."""


class FixedCount(StrengthTest):
    """A test that only measures: it plays all its games, and neither passes nor fails."""

    METHOD, PAIRS_AHEAD = "count", None

    def describe(self) -> str:
        return f"{self.games} games"

    def decide(self) -> Verdict | None:
        if self.state.games < self.games:
            return None
        reason = f"All {self.games} games are played."
        if repeats := self.state.repeats:
            reason += f" {repeats} repeat an earlier game, and repeats are not evidence."
        return Verdict("", reason)


@dataclass(kw_only=True)
class FixedRule(StrengthTest):
    """A test that passes if the new side's win rate is above `threshold`, as in AlphaGo Zero.

    A draw counts as half a win, and repeated games do not count.
    """

    METHOD, DECIDES, PAIRS_AHEAD = "fixed", True, None

    threshold: str = "11/20"
    """The win rate to beat, written as an exact fraction so that no rounding can decide a test."""
    stop_early: bool = False
    """Whether to stop as soon as the remaining games cannot change the verdict."""

    @property
    def win_rate_to_beat(self) -> float:
        return float(Fraction(self.threshold))

    def describe(self) -> str:
        early = ", stopping early" if self.stop_early else ""
        return f"{self.games} games, win rate above {self.win_rate_to_beat:g}{early}"

    def decide(self) -> Verdict | None:
        score, left = self.state, self.games - self.state.games
        if left and not self.stop_early:
            return None
        points_to_beat = Fraction(self.threshold) * (score.distinct_games + left)
        scored = f"{float(score.points):g} points from {score.distinct_games} games"
        if score.repeats:
            scored += " that are not repeats"
        needed = f"{float(points_to_beat):g} of {score.distinct_games + left}"
        if score.points > points_to_beat:
            return Verdict(PASSED, f"{scored} is more than {needed}.")
        if score.points + left <= points_to_beat:
            return Verdict(FAILED, f"{scored}; it needed more than {needed}.")
        return None

    def would_pass(self, pairs: Sequence[int]) -> bool:
        """Return whether the pentanomial counts `pairs`, which are part of the test, pass alone.

        `doubt` calls this with the pairs in which the base did not forfeit. A smaller sample needs
        a higher win rate, so that luck passes it no more often than luck passes the whole test.
        Return False for a sample that is too small; see `FEWEST_GAMES`.
        """
        games = 2 * sum(pairs)
        if games < min(FEWEST_GAMES, self.games / 2):
            return False
        points = Fraction(sum(half_points * n for half_points, n in enumerate(pairs)), 2)
        lead, margin = points - Fraction(games, 2), Fraction(self.threshold) - Fraction(1, 2)
        if margin <= 0:
            return lead > margin * games
        return lead > 0 and lead**2 > margin**2 * self.games * games

    def summary(self) -> Summary:
        summary = super().summary()
        return replace(summary, figures={**summary.figures, "threshold": self.win_rate_to_beat})
