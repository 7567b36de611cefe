"""Packs several game files into the one upload that an import takes."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from registry.formats import source


@contextmanager
def single_file(files: Sequence[Path]) -> Iterator[Path]:
    """Yield the path of one file that holds all of `files`.

    A single file is yielded as it is. Several are packed into a temporary zip archive. If a file is
    itself an archive, its members are packed in its place.
    """
    if len(files) == 1:
        yield files[0]
        return
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, "games.zip")
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number, path in enumerate(files, 1):
                with source.open_file(path) as file, source.blamed_on(path):
                    for part in source.Source(file).parts():
                        # The site reads only the members whose names end in `.pgn`.
                        name = f"{number}/{path.name}/{part.name}".rstrip("/").removesuffix(".pgn")
                        with archive.open(f"{name}.pgn", "w", force_zip64=True) as member:
                            shutil.copyfileobj(part.content, member)
        yield packed
