"""Decides whether forfeits have spoiled a test's verdict.

A forfeit counts as a loss. But a pass must not be a gift of an opponent that breaks down, and no
verdict is safe for a new side that crashes.
"""

from collections.abc import Sequence
from fractions import Fraction

from .gate import FAILED, PASSED, Rule, Score

TOLERATED_SHARE = Fraction(5, 100)
FEWEST_CRASHES = 3
CRASH_RATIO = 2


def opponent_forfeited_often(score: Score) -> bool:
    """Return whether the opponent forfeited more than the tolerated share of the games."""
    return score.champion_forfeits > TOLERATED_SHARE * score.games


def doubt(rule: Rule, scores: Sequence[Score], names: tuple[str, str]) -> str:
    """Return why the verdict that `rule` has reached does not stand, or an empty string.

    `scores` has the score of each stage so far, and `rule` is that of the last one. `names` are
    those of the new side and of its opponent.
    """
    (new, base), score = names, scores[-1]
    reached = rule.decide(score)
    if not reached or reached.name not in (PASSED, FAILED):
        return ""
    crashes = sum(stage.candidate_crashes for stage in scores)
    base_crashes = sum(stage.champion_crashes for stage in scores)
    if crashes >= FEWEST_CRASHES and crashes > CRASH_RATIO * base_crashes:
        return (
            f"{new} forfeited {crashes:,} games other than on time, as by a crash or an illegal "
            f"move, and {base} {base_crashes:,}."
        )
    # A test that fails in spite of its opponent's forfeits has failed all the more.
    if reached.name == PASSED and opponent_forfeited_often(score):
        others = [n - gifts for n, gifts in zip(score.pentanomial, score.gifted, strict=True)]
        if not rule.passes_on(others):
            return (
                f"{base} forfeited {score.champion_forfeits:,} of {score.games:,} games, and the "
                "other pairs alone do not pass."
            )
    return ""
