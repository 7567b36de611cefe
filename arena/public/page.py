"""What every public page is built with: its path, its links, its rendering and its slugs."""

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
"""For how long a page is cached by default."""
_PLAIN = re.compile(
    r"""
    (?! (?: con | prn | aux | nul | com\d | lpt\d ) $ )     # Windows reserves these names.
    [a-z0-9]+ (?: [_-] [a-z0-9]+ )*                         # net-0042
    """,
    re.VERBOSE,
)
_LONGEST_PLAIN = 60


@lru_cache(maxsize=20_000)
def slug(name: str, label: str = "") -> str:
    """Return the file name for `name`, which is an engine's ID or a rating list's key.

    The slug depends only on the arguments, and is safe in any file system and URL. A plain name,
    such as `net-0042`, is its own slug. Any other name becomes some words, two hyphens and the
    name's hash, so that even names that differ only in case get different slugs. The words come
    from `label` if it is given, for a name that must not be shown.
    """
    if len(name) <= _LONGEST_PLAIN and _PLAIN.fullmatch(name):
        return name
    words = slugify(re.sub(r"[\W_]+", " ", label or name))[:40].strip("-") or "x"
    return f"{words}--{hashlib.sha256(name.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class Content:
    """The text of a rendered page or file, and for how long it may be cached."""

    text: str
    seconds: float | None = LIVE_SECONDS
    """For how long the site may cache the text. None means until the pool's next edition."""


@dataclass
class Page:
    """The context in which one public page is rendered. It collects the links that the page has."""

    pool: Pool
    edition: "Edition"
    path: str
    """The path within the pool's pages, such as `games/7.html`."""
    is_static: bool = False
    """Whether `publish` writes the page to a file, as opposed to the site serving it."""
    oldest_game: int = 0
    """Games with a lower ID are not listed."""
    links: set[str] = field(default_factory=set)
    """The paths that this page links to, which `publish` follows."""

    def link(self, path: str) -> str:
        """Return a relative URL from this page to `path`, and add `path` to `links`.

        A relative URL works in any folder of any host, and from a disk.
        """
        self.links.add(path)
        return "../" * self.path.count("/") + path

    def engine_link(self, engine_id: str, folder: str = "") -> str:
        """Return a relative URL of an engine's page, in the rating list's `folder` if given."""
        return self.link(f"{folder}engines/{slug(engine_id)}.html")

    def id_page(
        self, sources: Sequence[Source], shown: Q, size: int, before: int | None, oldest: int = 0
    ) -> public.IdPage:
        """Return the IDs on one page of a long list, and where the next page begins.

        The page has about `size` rows of `sources` that match `shown`, newest first. Their IDs are
        below `before` and at least `oldest`. A page that the site serves looks at a limited number
        of rows, so it may be short or empty although older pages follow.
        """
        if self.is_static and before is None:
            # The first page takes the remainder, so that a new row changes none of the other files.
            size += public.total(sources, shown, oldest) % size
        return public.latest(
            sources, shown, size, before=before, oldest=oldest, is_bounded=not self.is_static
        )

    def render(
        self, template: str, tab: str, *, folder: str = "", live: bool = False, **context: Any
    ) -> str:
        """Render `public/TEMPLATE.html` with `context`, and mark `tab` as the current tab.

        The tabs lead to the rating list whose pages are in `folder`. A `live` page updates itself
        in the browser, unless it is static.
        """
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
