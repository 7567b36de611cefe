"""The rules of each game, which decide legal moves and results independently of any protocol."""

from functools import cache
from pkgutil import resolve_name

from registry import games

from .base import Rules


@cache
def of(game: str) -> type[Rules] | None:
    """Return the rules class of `game`, or None if the game is unknown or has no built-in rules."""
    if games.is_known(game) and (path := games.spec(game).rules):
        found: type[Rules] = resolve_name(path)
        return found
    return None
