"""Tests that play a fixed number of games."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from .base import FAILED, PASSED, Summary, Verdict
from .strength import StrengthTest

# A part of a fixed test passes on its own only with this many games, or with half of them all.
FEWEST_GAMES = 20


class FixedCount(StrengthTest):
    """Plays its games and decides nothing."""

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
    """Passes if the win rate over all its games is above a threshold, as in AlphaGo Zero."""

    METHOD, DECIDES, PAIRS_AHEAD = "fixed", True, None

    threshold: str = "11/20"
    """An exact fraction."""
    stop_early: bool = False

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
        bar = Fraction(self.threshold) * (score.distinct_games + left)
        scored = f"{float(score.points):g} points from {score.distinct_games} games"
        if score.repeats:
            scored += " that are not repeats"
        needed = f"{float(bar):g} of {score.distinct_games + left}"
        if score.points > bar:
            return Verdict(PASSED, f"{scored} is more than {needed}.")
        if score.points + left <= bar:
            return Verdict(FAILED, f"{scored}; it needed more than {needed}.")
        return None

    def passes_on(self, pairs: Sequence[int]) -> bool:
        """Fewer games need a wider lead, so that luck passes them no more often than all."""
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
