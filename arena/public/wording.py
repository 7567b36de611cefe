"""Describes settings for the public pages, leaving out whatever may hold a path or free text."""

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
"""Matches a time control such as `40/7200:3600`. An imported game's tag may hold other text."""
# Matches a number or a boolean, such as `64`, `-0.5` or `true`.
_PLAIN_VALUE = re.compile(r"-?[0-9]{1,12}(?:\.[0-9]{1,12})?|true|false", re.IGNORECASE)
_OWN_BOOKS = ("built-in", "built-in unbalanced", "built-in Chess960")
_ENDINGS = {member.value: member.replace("_", " ") for member in Termination}
del _ENDINGS[Termination.IMPORTED], _ENDINGS[Termination.CONTROLLER]


def game(pool: Pool) -> str:
    """Return the name of the pool's game, with any parameters that are numbers or booleans.

    The name is empty for a game that a controller plays.
    """
    if not games.is_open_spiel(pool.game):
        return "" if pool.spec.has_controller else pool.spec.label
    name, _, given = games.without_code(pool.game).partition(":")[2].partition("(")
    pairs = (part.partition("=")[::2] for part in given.removesuffix(")").split(","))
    shown = [f"{key} {value}" for key, value in pairs if _PLAIN_VALUE.fullmatch(value)]
    return ", ".join([name, *shown]).replace("_", " ").capitalize()


def public_conditions(given: Given) -> Given:
    """Return the conditions in `given` that select a rating list.

    A `tc` that does not look like a time control is left out.
    """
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
    """Return an option as in `Hash=64`.

    A value that is not a number or a boolean may be a path, so an ellipsis replaces it.
    """
    return f"{name}={value if _PLAIN_VALUE.fullmatch(value) else '…'}"


def options(pairs: Sequence[Sequence[str]]) -> str:
    """Return (name, value) `pairs` as in `Hash=64, Threads=2`, hiding values as `option` does."""
    return ", ".join(option(name, value) for name, value, *_ in pairs)


def subject(text: str) -> str:
    """Return the commit subject `text`, or an empty string if a program wrote it.

    The subject of a merge, or of its revert, names hosts and users. That of the arena's commit of
    uncommitted changes names files.
    """
    return "" if text.startswith(("Merge ", "Merged ", SNAPSHOT)) or '"Merge' in text else text


def book(found: Book) -> str:
    """Return a book's size in words, after its name if the book is built in.

    Any other book is named after a user's file, so its name stays private.
    """
    size = count(found.size or 0, "opening")
    return f"{found.name}, {size}" if found.name in _OWN_BOOKS else size


def ending(termination: str) -> str:
    """Return a game's `termination` in words, or "" if it is not a standard one.

    A controller or an operator may have written any text there.
    """
    return _ENDINGS.get(termination, "")


def day(moment: datetime | None) -> str:
    """Return the date of `moment` in the site's time zone as YYYY-MM-DD, or "" for None."""
    return timezone.localdate(moment).isoformat() if moment else ""


def signed(number: float, digits: int = 0) -> str:
    """Return `number` to `digits` decimals, with a plus or a typographic minus sign."""
    return f"{number:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
