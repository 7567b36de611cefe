"""Days, as people type them and as PGN states them."""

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
    """Return the day that is written year first, if any. A month or a year gives its first day."""
    if found := _DAY.fullmatch(text.strip()):
        with suppress(ValueError):
            return date(*(int(part or 1) for part in found.groups()))
    return None


def parse(text: str) -> date:
    if day := stated(text):
        return day
    raise InvalidError(f"Write the date year first, as 2026-01-31, unlike {text!r}.")
