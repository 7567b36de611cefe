"""What is legal in each game, and how it ends. Rules know no protocol."""

from pkgutil import resolve_name

from registry.games import GAMES

from .base import Rules


def of(game: str) -> type[Rules] | None:
    """None for a game that is not refereed here."""
    if game in GAMES and GAMES[game].rules:
        found: type[Rules] = resolve_name(GAMES[game].rules)
        return found
    return None
