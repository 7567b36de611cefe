"""What the fixed rule and the SPRT share: two players, their score, and doubts about a verdict."""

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

# A few early repeats can be chance; after this many games a majority of them is not.
REPEATS_SAMPLE = 20
TOLERATED_SHARE = Fraction(5, 100)
FEWEST_CRASHES = 3
CRASH_RATIO = 2


@dataclass
class Score:
    """The new side's results."""

    wins: int = 0
    draws: int = 0
    losses: int = 0
    repeats: int = 0
    pentanomial: list[int] = field(default_factory=lambda: [0] * 5)
    llr: float | None = None
    new_forfeits: int = 0
    base_forfeits: int = 0
    new_crashes: int = 0
    base_crashes: int = 0
    repeated: list[int] = field(default_factory=lambda: [0] * 3)
    """How many of the losses, the draws and the wins are repeats."""
    gifted: list[int] = field(default_factory=lambda: [0] * 5)
    """The pairs of `pentanomial` in which the base forfeited a game."""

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
        return self.base_forfeits > TOLERATED_SHARE * self.games

    @property
    def distinct_games(self) -> int:
        return self.games - sum(self.repeated)

    @property
    def points(self) -> Fraction:
        """The points from the games that are not repeats."""
        _, draws, wins = self.repeated
        return self.wins - wins + Fraction(self.draws - draws, 2)

    @property
    def win_rate(self) -> float | None:
        return float(self.points / self.distinct_games) if self.distinct_games else None

    @property
    def estimate(self) -> Estimate | None:
        return estimate(self.pentanomial) if any(self.pentanomial) else None

    @property
    def normalized(self) -> Estimate | None:
        return normalized_estimate(self.pentanomial) if any(self.pentanomial) else None

    def add(self, pair: PairResult) -> None:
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
        # A pair of repeats must not narrow the interval.
        if not all(game.repeat for game in pair):
            cell = sum(game.half_points for game in pair)
            self.pentanomial[cell] += 1
            self.gifted[cell] += any(game.second_forfeited for game in pair)


@dataclass(kw_only=True)
class StrengthTest(Experiment):
    """Finds out how much stronger `new` is than `base`. A subclass is a rule for stopping."""

    new: Player
    base: Player
    allow_forfeits: bool = False
    typed: Sequence[str] = ("", "")
    """How the new side and the base were named, such as `mine@idea`."""
    earlier_crashes: Sequence[int] = (0, 0)
    """The crashes of the new side and of the base in the stages before this one."""
    state: Score = field(default_factory=Score)

    @abstractmethod
    def decide(self) -> Verdict | None:
        """Return what the score says, however many of its games are repeats or forfeits."""

    def passes_on(self, pairs: Sequence[int]) -> bool:  # noqa: ARG002
        """Return whether these pairs alone would pass. They are counted as in a pentanomial."""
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
        """The names of the new side and of the base, which differ even for one engine."""
        if self.new.engine == self.base.engine:
            new, base = self.new.role or "new", self.base.role or "base"
            return f"{self.new.engine} ({new})", f"{self.base.engine} ({base})"
        return self.new.engine, self.base.engine

    @property
    def titles(self) -> tuple[str, str]:
        """The names of the two sides with the branch or tag that each was typed as."""
        new, base = map(title, self.names, self.typed)
        return new, base

    @property
    def options_by_side(self) -> tuple[list[Sequence[str]], ...]:
        """The options that both sides get, then those of the new side alone, then the base's."""
        new, base = self.new.options, self.base.options
        return (
            [option for option in new if option in base],
            [option for option in new if option not in base],
            [option for option in base if option not in new],
        )

    @property
    def crashes(self) -> tuple[int, int]:
        """The crashes of the new side and of the base, in this stage and the ones before it."""
        new, base = self.earlier_crashes
        return new + self.state.new_crashes, base + self.state.base_crashes

    def verdict(self) -> Verdict | None:
        score, reached = self.state, self.decide()
        enough = reached or score.games >= REPEATS_SAMPLE
        if self.DECIDES and enough and score.mostly_repeats:
            reached = Verdict(
                INCONCLUSIVE,
                f"{score.repeats} of {score.games} games repeat an earlier game, and repeats are "
                "not evidence. Use a larger opening book or a {seed} in the commands.",
            )
        return Verdict(INCONCLUSIVE, doubt) if reached and (doubt := self.doubt) else reached

    @property
    def is_spoiled(self) -> bool:
        return self.state.mostly_repeats or bool(self.doubt)

    @property
    def doubt(self) -> str:
        """Why forfeits spoil the verdict that the score has reached. It is empty if they don't.

        A forfeit counts as a loss. But a pass must not be a gift of a base that breaks down, and
        no verdict is safe for a new side that crashes.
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
        # A test that fails in spite of its opponent's forfeits has failed all the more.
        if reached.name == PASSED and score.base_forfeited_often:
            others = [n - gifts for n, gifts in zip(score.pentanomial, score.gifted, strict=True)]
            if not self.passes_on(others):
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
        if (found := score.estimate) and (normalized := score.normalized):
            parts.append(f"{score.win_rate:.1%}  Elo {found.text()}  nElo {normalized.text()}")
            parts.append(f"pairs {score.pentanomial}")
            figures |= {"elo": found.elo, "ci95": [found.low, found.high], "los": found.los}
            figures |= {"nelo": normalized.elo, "nelo_ci95": [normalized.low, normalized.high]}
        return Summary(" against ".join(self.titles), "  ".join(parts), figures)
