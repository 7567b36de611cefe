"""Finds the game files among the paths that a user names."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from registry.errors import InvalidError
from registry.formats.source import PGN_SUFFIXES


def game_files(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """Return the files to read, each once, and those in folders that are left.

    A named file is read whatever it is called. In a folder and below, only PGN files and zip
    archives are read, in the order of their paths.
    """
    wanted: dict[Path, Path] = {}
    left = []
    for path in paths:
        files = [path]
        if path.is_dir():
            found = sorted(_visible_files(path))
            files = [file for file in found if _holds_games(file)]
            left += [file for file in found if not _holds_games(file)]
            if not files:
                raise InvalidError(f"The folder {path} has no .pgn, .5dpgn or .zip file.")
        for file in files:
            wanted.setdefault(file.resolve(), file)
    return list(wanted.values()), [file for file in left if file.resolve() not in wanted]


def _holds_games(file: Path) -> bool:
    name = file.name.lower()
    packed = ("", ".gz", ".bz2", ".xz", ".zst")
    return name.endswith((".zip", *(suffix + end for suffix in PGN_SUFFIXES for end in packed)))


def _visible_files(folder: Path) -> Iterable[Path]:
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))
        # The walk follows no link to a folder, so such a link is named as left.
        yield from (link for name in folders if (link := Path(parent, name)).is_symlink())


def _refuse(error: OSError) -> NoReturn:
    raise InvalidError(f"Cannot read {error.filename}: {error.strerror}.")
