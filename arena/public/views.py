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
"""The Content-Security-Policy of a pool's pages."""
LARGEST_CACHED_GAME = 100_000
"""The size in bytes above which a game's page or PGN is not cached."""
_cache = LocMemCache("public pages", {"OPTIONS": {"MAX_ENTRIES": 600, "CULL_FREQUENCY": 10}})
# Concurrent requests for one page wait for the first of them, so the page is rendered only once.
_locks = [threading.Lock() for _ in range(64)]
# Games with custom code are replayed one at a time, and may be slow. This limits the visitors who
# wait for a replay, so that some of the server's threads stay free for the workers.
_replays = threading.Semaphore(3)


class _Cached(NamedTuple):
    body: bytes
    etag: str
    edition: str | None
    """The edition version that the page is valid for, or None if it expires after a time."""


@require_safe
def index(_request: HttpRequest) -> HttpResponse:
    """List the public pools, or give a 404 if there are none."""
    if not (pools := matching(Pool, public=True)):
        return _not_found()
    listed = [(pool.name, pool.public_path, wording.game(pool)) for pool in pools]
    files = {
        name.partition(".")[2]: f"{pools[0].public_path}assets/{name}" for name in assets.NAMES
    }
    return render(None, "public/pools.html", {"pools": listed, "assets": files})


@require_safe
def serve(request: HttpRequest, name: str, path: str = "index.html") -> HttpResponseBase:
    """Serve the file at `path` of the public pool `name`. A private pool gives a 404."""
    # The database is checked before the cache, so a pool that is made private disappears at once.
    pool = next((pool for pool in matching(Pool, public=True) if pool.name == name), None)
    if not pool or not routes.is_page(path):
        return _not_found()
    try:
        made = _cached_or_rendered(pool, path)
    except Http404:
        return _not_found()
    if not made:
        return refusal(request, 503, "unavailable", "The site is busy. Try again shortly.")
    file = PurePosixPath(path)
    headers = {
        "Content-Type": f"{TYPES[file.suffix]}; charset=utf-8",
        "Content-Security-Policy": POLICY,
        # A proxy or a browser must revalidate its copy, in case the pool has become private.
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
    """Return the 404 page, which is the same for private and missing pages and has no login."""
    return render(None, "public/404.html", status=404)


def _cached_or_rendered(pool: Pool, path: str) -> _Cached | None:
    """Return the page at `path` from the cache, or else render and cache it.

    Return None if too many requests already wait for replays of a game with custom code. Raise
    Http404 if the pool has no such page.
    """
    edition = editions.stored(pool)
    key = hashlib.sha256(f"{pool.pk} {pool} {path}".encode()).hexdigest()

    def cached() -> _Cached | None:
        found: _Cached | None = _cache.get(key)
        return found if found and found.edition in (None, edition.version) else None

    if found := cached():
        return found
    runs_code = games.is_path(path) and bool(code_of(pool.game))
    lock = _replays if runs_code else _locks[hash(key) % len(_locks)]
    if not lock.acquire(blocking=not runs_code):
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
        lock.release()
