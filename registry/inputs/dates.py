"""Parse dates, as users type them and as PGN's Date tag states them."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

from registry.errors import InvalidError

_DAY = re.compile(
    r"""(\d{4})
        (?: [./-] (?: (\d\d?) | \?\? )              # 2026.01 or 2026.??
            (?: [./-] (?: (\d\d?) | \?\? ) )? )?    # 2026.01.31 or 2026.01.??""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def stated(text: str) -> date | None:
    """Return the date in `text`, which is written year first, or None if it is no valid date.

    A missing or unknown (`??`) month or day counts as 1.
    """
    if found := _DAY.fullmatch(text.strip()):
        with suppress(ValueError):
            return date(*(int(part or 1) for part in found.groups()))
    return None


def parse(text: str) -> date:
    """Return the date in `text`, which is written year first, or raise InvalidError."""
    if day := stated(text):
        return day
    raise InvalidError(f"Write the date year first, as 2026-01-31, unlike {text!r}.")
