"""The gate's rule: from pairs of games, taken in scheduled order, to a verdict."""

from dataclasses import dataclass, replace
from fractions import Fraction

from .sprt import Sprt

PROMOTED, REJECTED, INCONCLUSIVE = "promoted", "rejected", "inconclusive"
# A few early repeats can be chance; after this many games a majority of them is not.
REPEATS_SAMPLE = 20


@dataclass(frozen=True)
class Rule:
    games: int
    threshold: Fraction = Fraction(11, 20)
    stop_early: bool = False
    sprt: Sprt | None = None


@dataclass(frozen=True)
class GameScore:
    half_points: int
    """The candidate's: 0, 1 or 2."""
    repeat: bool = False
    candidate_forfeited: bool = False
    champion_forfeited: bool = False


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

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def points(self) -> Fraction:
        return self.wins + Fraction(self.draws, 2)

    @property
    def win_rate(self) -> float | None:
        return float(self.points / self.games) if self.games else None


@dataclass(frozen=True)
class Verdict:
    name: str
    reason: str


def add_pair(rule: Rule, score: Score, first: GameScore, second: GameScore) -> Score:
    return _count(rule, score, first, second, 1)


def remove_pair(rule: Rule, score: Score, first: GameScore, second: GameScore) -> Score:
    return _count(rule, score, first, second, -1)


def _count(rule: Rule, score: Score, first: GameScore, second: GameScore, times: int) -> Score:
    for game in (first, second):
        score = replace(
            score,
            wins=score.wins + times * (game.half_points == 2),
            draws=score.draws + times * (game.half_points == 1),
            losses=score.losses + times * (game.half_points == 0),
            repeats=score.repeats + times * game.repeat,
            candidate_forfeits=score.candidate_forfeits + times * game.candidate_forfeited,
            champion_forfeits=score.champion_forfeits + times * game.champion_forfeited,
        )
    if rule.sprt and first.repeat and second.repeat:
        return score
    cells = list(score.pentanomial)
    cells[first.half_points + second.half_points] += times
    return replace(score, pentanomial=tuple(cells), llr=rule.sprt.llr(cells) if rule.sprt else None)


def verdict(rule: Rule, score: Score) -> Verdict | None:
    """The verdict after these games, or None while the gate must go on."""
    reached = _sequential(rule, rule.sprt, score) if rule.sprt else _fixed(rule, score)
    if 2 * score.repeats > score.games and (reached or score.games >= REPEATS_SAMPLE):
        return Verdict(
            INCONCLUSIVE,
            f"{score.repeats} of {score.games} games repeat an earlier game, and repeats are not "
            "evidence. Use a larger opening book or a {seed} in the commands.",
        )
    return reached


def _fixed(rule: Rule, score: Score) -> Verdict | None:
    left = rule.games - score.games
    if left and not rule.stop_early:
        return None
    bar = rule.threshold * rule.games
    scored = f"{float(score.points):g} points from {score.games} games"
    needed = f"{float(bar):g} of {rule.games}"
    if score.points > bar:
        return Verdict(PROMOTED, f"{scored} is more than {needed}.")
    if score.points + left <= bar:
        return Verdict(REJECTED, f"{scored}; it needed more than {needed}.")
    return None


def _sequential(rule: Rule, test: Sprt, score: Score) -> Verdict | None:
    llr = score.llr or 0.0
    if llr > test.upper:
        return Verdict(PROMOTED, f"The LLR, {llr:.2f}, is above {test.upper:.2f}.")
    if llr < test.lower:
        return Verdict(REJECTED, f"The LLR, {llr:.2f}, is below {test.lower:.2f}.")
    if score.games >= rule.games:
        return Verdict(INCONCLUSIVE, f"The LLR is between its bounds after {rule.games} games.")
    return None
