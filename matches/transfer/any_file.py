"""Tells a database of the old 5D chess Elo tool from a PGN file, and imports either."""

from collections.abc import Sequence
from pathlib import Path

from registry.errors import InvalidError, Notice
from registry.formats import source
from registry.models import DEMO_POOL
from registry.services import books, pools
from registry.services.audit import Actor

from . import old_tool, pgn_file

SQLITE_MAGIC = b"SQLite format 3\0"


def import_file(
    path: Path,
    *,
    pool: str | None = None,
    workdir: Path,
    aliases: Sequence[str] = (),
    one_list: bool = False,
    progress: books.Progress | None = None,
    actor: Actor,
) -> list[str | Notice]:
    """Returns what was done, in sentences. The file is only read."""
    target = pools.resolve(pool)
    if not pool and target.name == DEMO_POOL:
        target = pools.default()
    with source.open_file(path) as file:
        if file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC:
            if aliases:
                raise InvalidError("An alias joins players of a PGN file, not of a database.")
            return old_tool.import_games(path, target, workdir, actor, one_list=one_list)
        with source.blamed_on(path):
            return pgn_file.import_games(
                file, path.name, target, aliases, progress, actor, one_list=one_list
            )
