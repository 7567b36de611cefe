"""The artifact store, addressed by content, and this host's verified copies of what it holds."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage, storages

from registry.errors import InvalidError, NotFoundError, UnavailableError
from registry.services import digests, site
from registry.text import require_line

CHUNK = 1024 * 1024


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True)
class StoredFile:
    name: str
    sha256: str

    def __post_init__(self) -> None:
        require_file_name(self.name)


def require_file_name(name: str) -> None:
    require_line(name, "A file name", 200)
    if name in ("", ".", "..") or set(name) & set("/\\{}") or len(name.encode()) > 255:
        raise InvalidError(f"{name!r} is not a plain file name: no directory part, no braces.")


def storage() -> Storage:
    return storages["artifacts"]


def put(source: Readable, *, size: int | None = None, sha256: str | None = None) -> str:
    """Stream content into the store and return its hash. `size` and `sha256` are promises."""
    digests.require_size(size or 0, "The file")
    with _spooled(_chunks(source)) as spool:
        if size not in (None, spool.size) or sha256 not in (None, spool.sha256):
            raise InvalidError(
                f"The file arrived damaged ({spool.size} bytes, SHA-256 {spool.sha256}), so it "
                "was not stored. Send it again."
            )
        if not _holds(spool.sha256):
            storage().save(spool.sha256, spool)
        return spool.sha256


def put_file(path: Path) -> StoredFile:
    """Store a local file. On a host that is set up to reach the site, store it there too."""
    try:
        with path.open("rb") as file:
            stored = StoredFile(path.name, put(file, size=os.fstat(file.fileno()).st_size))
    except OSError as error:
        raise InvalidError(f"Cannot read artifact {path}: {error.strerror}.") from None
    if site.configured():
        with open_stored(stored.sha256) as content:
            site.upload(content, content.size, stored.sha256)
    return stored


def open_stored(sha256: str) -> "File[bytes]":
    if not storage().exists(sha256):
        raise NotFoundError(f"The store holds no file with SHA-256 {sha256}. Upload it first.")
    return storage().open(sha256)


def local_copy(stored: StoredFile) -> Path:
    """A copy on this host with the right hash, fetched if it is absent or damaged."""
    path = Path(settings.ARENA_HOME, "cache", stored.sha256, stored.name)
    with suppress(OSError):
        if digests.of(path).sha256 == stored.sha256:
            return path
    here = _holds(stored.sha256)
    with (
        open_stored(stored.sha256) if here else site.download(stored.sha256) as source,
        _spooled(_chunks(source)) as spool,
    ):
        if spool.sha256 != stored.sha256:
            raise UnavailableError(f"The site's copy of {stored.name} is damaged. Upload it again.")
        path.parent.mkdir(parents=True, exist_ok=True)
        spool.path.chmod(0o555)
        spool.path.replace(path)
    return path


def _holds(sha256: str) -> bool:
    """Whether the store has this content intact. A damaged file is replaced by the next put."""
    if not storage().exists(sha256):
        return False
    digest = hashlib.sha256()
    with storage().open(sha256) as file:
        for chunk in _chunks(file):
            digest.update(chunk)
    return digest.hexdigest() == sha256


def _chunks(source: Readable) -> Iterator[bytes]:
    return iter(lambda: source.read(CHUNK), b"")


class _Spool(File):  # type: ignore[type-arg]
    """A complete temporary file, which Django's file storage moves into place in one step."""

    def __init__(self, file: IO[bytes], sha256: str) -> None:
        super().__init__(file)
        self.path, self.sha256 = Path(file.name), sha256

    def temporary_file_path(self) -> str:
        return str(self.path)


@contextmanager
def _spooled(chunks: Iterable[bytes]) -> Iterator[_Spool]:
    digest = hashlib.sha256()
    try:
        with (
            tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder,
            Path(folder, "incoming").open("w+b") as file,
        ):
            for chunk in chunks:
                digests.require_size(file.tell() + len(chunk), "The file")
                digest.update(chunk)
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
            file.seek(0)
            yield _Spool(file, digest.hexdigest())
    except OSError as error:
        raise UnavailableError(
            f"The file could not be stored: {error.strerror or error}. Nothing was changed."
        ) from None
