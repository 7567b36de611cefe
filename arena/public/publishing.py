"""Writes a pool's pages into a folder, for any web host."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings

from arena.public import assets, editions, games, routes
from arena.public.folder import Folder
from arena.public.page import Page, slug
from matches.models import Match
from matches.models.snapshot import snapshot
from matches.selectors import public
from matches.selectors.list_view import View
from registry.models import Pool

GAMES = 1000
"""How many of the latest games get a page, unless the user says."""


@dataclass(frozen=True)
class Published:
    games: int
    has_older_games: bool


def publish(
    pool: Pool,
    folder: Folder,
    *,
    most_games: int | None = GAMES,
    view: View | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Published:
    """Write the pages of one moment, whether or not the pool is public. None means all games."""
    with snapshot():
        edition = editions.make(pool, view)
        shown = Match.objects.filter(public.SHOWN_GAMES, pool=pool)
        latest = shown.order_by("-pk").values_list("pk", flat=True)
        left_out = None if most_games is None else latest[most_games:].first()
        oldest = left_out + 1 if left_out else 0
        shown = shown.filter(pk__gte=oldest)

        def page_at(path: str) -> Page:
            return Page(pool, edition, path, is_static=True, oldest_game=oldest)

        # Nothing else may link to a merged player, but the links of others still do.
        merged = (f"engines/{slug(id)}.html" for id in pool.merged_players())
        waiting, seen, total = [*merged, "index.html"], set[str](), shown.count()
        while waiting:
            if (path := waiting.pop()) in seen or games.is_path(path):
                continue
            seen.add(path)
            folder.write(path, routes.make(page := page_at(path)).text)
            waiting += page.links - seen
            if progress:
                progress(len(seen), len(seen) + len(waiting) + total)
        for done, game in enumerate(shown.values(*games.FIELDS).iterator(200), 1):
            _write_game(folder, page_at(games.path_of(game["id"])), game)
            if progress:
                progress(len(seen) + done, len(seen) + total)
    return Published(total, bool(left_out))


def _write_game(folder: Folder, page: Page, game: games.Game) -> None:
    """Write a game's page and PGN. Replaying it is slow, so a game that is as it was is skipped."""
    frame = (page.pool.name, page.pool.game, page.edition.has_tests, page.edition.has_curve)
    code = (settings.ARENA_VERSION, settings.TIME_ZONE, assets.version())
    source = hashlib.sha256(repr((code, frame, game)).encode()).hexdigest()[:16]
    pgn_path = games.path_of(game["id"], "pgn")
    if not (folder.keep(page.path, source) and folder.keep(pgn_path, source)):
        record = games.record_of(page, game)
        if page.pool.spec.board == "text" and not record.moves:
            # This host may lack OpenSpiel only for now, so the next run tries again.
            source = "-"
        folder.write(page.path, games.as_page(page, game, record), source)
        folder.write(pgn_path, games.as_pgn(page, game, record), source)
