"""Maps each path within a pool's public pages to its function, for the site and for `publish`."""

import re
from collections.abc import Callable

from django.http import Http404

from arena.public import assets, engines, experiments, games, lists
from arena.public.page import Content, Page

# Parts of the patterns below. They match, in this order: an optional `lists/SLUG/`, an engine's
# slug such as `net-0042`, an ID such as `7`, and `latest.html` or `before-120.html`.
_LIST = r"(?:lists/(?P<list_slug>[a-z0-9_-]{1,60})/)?"
_ENGINE = r"(?P<engine_slug>[a-z0-9_-]{1,60})"
_ID = r"(?P<id>[1-9][0-9]{0,17})"
_PAGE = r"(?:latest|before-(?P<before>[1-9][0-9]{0,17}))\.html"


def _asset(_page: Page, name: str) -> Content:
    return Content(assets.text(name), lists.UNTIL_NEXT_EDITION)


_ROUTES: dict[str, Callable[..., Content]] = {
    _LIST + r"index\.html": lists.ratings,
    _LIST + r"ratings\.csv": lists.as_csv,
    _LIST + r"ratings\.json": lists.as_json,
    _LIST + r"crosstable\.html": lists.crosstable,
    _LIST + r"progress\.html": lists.progress,
    _LIST + rf"engines/{_ENGINE}\.html": engines.page_of,
    rf"tests/{_PAGE}": experiments.listing,
    rf"tests/{_ID}\.html": experiments.page_of,
    rf"games/all/{_PAGE}": games.of_pool,
    rf"games/engine/{_ENGINE}/{_PAGE}": engines.games_of,
    rf"games/test/{_ID}/{_PAGE}": experiments.games_of,
    rf"games/{_ID}\.html": games.page_of,
    rf"games/{_ID}\.pgn": games.pgn_of,
    r"assets/(?P<name>site\.css|site\.js|icon\.svg)": _asset,
}
_PATTERNS = [(re.compile(pattern), view) for pattern, view in _ROUTES.items()]


def is_page(path: str) -> bool:
    """Return whether `path` matches a route, whether or not the pool has such a page."""
    return any(pattern.fullmatch(path) for pattern, _ in _PATTERNS)


def make(page: Page) -> Content:
    """Render the page or file at `page.path`. Raise Http404 if there is none."""
    for pattern, view in _PATTERNS:
        if found := pattern.fullmatch(page.path):
            given = {name: text for name, text in found.groupdict().items() if text}
            numbers = {name: int(given[name]) for name in ("id", "before") if name in given}
            return view(page, **given | numbers)
    raise Http404
