"""Writes a pool's public pages into a folder as static files, for any web host."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from itertools import filterfalse
from pathlib import PurePath

from django.conf import settings
from django.http import Http404

from arena.public import assets, editions, games, routes
from arena.public.folder import Folder
from arena.public.page import Page, slug
from matches.models import Match
from matches.models.snapshot import snapshot
from matches.selectors import public
from matches.selectors.list_view import View
from registry.models import Pool

GAMES = 100_000
"""How many of the latest games get a page in a new folder, unless the user gives a number."""
_GAMES_PER_QUERY = 200


def publish(
    pool: Pool,
    folder: Folder,
    *,
    most_games: int | None = None,
    view: View | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Write the pages of `pool` into `folder`, and return how many games got no page.

    All pages come from one database snapshot, and the pool need not be public. A page from an
    earlier `publish` stays for as long as its engine, test or game does.

    `most_games` limits the games that are listed, and `view` filters the rating lists. `progress`
    is called with the number of pages done and the total known so far.
    """
    earlier, progress = folder.earlier_paths, progress or (lambda _done, _total: None)
    kept = {int(PurePath(path).stem) for path in earlier if games.is_path(path)}
    with snapshot():
        edition = editions.make(pool, view)
        shown = Match.objects.filter(public.SHOWN_GAMES, pool=pool).order_by("-pk")
        all_ids = list(shown.values_list("pk", flat=True))
        oldest = _oldest_listed(all_ids, kept, most_games)
        ids = [id for id in all_ids if id >= oldest or id in kept]

        def page_at(path: str) -> Page:
            return Page(pool, edition, path, is_static=True, oldest_game=oldest)

        # Other sites may link to the pages of merged engines and to earlier pages, even if no page
        # here does.
        merged = (f"engines/{slug(id)}.html" for id in pool.merged_players())
        lasting = (path for path in earlier if not PurePath(path).name.startswith("before-"))
        waiting, seen = {"index.html", *merged, *filterfalse(games.is_path, lasting)}, set[str]()
        while waiting:
            seen.add(path := waiting.pop())
            with suppress(Http404) if path in earlier else nullcontext():
                folder.write(path, routes.make(page := page_at(path)).text)
                waiting.update(filterfalse(games.is_path, page.links - seen))
            progress(len(seen), len(seen) + len(waiting) + len(ids))
        for start in range(0, len(ids), _GAMES_PER_QUERY):
            progress(len(seen) + start, len(seen) + len(ids))
            for game in games.SHOWN.filter(pk__in=ids[start : start + _GAMES_PER_QUERY]):
                _write_game(folder, page_at(games.path_of(game["id"])), game)
    return len(all_ids) - len(ids)


def _oldest_listed(ids: Sequence[int], kept: set[int], most_games: int | None) -> int:
    """Return the lowest match ID that the lists of games include, or 0 if they include all.

    `ids` are all public games in descending order, and `kept` are those that have a page already.
    """
    size = GAMES if most_games is None else most_games
    if most_games is None:
        # The lists reach back to the oldest game that has a page already.
        size = max([size, *(place for place, id in enumerate(ids, 1) if id in kept)])
    return ids[size] + 1 if size < len(ids) else 0


def _write_game(folder: Folder, page: Page, game: games.Game) -> None:
    """Write a game's page and PGN. Skip an unchanged game, because replaying it is slow."""
    frame = (page.pool.name, page.pool.game, page.edition.has_tests, page.edition.has_curve())
    code = (settings.ARENA_VERSION, settings.TIME_ZONE, assets.version())
    source = hashlib.sha256(repr((code, frame, game)).encode()).hexdigest()[:16]
    pgn_path = games.path_of(game["id"], "pgn")
    if not (folder.keep(page.path, source) and folder.keep(pgn_path, source)):
        record = games.record_of(page, game)
        if page.pool.spec.board == "text" and not record.moves:
            # OpenSpiel may be installed on this host later, so the next `publish` tries again.
            source = "-"
        folder.write(page.path, games.as_page(page, game, record), source)
        folder.write(pgn_path, games.as_pgn(page, game, record), source)
