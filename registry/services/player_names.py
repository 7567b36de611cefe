"""Lets a player be named as the leaderboard shows it, and not only by its ID."""

from registry.errors import InvalidError
from registry.models import Engine


def id_for(typed: str) -> str:
    """Return the ID of the engine whose name is `typed`, or else `typed` itself.

    An ID is one word, so only text with a space in it is looked up as a name.
    """
    if len(words := typed.split()) < 2:
        return typed
    named = Engine.objects.filter(name=" ".join(words)).order_by("pk")
    ids = list(named.values_list("pk", flat=True)[:10])
    if len(ids) > 1:
        raise InvalidError(f"Several engines are called {typed}. Give an ID: {', '.join(ids)}.")
    return ids[0] if ids else typed
