"""What is legal in each game, and how it ends. Rules know no protocol."""

from functools import cache
from pkgutil import resolve_name

from registry import games

from .base import Rules


@cache
def of(game: str) -> type[Rules] | None:
    """None for a game that is not refereed here."""
    if games.is_known(game) and (path := games.spec(game).rules):
        found: type[Rules] = resolve_name(path)
        return found
    return None
