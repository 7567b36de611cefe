"""Packs several game files into the one upload that an import takes."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from registry.formats import source


@contextmanager
def as_one(files: Sequence[Path]) -> Iterator[Path]:
    """Yield the only file, or a zip archive of all of them, with the members of any archive."""
    if len(files) == 1:
        yield files[0]
        return
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, "games.zip")
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number, path in enumerate(files, 1):
                with source.open_file(path) as file, source.blamed_on(path):
                    for part in source.Source(file).parts():
                        # The site reads only those members that are named as PGN.
                        name = f"{number}/{path.name}/{part.name}".rstrip("/").removesuffix(".pgn")
                        with archive.open(f"{name}.pgn", "w", force_zip64=True) as member:
                            shutil.copyfileobj(part.content, member)
        yield packed
