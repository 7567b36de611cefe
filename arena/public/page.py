"""One page as it is being made: its address, its links, and what it turns into."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from django.db.models import Q
from django.template.loader import render_to_string
from django.utils.text import slugify

from arena.public import assets, wording
from matches.selectors import public
from matches.selectors.public import Source
from registry.models import Pool

if TYPE_CHECKING:
    from arena.public.editions import Edition

LIVE_SECONDS = 2
_PLAIN = re.compile(
    r"""
    (?! (?: con | prn | aux | nul | com\d | lpt\d ) $ )     # Windows keeps these for devices.
    [a-z0-9]+ (?: [_-] [a-z0-9]+ )*                         # net-0042
    """,
    re.VERBOSE,
)
_LONGEST_PLAIN = 60


@lru_cache(maxsize=20_000)
def slug(name: str, label: str = "") -> str:
    """Return a file name for an engine's ID or a list's key, which depends on nothing else.

    It is safe in any file system and address. Two names get different slugs even if they differ
    only in case, because any name that is not plain gets its hash after two hyphens. The words
    before them come from `label`, if the name itself must not be shown.
    """
    if len(name) <= _LONGEST_PLAIN and _PLAIN.fullmatch(name):
        return name
    words = slugify(re.sub(r"[\W_]+", " ", label or name))[:40].strip("-") or "x"
    return f"{words}--{hashlib.sha256(name.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class Content:
    text: str
    seconds: float | None = LIVE_SECONDS
    """For how long the site may serve it again. None means until the pool's next edition."""


@dataclass
class Page:
    pool: Pool
    edition: "Edition"
    path: str
    """Within the pool's pages, such as `games/7.html`."""
    is_static: bool = False
    oldest_game: int = 0
    """Games with a lower ID are not listed."""
    links: set[str] = field(default_factory=set)
    """The paths that this page leads to."""

    def link(self, path: str) -> str:
        """Return a relative address, which works in any folder of any host, and from a disk."""
        self.links.add(path)
        return "../" * self.path.count("/") + path

    def engine_link(self, engine_id: str, folder: str = "") -> str:
        return self.link(f"{folder}engines/{slug(engine_id)}.html")

    def stretch(
        self, sources: Sequence[Source], shown: Q, size: int, before: int | None, oldest: int = 0
    ) -> public.Stretch:
        """Return the rows of one page of a long list, and where its next page begins."""
        if self.is_static and before is None:
            # The first page takes the odd rows, so that a new row changes none of the other files.
            size += public.total(sources, shown, oldest) % size
        return public.latest(
            sources, shown, size, before=before, oldest=oldest, is_bounded=not self.is_static
        )

    def render(
        self, template: str, tab: str, *, folder: str = "", live: bool = False, **context: Any
    ) -> str:
        """Fill a template. The tabs lead to the rating list whose pages are in `folder`."""
        tabs = {
            "Ratings": f"{folder}index.html",
            "Crosstable": f"{folder}crosstable.html",
            "Progress": self.edition.has_curve(folder) and f"{folder}progress.html",
            "Tests": self.edition.has_tests and "tests/latest.html",
            "Games": "games/all/latest.html",
        }
        frame = {
            "pool": self.pool.name,
            "game": wording.game(self.pool),
            "home": self.link("index.html"),
            "tabs": [(name, self.link(path), name == tab) for name, path in tabs.items() if path],
            "live": live and not self.is_static,
            "assets": {
                name.partition(".")[2]: f"{self.link(f'assets/{name}')}?v={assets.version()}"
                for name in assets.NAMES
            },
        }
        return render_to_string(f"public/{template}.html", frame | context)
