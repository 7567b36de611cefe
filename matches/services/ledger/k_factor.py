"""Which K a batch gets, and what its user is told about that."""

from collections.abc import Iterable

from matches.rating import elo
from registry.errors import InvalidError

MAX_K = 10_000


def require_valid(k: float | None) -> None:
    if k is not None and not 0 < k <= MAX_K:
        raise InvalidError(f"K must be above 0 and at most {MAX_K:,}.")


def choose(pairs: Iterable[tuple[str, str]], asked: float | None) -> tuple[float, list[str]]:
    """A rated batch's K and any notice about it."""
    games = elo.most_games(pairs)
    safe = elo.default_k(games)
    if asked is None and safe < elo.STANDARD_K:
        return safe, [
            f"K is lowered from {elo.STANDARD_K:g} to {safe:.4g}, because one engine has {games} "
            "games in the batch and their summed changes would overshoot."
        ]
    if asked is not None and asked * games > elo.STABLE_K_BUDGET:
        return asked, [
            f"Warning: K {asked:g} with {games} games for one engine can make ratings diverge. "
            f"By default it would be {safe:.4g}."
        ]
    return asked or safe, []
