"""Elo over rating periods: every game of a batch is judged on the ratings at its start."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

STANDARD_K = 32.0
# Summed changes overshoot once K times an engine's games passes about 700, because every game
# pulls on a gap that the others have already closed. The default keeps a margin below that.
DEFAULT_K_BUDGET = 512
STABLE_K_BUDGET = 700


@dataclass(frozen=True)
class ScoredGame:
    white: str
    black: str
    white_rating: float
    black_rating: float
    white_score: float


def expected_score(rating: float, opponent: float) -> float:
    """`1 / (1 + 10^((opponent - rating) / 400))`, in a form that no gap can overflow."""
    return 0.5 + 0.5 * math.tanh((rating - opponent) * math.log(10) / 800)


def change(rating: float, opponent: float, score: float, k: float) -> float:
    return k * (score - expected_score(rating, opponent))


def white_delta(game: ScoredGame, k: float) -> float:
    """White's change; Black gets the negative."""
    return change(game.white_rating, game.black_rating, game.white_score, k)


def period_deltas(games: Iterable[ScoredGame], k: float) -> dict[str, float]:
    """Each engine's summed change, the same to the last bit in any order of the games."""
    parts: defaultdict[str, list[float]] = defaultdict(list)
    for game in games:
        delta = white_delta(game, k)
        parts[game.white].append(delta)
        parts[game.black].append(-delta)
    return {engine: math.fsum(deltas) for engine, deltas in parts.items()}


def most_games(pairs: Iterable[tuple[str, str]]) -> int:
    """The most games that any one engine has among these pairs."""
    return max(Counter(engine for pair in pairs for engine in pair).values(), default=0)


def default_k(games: int) -> float:
    """K for a batch whose busiest engine plays this many games."""
    return min(STANDARD_K, DEFAULT_K_BUDGET / max(games, 1))
