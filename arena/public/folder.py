"""Writes published files into a folder that may also hold the user's own files.

A manifest in the folder lists the published files. No other file is ever replaced or deleted.
"""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from arena.public import routes
from registry.errors import ConflictError, InvalidError

MANIFEST = ".arena-published"
_DRAFT = ".arena-draft"


class _Entry(NamedTuple):
    """What the manifest records about one published file."""

    digest: str
    source: str
    """A hash of the data that the file was made from, or `-` if it must always be made anew."""


class Folder:
    """The target folder during one `publish`. Get one from `opened`.

    It counts the files that are `written`, `unchanged` and `removed`.
    """

    def __init__(self, root: Path, manifest: TextIO) -> None:
        self.root, self._manifest = root, manifest
        self.written = self.removed = 0
        self._now: dict[str, _Entry] = {}
        # A killed `publish` leaves a second line for some paths. The file may match either line.
        self._before: dict[str, list[_Entry]] = {}
        for line in manifest:
            # Only paths of pages are accepted, so that a manifest cannot point outside the folder.
            if len(words := line.split()) == 3 and routes.is_page(words[0]):
                self._before.setdefault(words[0], []).append(_Entry(*words[1:]))

    @property
    def earlier_paths(self) -> set[str]:
        """The paths that earlier runs of `publish` wrote, so that it can keep their pages."""
        return set(self._before)

    @property
    def unchanged(self) -> int:
        return len(self._now) - self.written

    def keep(self, path: str, source: str) -> bool:
        """Keep the file at `path` if it is intact and was made from `source`.

        Return whether it is kept. If not, the caller has to write it.
        """
        entry = _Entry(self._digest_of(path), source)
        if is_kept := entry in self._before.get(path, ()):
            self._now[path] = entry
        return is_kept

    def write(self, path: str, text: str, source: str = "-") -> None:
        """Write `text` to the file at `path`, unless the file has that text already.

        `source` is a hash of the data behind the text, for a later `keep`. Raise ConflictError if a
        different file is at `path` and the manifest does not list it.
        """
        content, file = text.encode(), self.root / path
        entry, found = _Entry(_digest(content), source), self._digest_of(path)
        if found != entry.digest:
            if os.path.lexists(file) and path not in self._before:
                raise ConflictError(
                    f"{file} is in the way, and the arena did not write it. Move it, or publish "
                    "into another folder."
                )
            # The manifest is written first, or after a crash the file would look like the user's.
            print(path, *entry, file=self._manifest, flush=True)
            file.parent.mkdir(parents=True, exist_ok=True)
            self._replace(file, content)
            self.written += 1
        self._now[path] = entry

    def finish(self) -> None:
        """Remove the obsolete published files, and rewrite the manifest.

        A file is obsolete if it was neither written nor kept this time. An edited file stays.
        """
        for path in self._before.keys() - self._now.keys():
            if self._digest_of(path) in {entry.digest for entry in self._before[path]}:
                (self.root / path).unlink()
                self.removed += 1
                with suppress(OSError):
                    for parent in Path(path).parents[:-1]:
                        (self.root / parent).rmdir()
        lines = "".join(f"{path} {' '.join(self._now[path])}\n" for path in sorted(self._now))
        if (self.root / MANIFEST).read_bytes() != lines.encode():
            self._replace(self.root / MANIFEST, lines.encode())

    def _replace(self, file: Path, content: bytes) -> None:
        """Write `file` atomically, so that a web server never sends half of it."""
        draft = file.with_name(_DRAFT)
        draft.write_bytes(content)
        draft.replace(file)

    def _digest_of(self, path: str) -> str:
        """Return the hash of the file at `path`, or an empty string if there is no such file."""
        try:
            return _digest((self.root / path).read_bytes())
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return ""


@contextmanager
def opened(root: Path) -> Iterator[Folder]:
    """Create and lock the directory `root`, and yield it as a `Folder`.

    Obsolete files are removed only if the block succeeds. Raise ConflictError if another `publish`
    holds the lock.
    """
    if root.exists() and not root.is_dir():
        raise InvalidError(f"{root} is a file. Name a folder to publish into.")
    root.mkdir(parents=True, exist_ok=True)
    lock = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(f"Another `publish` is writing into {root}. Wait for it.") from None
        with (root / MANIFEST).open("a+", encoding="ascii", errors="replace") as manifest:
            manifest.seek(0)
            folder = Folder(root, manifest)
            yield folder
            folder.finish()
    finally:
        os.close(lock)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
