"""List, pack and unpack directories that are artifacts. The store keeps each as a tar file."""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from registry.errors import InvalidError, TooLargeError

MAX_FILES = 100_000
MAX_BYTES = 8 * 1024**3


def files_in(directory: Path) -> dict[str, Path]:
    """Return the files under `directory`, by their relative names and in sorted order.

    Symlinks are followed, and `__pycache__` is skipped. Raise OSError if a folder cannot be read,
    and TooLargeError for more than `MAX_FILES` files.
    """

    def refuse(error: OSError) -> None:
        raise error

    found: dict[str, Path] = {}
    for folder, below, names in os.walk(directory, onerror=refuse, followlinks=True):
        # Python writes these folders as it imports, which would change the directory's hash.
        below[:] = [name for name in below if name != "__pycache__"]
        for path in (Path(folder, name) for name in names):
            found[path.relative_to(directory).as_posix()] = path
        if len(found) > MAX_FILES:
            raise TooLargeError(f"{directory} has more than the limit of {MAX_FILES:,} files.")
    return dict(sorted(found.items()))


def _pack(directory: Path, packed: IO[bytes]) -> None:
    """Write `directory` to `packed` as a tar file that is the same for the same files.

    Raise OSError if a file cannot be read.
    """
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, path in files_in(directory).items():
            if not path.is_file():
                raise OSError(0, f"{name} is not a regular file")
            member, info = tarfile.TarInfo(name), path.stat()
            member.size, member.mode = info.st_size, 0o755 if info.st_mode & 0o100 else 0o644
            with path.open("rb") as file:
                tar.addfile(member, file)


@contextmanager
def opened(path: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """Open the file `path` for reading, or for a directory a temporary tar file of it.

    The tar file is made in `scratch`. Raise OSError if a file cannot be read.
    """
    if not path.is_dir():
        with path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile(dir=scratch) as packed:
        _pack(path, packed)
        packed.seek(0)
        yield packed


def require_packed(packed: IO[bytes], name: str) -> None:
    """Raise InvalidError unless `packed` is an uncompressed tar file that is safe to unpack.

    It may hold only files and directories, with no link and no path that leads outside. Raise
    TooLargeError if it is over the limits. `name` is for the messages.
    """
    try:
        with tarfile.open(fileobj=packed, mode="r:") as tar:
            size = 0
            for number, member in enumerate(tar):
                size += member.size
                if size > MAX_BYTES or number > 2 * MAX_FILES:
                    raise TooLargeError(f"{name} is past the limit of 8 GB or {MAX_FILES:,} files.")
                path = Path(member.name)
                if (
                    not (member.isfile() or member.isdir())
                    or path.is_absolute()
                    or ".." in path.parts
                ):
                    raise tarfile.TarError(f"{member.name} is a link, or lies outside it")
    except tarfile.TarError as error:
        raise InvalidError(f"{name} is not a directory's plain tar file: {error}.") from None


def unpack(packed: IO[bytes], directory: Path) -> None:
    """Check the tar file `packed`, and extract it as read-only files into the new `directory`."""
    require_packed(packed, directory.name)
    packed.seek(0)
    directory.mkdir()
    with tarfile.open(fileobj=packed, mode="r:") as tar:
        for member in tar:
            if source := tar.extractfile(member):
                path = directory / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(source, file)
                path.chmod(0o500 if member.mode & 0o100 else 0o400)
