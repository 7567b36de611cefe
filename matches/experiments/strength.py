"""What all tests of one engine against another share: the two sides, and their score.

The side under test is called new, and its opponent base. The subclasses in `fixed` and `sprt`
decide when to stop. This module overrules their verdict if too many games were repeats (copies of
an earlier game) or forfeits (losses by a crash, a timeout or an illegal move).
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from matches.rating.sprt import Estimate, estimate, normalized_estimate

from .base import (
    FAILED,
    INCONCLUSIVE,
    PASSED,
    Experiment,
    Pairing,
    PairResult,
    Player,
    Summary,
    Verdict,
    title,
)

REPEATS_SAMPLE = 20
"""From this many games on, a test is inconclusive as soon as most games are repeats. With fewer
games, such a majority can be chance."""
TOLERATED_SHARE = Fraction(5, 100)
"""The share of the games that the base may forfeit before a pass is checked without them."""
FEWEST_CRASHES = 3
"""The minimum number of crashes of the new side that can make a test inconclusive."""
CRASH_RATIO = 2
"""The new side's crashes make a test inconclusive only above this multiple of the base's."""


@dataclass
class Score:
    """The results of a test so far, from the new side's point of view.

    `wins`, `draws` and `losses` include repeats and forfeits. A crash is any forfeit other than a
    loss on time.
    """

    wins: int = 0
    draws: int = 0
    losses: int = 0
    repeats: int = 0
    """The number of games that repeat an earlier game of the stage."""
    pentanomial: list[int] = field(default_factory=lambda: [0] * 5)
    """The number of pairs in which the new side scored 0, 0.5, 1, 1.5 and 2 points. A pair whose
    games are both repeats is left out."""
    llr: float | None = None
    """The SPRT's log-likelihood ratio. It is None in other tests, and until it is first
    computed."""
    new_forfeits: int = 0
    base_forfeits: int = 0
    new_crashes: int = 0
    base_crashes: int = 0
    repeated: list[int] = field(default_factory=lambda: [0] * 3)
    """The number of repeats among the losses, the draws and the wins, in that order."""
    gifted: list[int] = field(default_factory=lambda: [0] * 5)
    """For each cell of `pentanomial`, the number of its pairs in which the base forfeited a
    game."""

    def __str__(self) -> str:
        return f"+{self.wins} ={self.draws} -{self.losses}"

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def mostly_repeats(self) -> bool:
        return 2 * self.repeats > self.games

    @property
    def base_forfeited_often(self) -> bool:
        """Whether the base has forfeited more than `TOLERATED_SHARE` of the games."""
        return self.base_forfeits > TOLERATED_SHARE * self.games

    @property
    def distinct_games(self) -> int:
        """The number of games that are not repeats."""
        return self.games - sum(self.repeated)

    @property
    def points(self) -> Fraction:
        """The new side's points from the games that are not repeats. A draw is half a point."""
        _, draws, wins = self.repeated
        return self.wins - wins + Fraction(self.draws - draws, 2)

    @property
    def win_rate(self) -> float | None:
        """The new side's points per game, from 0 to 1, without repeats. None if no game counts."""
        return float(self.points / self.distinct_games) if self.distinct_games else None

    @property
    def estimate(self) -> Estimate | None:
        """The new side's lead in Elo with its 95% interval, or None if no pair counts yet."""
        return estimate(self.pentanomial) if any(self.pentanomial) else None

    @property
    def normalized(self) -> Estimate | None:
        """The new side's lead in normalized Elo, or None if no pair counts yet."""
        return normalized_estimate(self.pentanomial) if any(self.pentanomial) else None

    def add(self, pair: PairResult) -> None:
        """Count the two games of a pair whose first player was the new side.

        A pair of two repeats stays out of `pentanomial`. `llr` is not updated.
        """
        for game in pair:
            self.wins += game.half_points == 2
            self.draws += game.half_points == 1
            self.losses += game.half_points == 0
            self.repeats += game.repeat
            self.repeated[game.half_points] += game.repeat
            self.new_forfeits += game.first_forfeited
            self.base_forfeits += game.second_forfeited
            self.new_crashes += game.first_forfeited and not game.on_time
            self.base_crashes += game.second_forfeited and not game.on_time
        # Two repeats are no new evidence, so they must not narrow the confidence interval.
        if not all(game.repeat for game in pair):
            cell = sum(game.half_points for game in pair)
            self.pentanomial[cell] += 1
            self.gifted[cell] += any(game.second_forfeited for game in pair)


