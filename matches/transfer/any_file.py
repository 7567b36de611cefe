"""Tells a database of the old 5D chess Elo tool from PGN files, and imports either."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from registry.errors import InvalidError
from registry.formats import folders, source
from registry.inputs.text import some
from registry.models import DEMO_POOL, Pool
from registry.services import books, pools
from registry.services.audit import Actor

from . import old_tool, pgn_file
from .pgn_file import GameFile, Imported, ImportRequest

SQLITE_MAGIC = b"SQLite format 3\0"


def import_paths(
    paths: Sequence[Path],
    request: ImportRequest,
    *,
    pool: str | None = None,
    workdir: Path,
    progress: books.Progress | None = None,
    actor: Actor,
) -> Imported:
    """Import files and folders as one run. They are only read."""
    target = _target(pool)
    found, left = folders.game_files(paths)
    if len(found) == 1 and _is_database(found[0]):
        if request.typed_aliases or request.aliases:
            raise InvalidError("An alias joins players of a PGN file, not of a database.")
        one_list = request.one_list
        return Imported(old_tool.import_games(found[0], target, workdir, actor, one_list=one_list))
    files = [GameFile(str(path), _size(path), partial(source.open_file, path)) for path in found]
    name = some([path.resolve().name for path in paths], 3)
    request = replace(request, is_pool_chosen=bool(pool))
    done = pgn_file.import_games(files, name, target, request, progress, actor)
    if left:
        done.said.append(f"Not read from the folders: {some(list(map(str, left)), 10)}.")
    return done


def import_uploads(
    files: Sequence[GameFile], request: ImportRequest, *, pool: str | None, actor: Actor
) -> Imported:
    """Import PGN files that the site has received. Its process has threads, so it must not fork."""
    name = some([file.name for file in files], 3)
    request = replace(request, may_fork=False, is_pool_chosen=bool(pool))
    return pgn_file.import_games(files, name, _target(pool), request, None, actor)


def _target(name: str | None) -> Pool:
    pool = pools.resolve(name)
    return pools.default() if not name and pool.name == DEMO_POOL else pool


def _is_database(path: Path) -> bool:
    with source.open_file(path) as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _size(path: Path) -> int:
    """Return 0 for a missing file, which is reported when it is opened."""
    with suppress(OSError):
        return path.stat().st_size
    return 0
