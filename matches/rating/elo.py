"""Running Elo ratings, which are updated one batch of games at a time.

A batch is a rating period: each of its games is judged by the ratings at the batch's start, and the
changes are added up. K, the K-factor, is the most that one game can change a rating.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

STANDARD_K = 32.0
# Summed changes overshoot once K times an engine's games in a batch passes `STABLE_K_BUDGET`,
# because every game corrects a rating gap that the other games have already corrected. The default
# K keeps that product within `DEFAULT_K_BUDGET`, which leaves a margin.
DEFAULT_K_BUDGET = 512
STABLE_K_BUDGET = 700


@dataclass(frozen=True)
class ScoredGame:
    """A finished game, with the ratings that its two engines had at the start of the batch."""

    white: str
    black: str
    white_rating: float
    black_rating: float
    white_score: float
    """1 if White won, 0.5 for a draw and 0 if Black won."""


def expected_score(rating: float, opponent: float) -> float:
    """Return the score, from 0 to 1, that a player of `rating` expects against `opponent`.

    This is `1 / (1 + 10^((opponent - rating) / 400))`, in a form that cannot overflow.
    """
    return 0.5 + 0.5 * math.tanh((rating - opponent) * math.log(10) / 800)


def change(rating: float, opponent: float, score: float, k: float) -> float:
    """Return the change to `rating` for a game against `opponent` with a `score` from 0 to 1."""
    return k * (score - expected_score(rating, opponent))


def white_delta(game: ScoredGame, k: float) -> float:
    """Return the change to White's rating from `game`. Black's change is the negative of it."""
    return change(game.white_rating, game.black_rating, game.white_score, k)


def period_deltas(games: Iterable[ScoredGame], k: float) -> dict[str, float]:
    """Return each engine's total rating change from a batch's `games`, by engine ID.

    The totals are exactly the same in any order of the games.
    """
    parts: defaultdict[str, list[float]] = defaultdict(list)
    for game in games:
        delta = white_delta(game, k)
        parts[game.white].append(delta)
        parts[game.black].append(-delta)
    return {engine: math.fsum(deltas) for engine, deltas in parts.items()}


def most_games(pairs: Iterable[tuple[str, str]]) -> int:
    """Return the number of games of the busiest engine. `pairs` has each game's two engines."""
    return max(Counter(engine for pair in pairs for engine in pair).values(), default=0)


def default_k(games: int) -> float:
    """Return the default K-factor for a batch whose busiest engine plays `games` games.

    That is `STANDARD_K`, or less in a large batch, whose summed changes would overshoot.
    """
    return min(STANDARD_K, DEFAULT_K_BUDGET / max(games, 1))