@dataclass(kw_only=True)
class StrengthTest(Experiment):
    """An experiment that measures how much stronger `new` is than `base`.

    A subclass supplies the rule for stopping by overriding `decide`.
    """

    new: Player
    base: Player
    allow_forfeits: bool = False
    """Whether the verdict stands however many games were forfeited."""
    typed: Sequence[str] = ("", "")
    """The names of the new side and the base as the user typed them, such as `mine@idea`."""
    earlier_crashes: Sequence[int] = (0, 0)
    """How often the new side and the base crashed in the run's earlier stages."""
    state: Score = field(default_factory=Score)

    @abstractmethod
    def decide(self) -> Verdict | None:
        """Return the verdict that the stopping rule gives for the score, or None to play on.

        `verdict` calls this after every pair. It need not check for too many repeats or forfeits,
        because `verdict` does that.
        """

    def would_pass(self, pairs: Sequence[int]) -> bool:  # noqa: ARG002
        """Return whether the test would pass on the pentanomial counts `pairs` alone.

        `doubt` calls this after a pass in which the base forfeited often, with the pairs in which
        the base did not forfeit. A subclass that can pass must override it.
        """
        return False

    def games_needed(self) -> int:
        """Return how many more games the stage is likely to take."""
        return self.games - self.state.games

    def ask(self, pair: int) -> Pairing:  # noqa: ARG002
        return self.new, self.base

    def tell(self, pair: int, result: PairResult) -> None:  # noqa: ARG002
        self.state.add(result)

    def follow(self, earlier: Experiment) -> None:
        if isinstance(earlier, StrengthTest):
            self.earlier_crashes = earlier.crashes

    @property
    def names(self) -> tuple[str, str]:
        """The engine IDs of the new side and the base, for messages.

        If one engine plays both sides, each ID is followed by its role, as in `mine (new)`.
        """
        if self.new.engine == self.base.engine:
            new, base = self.new.role or "new", self.base.role or "base"
            return f"{self.new.engine} ({new})", f"{self.base.engine} ({base})"
        return self.new.engine, self.base.engine

    @property
    def titles(self) -> tuple[str, str]:
        """The `names` of the new side and the base, with any branch or tag that the user typed."""
        new, base = map(title, self.names, self.typed)
        return new, base

    @property
    def options_by_side(self) -> tuple[list[Sequence[str]], ...]:
        """Three lists of options: those of both sides, of the new side only, of the base only."""
        new, base = self.new.options, self.base.options
        return (
            [option for option in new if option in base],
            [option for option in new if option not in base],
            [option for option in base if option not in new],
        )

    @property
    def crashes(self) -> tuple[int, int]:
        """How often the new side and the base have crashed, in this stage and earlier ones."""
        new, base = self.earlier_crashes
        return new + self.state.new_crashes, base + self.state.base_crashes

    def verdict(self) -> Verdict | None:
        """Return the verdict of `decide`, or an inconclusive one if repeats or forfeits spoil it.

        Return None to play on. A test that can pass ends early if most of its games are repeats.
        """
        score, reached = self.state, self.decide()
        can_judge_repeats = reached or score.games >= REPEATS_SAMPLE
        if self.DECIDES and can_judge_repeats and score.mostly_repeats:
            reached = Verdict(
                INCONCLUSIVE,
                f"{score.repeats} of {score.games} games repeat an earlier game, and repeats are "
                "not evidence. Use a larger opening book or a {seed} in the commands.",
            )
        if reached and (doubt := self.doubt):
            return Verdict(INCONCLUSIVE, doubt)
        return reached

    @property
    def is_spoiled(self) -> bool:
        return self.state.mostly_repeats or bool(self.doubt)

    @property
    def doubt(self) -> str:
        """A sentence that says why forfeits spoil the pass or fail, or "" if they do not.

        Such a doubt makes the test inconclusive. It is also "" until `decide` gives a pass or a
        fail. A forfeit normally counts as a loss, but there are two exceptions. No verdict is safe
        if the new side crashes much more often than the base. And a pass must not depend on the
        base's forfeits. `allow_forfeits` turns both checks off.
        """
        (new, base), score, reached = self.names, self.state, self.decide()
        if self.allow_forfeits or not reached or reached.name not in (PASSED, FAILED):
            return ""
        crashes, base_crashes = self.crashes
        if crashes >= FEWEST_CRASHES and crashes > CRASH_RATIO * base_crashes:
            return (
                f"{new} forfeited {crashes:,} games other than on time, as by a crash or an "
                f"illegal move, and {base} {base_crashes:,}."
            )
        # Only a pass is checked, because the base's forfeits cannot be the cause of a fail.
        if reached.name == PASSED and score.base_forfeited_often:
            others = [n - gifts for n, gifts in zip(score.pentanomial, score.gifted, strict=True)]
            if not self.would_pass(others):
                return (
                    f"{base} forfeited {score.base_forfeits:,} of {score.games:,} games, and the "
                    "other pairs alone do not pass."
                )
        return ""

    def summary(self) -> Summary:
        score, parts = self.state, [str(self.state)]
        figures: dict[str, Any] = {
            "forfeits": {"candidate": score.new_forfeits, "champion": score.base_forfeits},
            **{name: getattr(score, name) for name in ("games", "wins", "draws", "losses")},
            **{name: getattr(score, name) for name in ("win_rate", "pentanomial", "repeats")},
            "max_games": self.games,
            "new_options": self.new.options,
            "base_options": self.base.options,
            "odds": self.new.odds,
        }
        if (elo := score.estimate) and (normalized := score.normalized):
            parts.append(f"{score.win_rate:.1%}  Elo {elo.text()}  nElo {normalized.text()}")
            parts.append(f"pairs {score.pentanomial}")
            figures |= {"elo": elo.elo, "ci95": [elo.low, elo.high], "los": elo.los}
            figures |= {"nelo": normalized.elo, "nelo_ci95": [normalized.low, normalized.high]}
        return Summary(" against ".join(self.titles), "  ".join(parts), figures)
