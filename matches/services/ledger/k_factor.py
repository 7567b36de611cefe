"""Choosing a rated batch's K, the factor that scales its Elo changes."""

from collections.abc import Iterable

from matches.rating import elo
from registry.errors import InvalidError

MAX_K = 10_000


def require_valid(k: float | None) -> None:
    """Raise InvalidError unless `k` is None, or above 0 and at most `MAX_K`."""
    if k is not None and not 0 < k <= MAX_K:
        raise InvalidError(f"K must be above 0 and at most {MAX_K:,}.")


def choose(pairs: Iterable[tuple[str, str]], asked: float | None) -> tuple[float, list[str]]:
    """Return the K for a rated batch of these `pairs` of engine IDs, and any notice for the user.

    `asked` is the user's K. It is always used, with a warning if ratings could diverge. Without it,
    the standard K is used, and lowered if one engine has too many games in the batch.
    """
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
