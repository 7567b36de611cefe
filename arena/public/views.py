"""Serves the public pages to anybody. Query strings, cookies and logins make no difference."""

import hashlib
import threading
from pathlib import PurePosixPath
from typing import NamedTuple

from django.core.cache.backends.locmem import LocMemCache
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from arena.public import assets, editions, games, routes, wording
from arena.public.page import Page
from arena.web.middleware import refusal
from registry.games import code_of
from registry.models import Pool
from registry.models.compiled import matching

TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".csv": "text/csv",
    ".json": "application/json",
    ".pgn": "application/x-chess-pgn",
}
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'"
LARGEST_CACHED_GAME = 100_000
_cache = LocMemCache("public pages", {"OPTIONS": {"MAX_ENTRIES": 600, "CULL_FREQUENCY": 10}})
# Visitors who ask for one page at the same moment wait for the first, and do not all make it.
_locks = [threading.Lock() for _ in range(64)]
# Games with code of their own are replayed one at a time, and may be slow. Visitors who wait for
# them must leave some of the server's threads to the workers.
_replays = threading.Semaphore(3)


class _Cached(NamedTuple):
    body: bytes
    etag: str
    edition: str | None
    """The version of the edition that the page lasts for, or None if it lasts some seconds."""


@require_safe
def index(_request: HttpRequest) -> HttpResponse:
    """List the public pools."""
    if not (pools := matching(Pool, public=True)):
        return _not_found()
    listed = [(pool.name, pool.public_path, wording.game(pool)) for pool in pools]
    files = {
        name.partition(".")[2]: f"{pools[0].public_path}assets/{name}" for name in assets.NAMES
    }
    return render(None, "public/pools.html", {"pools": listed, "assets": files})


@require_safe
def serve(request: HttpRequest, name: str, path: str = "index.html") -> HttpResponseBase:
    # The database is asked before the cache, so a pool that is made private is gone at once.
    pool = next((pool for pool in matching(Pool, public=True) if pool.name == name), None)
    if not pool or not routes.is_page(path):
        return _not_found()
    try:
        made = _made(pool, path)
    except Http404:
        return _not_found()
    if not made:
        return refusal(request, 503, "unavailable", "The site is busy. Try again shortly.")
    file = PurePosixPath(path)
    headers = {
        "Content-Type": f"{TYPES[file.suffix]}; charset=utf-8",
        "Content-Security-Policy": POLICY,
        # A proxy or a browser has to ask before it shows its copy, in case the pool is private now.
        "Cache-Control": "max-age=86400" if path.startswith("assets/") else "no-cache",
        "ETag": made.etag,
    }
    if file.suffix in (".csv", ".pgn"):
        disposition = content_disposition_header(True, f"{pool}-{file.name}")
        headers["Content-Disposition"] = disposition or ""
    if file.suffix in (".csv", ".json", ".pgn"):
        headers["Access-Control-Allow-Origin"] = "*"
    response = HttpResponse(made.body, headers=headers)
    return get_conditional_response(request, made.etag, response=response) or response


def _not_found() -> HttpResponse:
    """Return the one answer for all that is private or missing. It leads to no login page."""
    return render(None, "public/404.html", status=404)


def _made(pool: Pool, path: str) -> _Cached | None:
    """Return a page, from the cache if it is there. Return None if too many replays are waiting."""
    edition = editions.stored(pool)
    key = hashlib.sha256(f"{pool.pk} {pool} {path}".encode()).hexdigest()

    def cached() -> _Cached | None:
        found: _Cached | None = _cache.get(key)
        return found if found and found.edition in (None, edition.version) else None

    if found := cached():
        return found
    runs_code = games.is_path(path) and bool(code_of(pool.game))
    turn = _replays if runs_code else _locks[hash(key) % len(_locks)]
    if not turn.acquire(blocking=not runs_code):
        return None
    try:
        if not (found := cached()):
            content = routes.make(Page(pool, edition, path))
            body = content.text.encode()
            etag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
            found = _Cached(body, etag, None if content.seconds else edition.version)
            if len(body) <= LARGEST_CACHED_GAME or not games.is_path(path):
                _cache.set(key, found, content.seconds)
        return found
    finally:
        turn.release()
