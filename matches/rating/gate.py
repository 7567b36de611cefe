"""Stopping rules: from pairs of games, taken in scheduled order, to a verdict."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from typing import Any

from .sprt import Sprt

PASSED, FAILED, INCONCLUSIVE = "passed", "failed", "inconclusive"
# A few early repeats can be chance; after this many games a majority of them is not.
REPEATS_SAMPLE = 20
# A part of a fixed test passes on its own only with this many games, or with half of them all.
FEWEST_GAMES = 20


@dataclass(frozen=True)
class GameScore:
    half_points: int
    """The candidate's: 0, 1 or 2."""
    repeat: bool = False
    candidate_forfeited: bool = False
    champion_forfeited: bool = False
    on_time: bool = False
    """The forfeit was for taking too long. Any other forfeit is called a crash."""


@dataclass(frozen=True)
class Score:
    wins: int = 0
    draws: int = 0
    losses: int = 0
    repeats: int = 0
    pentanomial: tuple[int, ...] = (0, 0, 0, 0, 0)
    llr: float | None = None
    candidate_forfeits: int = 0
    champion_forfeits: int = 0
    candidate_crashes: int = 0
    champion_crashes: int = 0
    repeated: tuple[int, ...] = (0, 0, 0)
    """How many of the losses, the draws and the wins are repeats."""
    gifted: tuple[int, ...] = (0, 0, 0, 0, 0)
    """The pairs of `pentanomial` in which the opponent forfeited a game."""

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def mostly_repeats(self) -> bool:
        return 2 * self.repeats > self.games

    @property
    def distinct_games(self) -> int:
        return self.games - sum(self.repeated)

    @property
    def points(self) -> Fraction:
        """The candidate's points from the games that are not repeats."""
        _, draws, wins = self.repeated
        return self.wins - wins + Fraction(self.draws - draws, 2)

    @property
    def win_rate(self) -> float | None:
        return float(self.points / self.distinct_games) if self.distinct_games else None


@dataclass(frozen=True)
class Verdict:
    name: str
    """Empty where games are only counted."""
    reason: str


@dataclass(frozen=True)
class Rule(ABC):
    games: int
    """The most that are played."""
    threshold: Fraction = Fraction(11, 20)
    stop_early: bool = False
    sprt: Sprt | None = None

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def decide(self, score: Score) -> Verdict | None:
        """Return what the score says, however many of its games are repeats or forfeits."""

    def passes_on(self, pairs: Sequence[int]) -> bool:  # noqa: ARG002
        """Return whether these pairs alone would pass. They are counted as in a pentanomial."""
        return False

    def stored(self) -> dict[str, Any]:
        """As `rule_from` reads it."""
        test = asdict(self.sprt) if self.sprt else None
        stated = {"threshold": str(self.threshold), "stop_early": self.stop_early}
        return {"games": self.games, **stated, "test": test}

    def games_needed(self, score: Score) -> int:
        """How many more it is likely to take."""
        return self.games - score.games

    def verdict(self, score: Score) -> Verdict | None:
        """The verdict after these games, or None while play must go on."""
        reached = self.decide(score)
        if score.mostly_repeats and (reached or score.games >= REPEATS_SAMPLE):
            return Verdict(
                INCONCLUSIVE,
                f"{score.repeats} of {score.games} games repeat an earlier game, and repeats are "
                "not evidence. Use a larger opening book or a {seed} in the commands.",
            )
        return reached

    def add_pair(self, score: Score, first: GameScore, second: GameScore, times: int = 1) -> Score:
        """`times` is -1 to take a pair back. A pair of repeats must not narrow the interval."""
        for game in (first, second):
            new, base = times * game.candidate_forfeited, times * game.champion_forfeited
            score = replace(
                score,
                wins=score.wins + times * (game.half_points == 2),
                draws=score.draws + times * (game.half_points == 1),
                losses=score.losses + times * (game.half_points == 0),
                repeats=score.repeats + times * game.repeat,
                repeated=_added(score.repeated, game.half_points, times * game.repeat),
                candidate_forfeits=score.candidate_forfeits + new,
                champion_forfeits=score.champion_forfeits + base,
                candidate_crashes=score.candidate_crashes + (0 if game.on_time else new),
                champion_crashes=score.champion_crashes + (0 if game.on_time else base),
            )
        if first.repeat and second.repeat:
            return score
        cell = first.half_points + second.half_points
        is_gift = first.champion_forfeited or second.champion_forfeited
        return replace(
            score,
            pentanomial=_added(score.pentanomial, cell, times),
            gifted=_added(score.gifted, cell, times * is_gift),
        )


def _added(counts: Sequence[int], cell: int, more: int) -> tuple[int, ...]:
    return (*counts[:cell], counts[cell] + more, *counts[cell + 1 :])


class CountRule(Rule):
    """Plays its games and decides nothing."""

    def describe(self) -> str:
        return f"{self.games} games"

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"threshold": ""}

    def decide(self, score: Score) -> Verdict | None:
        if score.games < self.games:
            return None
        reason = f"All {self.games} games are played."
        if score.repeats:
            reason += f" {score.repeats} repeat an earlier game, and repeats are not evidence."
        return Verdict("", reason)

    def verdict(self, score: Score) -> Verdict | None:
        return self.decide(score)


class FixedRule(Rule):
    def describe(self) -> str:
        early = ", stopping early" if self.stop_early else ""
        return f"{self.games} games, win rate above {float(self.threshold):g}{early}"

    def decide(self, score: Score) -> Verdict | None:
        left = self.games - score.games
        if left and not self.stop_early:
            return None
        bar = self.threshold * (score.distinct_games + left)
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
        lead, margin = points - Fraction(games, 2), self.threshold - Fraction(1, 2)
        if margin <= 0:
            return lead > margin * games
        return lead > 0 and lead**2 > margin**2 * self.games * games


@dataclass(frozen=True)
class SprtRule(Rule):
    sprt: Sprt = field(kw_only=True)

    def describe(self) -> str:
        test = self.sprt
        return (
            f"SPRT of {test.elo0:g} against {test.elo1:g} {test.model} Elo, "
            f"alpha {test.alpha:g}, beta {test.beta:g}"
        )

    def decide(self, score: Score) -> Verdict | None:
        llr = score.llr or 0.0
        if llr > self.sprt.upper:
            return Verdict(PASSED, f"The LLR, {llr:.2f}, is above {self.sprt.upper:.2f}.")
        if llr < self.sprt.lower:
            return Verdict(FAILED, f"The LLR, {llr:.2f}, is below {self.sprt.lower:.2f}.")
        if score.games >= self.games:
            return Verdict(INCONCLUSIVE, f"The LLR is between its bounds after {self.games} games.")
        return None

    def passes_on(self, pairs: Sequence[int]) -> bool:
        return self.sprt.llr(pairs) > self.sprt.upper

    def add_pair(self, score: Score, first: GameScore, second: GameScore, times: int = 1) -> Score:
        added = super().add_pair(score, first, second, times)
        return replace(added, llr=self.sprt.llr(added.pentanomial))

    def games_needed(self, score: Score) -> int:
        needed = 2 * self.sprt.pairs_needed(score.pentanomial, score.llr or 0.0)
        return min(needed, super().games_needed(score))


def rule_from(stored: Mapping[str, Any]) -> Rule:
    if stored["test"]:
        return SprtRule(stored["games"], sprt=Sprt(**stored["test"]))
    if stored["threshold"]:
        return FixedRule(stored["games"], Fraction(stored["threshold"]), stored["stop_early"])
    return CountRule(stored["games"])
