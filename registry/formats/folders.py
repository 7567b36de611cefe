"""Find the game files among the files and folders that a user names."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from registry.errors import InvalidError
from registry.formats.source import PGN_SUFFIXES


def game_files(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """Return the files to read, without duplicates, and the files in folders that are skipped.

    A file in `paths` is read whatever it is called. A folder is searched recursively for PGN files
    and zip archives, in the order of their paths. Raise InvalidError if a folder has none.
    """
    wanted: dict[Path, Path] = {}
    skipped = []
    for path in paths:
        files = [path]
        if path.is_dir():
            found = sorted(_visible_files(path))
            files = [file for file in found if _holds_games(file)]
            skipped += [file for file in found if not _holds_games(file)]
            if not files:
                raise InvalidError(f"The folder {path} has no .pgn, .5dpgn or .zip file.")
        for file in files:
            wanted.setdefault(file.resolve(), file)
    return list(wanted.values()), [file for file in skipped if file.resolve() not in wanted]


def _holds_games(file: Path) -> bool:
    name = file.name.lower()
    packed = ("", ".gz", ".bz2", ".xz", ".zst")
    return name.endswith((".zip", *(suffix + end for suffix in PGN_SUFFIXES for end in packed)))


def _visible_files(folder: Path) -> Iterable[Path]:
    """Yield the files under `folder` that are not hidden, and any symlinks to folders."""
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))
        # `os.walk` does not follow links to folders. They are yielded to be reported as skipped.
        yield from (link for name in folders if (link := Path(parent, name)).is_symlink())


def _refuse(error: OSError) -> NoReturn:
    raise InvalidError(f"Cannot read {error.filename}: {error.strerror}.")
