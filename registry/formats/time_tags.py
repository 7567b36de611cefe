"""Read the search limit that a PGN game's time control tags state."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from registry.conditions import time_control
from registry.errors import InvalidError
from registry.inputs.text import storable

NO_CLOCK = "none"
MAX_LENGTH = 100
_PER_MOVE = re.compile(
    r"""
    ( [0-9]{1,4} (?: \.[0-9]+ )? ) s? /move     # 0.5/move
    """,
    re.VERBOSE,
)
Limit = tuple[str, str | int]
"""A condition's name, `tc` or `movetime`, and its value."""


def stated_limit(tags: Mapping[str, str]) -> Limit | None:
    """Return the search limit that a game's `tags` state, or None if they state none.

    A time control that the arena cannot play is returned as a `tc` too, such as `none` for no clock
    or `10_vs_60` for time odds. It serves only to name a rating list.
    """
    both = tags.get("TimeControl", "")
    return _limit(tags.get("WhiteTimeControl", both), tags.get("BlackTimeControl", both))


@lru_cache(maxsize=1024)
def _limit(white: str, black: str) -> Limit | None:
    sides = sorted({_spelled(white), _spelled(black)})
    if sides == ["?"]:
        return None
    # Games with the same time odds belong to one rating list, whichever colour has more time.
    text = "_vs_".join(sides)
    if (found := _PER_MOVE.fullmatch(text)) and (ms := round(1000 * Decimal(found[1]))):
        return "movetime", ms
    return "tc", text


def _spelled(tag: str) -> str:
    """Return the canonical spelling of a time control tag, without spaces, or `?` if unknown."""
    text = storable("".join(tag.split()))[:MAX_LENGTH]
    if not text.strip("?"):
        return "?"
    if text.lower() in ("-", "inf", "infinite", NO_CLOCK):
        return NO_CLOCK
    if found := _PER_MOVE.fullmatch(text):
        return f"{Decimal(found[1]).normalize():f}/move"
    # In the PGN standard a colon separates periods, as in 40/7200:3600, and all but the last have a
    # number of moves. In 1:30+1 it can only separate minutes from seconds.
    periods = [_period(period) for period in (text.split(":") if "/" in text else [text])]
    return periods[0] if len(set(periods)) == 1 else ":".join(periods)


def _period(text: str) -> str:
    with suppress(InvalidError):
        return str(time_control.parse(text))
    return text
