"""Settings in words, without the parts that may hold a path or somebody's free text."""

import re
from collections.abc import Sequence
from datetime import datetime

from django.utils import timezone

from arena.wording import condition_words
from matches.services.ledger.lists import DECIDING
from registry import games
from registry.conditions import Given
from registry.games.outcomes import Termination
from registry.inputs.text import count
from registry.models import Book, Pool
from registry.models.sources import SNAPSHOT

CLOCK = re.compile(r"(?: [0-9.:/+*?-] | move | none | _vs_ ){1,60}", re.VERBOSE)
"""A time control such as 40/7200:3600. An imported game's tag may hold any other text."""
_PLAIN_VALUE = re.compile(r"-?[0-9]{1,12}(?:\.[0-9]{1,12})?|true|false", re.IGNORECASE)
_OWN_BOOKS = ("built-in", "built-in unbalanced", "built-in Chess960")
_ENDINGS = {one.value: one.replace("_", " ") for one in Termination}
del _ENDINGS[Termination.IMPORTED], _ENDINGS[Termination.CONTROLLER]


def game(pool: Pool) -> str:
    """Return the name of a pool's game, with those of its parameters that are numbers."""
    if not pool.game.startswith(games.OPEN_SPIEL):
        return "" if pool.spec.has_controller else pool.spec.label
    name, _, given = games.without_code(pool.game).partition(":")[2].partition("(")
    pairs = (part.partition("=")[::2] for part in given.removesuffix(")").split(","))
    shown = [f"{key} {value}" for key, value in pairs if _PLAIN_VALUE.fullmatch(value)]
    return ", ".join([name, *shown]).replace("_", " ").capitalize()


def public_conditions(given: Given) -> Given:
    """Return those conditions that decide a rating list, but no clock that is other text."""
    names = (*DECIDING, "board")
    return {
        name: value
        for name, value in given.items()
        if name in names and (name != "tc" or CLOCK.fullmatch(value))
    }


def conditions(given: Given) -> str:
    """Return the public conditions in words, as in `8+0.08 s, chess960`."""
    shown = public_conditions(given)
    clock = "another clock" if "tc" in given and "tc" not in shown else ""
    return ", ".join(filter(None, [clock, condition_words.phrase(shown)]))


def option(name: str, value: str) -> str:
    """Return `Hash=64`. A value that is no number and no switch may be a path, and is left out."""
    return f"{name}={value if _PLAIN_VALUE.fullmatch(value) else '…'}"


def options(pairs: Sequence[Sequence[str]]) -> str:
    return ", ".join(option(name, value) for name, value, *_ in pairs)


def subject(text: str) -> str:
    """Return a commit's subject, unless a program wrote it.

    The subject of a merge, or of its revert, names hosts and users. A snapshot's names files.
    """
    return "" if text.startswith(("Merge ", "Merged ", SNAPSHOT)) or '"Merge' in text else text


def book(found: Book) -> str:
    """Return a book's size. Its name is that of a user's file, unless the book is built in."""
    size = count(found.size or 0, "opening")
    return f"{found.name}, {size}" if found.name in _OWN_BOOKS else size


def ending(termination: str) -> str:
    """Return how a game ended, unless that is in a controller's or an operator's own words."""
    return _ENDINGS.get(termination, "")


def day(moment: datetime | None) -> str:
    return timezone.localdate(moment).isoformat() if moment else ""


def signed(number: float, digits: int = 0) -> str:
    return f"{number:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
