"""The entry points for imports, from paths on this machine or from uploads.

A path may hold PGN or a database of the old 5D chess Elo tool, and its content decides which.
"""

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
    """Import the PGN files and folders at `paths` as one run, or one database of the old tool.

    The files are not changed. `pool` names the pool to import into, and None means the default.
    `workdir` is used only for a database: its engines' relative commands and paths start there. A
    PGN file that fails its check is left out and listed in the result's `refused`, unless all fail,
    which raises an error.
    """
    target = _target(pool)
    found, unread = folders.game_files(paths)
    if len(found) == 1 and _is_database(found[0]):
        if request.typed_aliases or request.aliases:
            raise InvalidError("An alias joins players of a PGN file, not of a database.")
        one_list = request.one_list
        return Imported(old_tool.import_games(found[0], target, workdir, actor, one_list=one_list))
    files = [GameFile(str(path), _size(path), partial(source.open_file, path)) for path in found]
    name = some([path.resolve().name for path in paths], 3)
    request = replace(request, is_pool_chosen=bool(pool))
    imported = pgn_file.import_games(files, name, target, request, progress, actor)
    if unread:
        imported.summary.append(f"Not read from the folders: {some(list(map(str, unread)), 10)}.")
    return imported


def import_uploads(
    files: Sequence[GameFile], request: ImportRequest, *, pool: str | None, actor: Actor
) -> Imported:
    """Import PGN files that were uploaded to the site, as one run.

    No second process reads ahead, because the site's process has threads and so must not fork.
    """
    name = some([file.name for file in files], 3)
    request = replace(request, may_fork=False, is_pool_chosen=bool(pool))
    return pgn_file.import_games(files, name, _target(pool), request, None, actor)


def _target(name: str | None) -> Pool:
    """Return the pool called `name`, or without a name the one that `pools.resolve` picks.

    The demo's pool is used only if it is named.
    """
    pool = pools.resolve(name)
    return pools.default() if not name and pool.name == DEMO_POOL else pool


def _is_database(path: Path) -> bool:
    """Return whether the file at `path` is an SQLite database of any kind."""
    with source.open_file(path) as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _size(path: Path) -> int:
    """Return the file's size in bytes, or 0 if it is missing. Opening it reports that error."""
    with suppress(OSError):
        return path.stat().st_size
    return 0
