"""The artifact store, which keeps files by their SHA-256, and this host's cache of copies."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from django.conf import settings

from registry.errors import InvalidError, NotFoundError, SiteDownError, UnavailableError
from registry.inputs.text import require_line
from registry.programs import directories
from registry.services import digests
from registry.services.audit import Actor

CHUNK = 1024 * 1024
_SHA256 = re.compile("[0-9a-f]{64}")


class DamagedError(UnavailableError):
    """No copy of a stored file with the right hash is available."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True)
class StoredFile:
    """A reference to content in the store, with the file name under which an engine gets it."""

    name: str
    sha256: str
    directory: bool = False
    """Whether this is a directory, which is stored as a tar file."""

    def __post_init__(self) -> None:
        require_file_name(self.name)


class Received(NamedTuple):
    """A complete temporary file, open for reading from its start."""

    file: IO[bytes]
    path: Path
    sha256: str


def require_file_name(name: str) -> None:
    """Raise InvalidError unless `name` is a plain file name, with no directory part or braces."""
    require_line(name, "A file name", 200)
    if name in ("", ".", "..") or set(name) & set("/\\{}") or len(name.encode()) > 255:
        raise InvalidError(f"{name!r} is not a plain file name: no directory part, no braces.")


@contextmanager
def received(
    source: Readable, size: int | None = None, sha256: str | None = None
) -> Iterator[Received]:
    """Copy `source` to a temporary file, and yield that file with its hash.

    Raise InvalidError if `size` or `sha256` is given and the content does not match it. The file is
    deleted after the block, unless the caller has moved it. Any OSError, even one from the block,
    becomes an UnavailableError.
    """
    digests.require_size(size or 0, "The file")
    digest = hashlib.sha256()
    try:
        with (
            tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder,
            Path(folder, "incoming").open("w+b") as file,
        ):
            while chunk := source.read(CHUNK):
                digests.require_size(file.tell() + len(chunk), "The file")
                digest.update(chunk)
                file.write(chunk)
            if size not in (None, file.tell()) or sha256 not in (None, digest.hexdigest()):
                raise InvalidError(
                    f"The file arrived damaged ({file.tell()} bytes, SHA-256 "
                    f"{digest.hexdigest()}), so it was not kept. Send it again."
                )
            file.flush()
            os.fsync(file.fileno())
            file.seek(0)
            yield Received(file, Path(file.name), digest.hexdigest())
    except OSError as error:
        raise UnavailableError(
            f"The file could not be stored: {error.strerror or error}. Nothing was changed."
        ) from None


def put(source: Readable, size: int | None = None, sha256: str | None = None) -> str:
    """Store the content of `source` on this host, and return its SHA-256.

    `size` and `sha256` are checked if given. A damaged stored copy of the content is replaced.
    """
    with received(source, size, sha256) as file:
        if not _holds(file.sha256):
            # The mode is set before the move, since other users may be able to read the store.
            file.path.chmod(0o400)
            _folder().mkdir(mode=0o700, exist_ok=True)
            shutil.move(file.path, _folder() / file.sha256)
        return file.sha256


def upload(source: Readable, size: int, sha256: str | None = None, *, actor: Actor) -> str:
    """Store the content of `source` as `put` does, log the upload, and return its SHA-256."""
    stored = put(source, size, sha256)
    actor.log("upload", f"artifact {stored}", f"{size:,} bytes")
    return stored


def put_file(path: Path) -> StoredFile:
    """Store a local file or directory, and return the reference to it.

    If ARENA_URL and ARENA_TOKEN are set, it is also uploaded to that site.
    """
    require_file_name(path.name)
    try:
        with directories.opened(path, settings.FILE_UPLOAD_TEMP_DIR) as file:
            size = os.fstat(file.fileno()).st_size
            stored = StoredFile(path.name, put(file, size), path.is_dir())
    except OSError as error:
        raise InvalidError(f"Cannot read artifact {path}: {error.strerror}.") from None
    if url := _site_url():
        from registry.services import site  # noqa: PLC0415 (httpx is slow to import)

        with open_stored(stored.sha256) as content:
            site.upload(url, content, size, stored.sha256)
    return stored


def hashes() -> list[str]:
    """Return the SHA-256 of every file in this host's store."""
    return [path.name for path in _folder().glob("*") if _SHA256.fullmatch(path.name)]


def open_stored(sha256: str) -> IO[bytes]:
    """Open a stored file without verifying it. Raise NotFoundError if the store lacks it."""
    if not _SHA256.fullmatch(sha256) or not (_folder() / sha256).exists():
        raise NotFoundError("The store holds no file with that SHA-256. Upload it first.")
    return (_folder() / sha256).open("rb")


def open_intact(sha256: str) -> IO[bytes]:
    """Verify a stored file's hash and open it. Raise DamagedError if it is absent or damaged."""
    if not _holds(sha256):
        raise DamagedError(f"The stored file {sha256[:12]} is absent or damaged.")
    return open_stored(sha256)


def local_copy(stored: StoredFile, url: str = "") -> Path:
    """Return the path of a verified copy of `stored` in this host's cache.

    A missing or damaged copy is fetched from this host's store, or else from the site at `url` or
    ARENA_URL. A directory is unpacked. Raise UnavailableError if no intact copy can be fetched.
    """
    if stored.directory:
        return _local_directory(stored, url)
    cache = Path(settings.ARENA_HOME, "cache")
    path = cache / stored.sha256 / stored.name

    def is_intact() -> bool:
        with suppress(OSError):
            return digests.of(path).sha256 == stored.sha256
        return False

    if is_intact():
        return path
    for folder in (cache, path.parent):
        folder.mkdir(mode=0o700, exist_ok=True)
    # The lock lets one process fetch the file while the others wait. Its name cannot clash, since
    # no stored file has braces in its name.
    with (path.parent / "{lock}").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_intact():
            with _fetched(stored, url or _site_url()) as file:
                # A program cannot be started while it is open for writing.
                file.file.close()
                file.path.chmod(0o500)
                file.path.replace(path)
    return path


@contextmanager
def _fetched(stored: StoredFile, url: str) -> Iterator[Received]:
    """Yield a verified temporary copy of `stored`, from this host's store or the site at `url`."""
    if _holds(stored.sha256):
        with open_stored(stored.sha256) as source, received(source, None, stored.sha256) as file:
            yield file
        return
    if not url:
        raise UnavailableError(
            f"This host has no intact copy of the stored file {stored.sha256[:12]}. Set ARENA_URL "
            "and ARENA_TOKEN so that it can download it, or upload the file again."
        )
    from registry.services import site  # noqa: PLC0415 (httpx is slow to import)

    with site.download(url, stored.sha256) as download, received(download) as file:
        if file.sha256 == stored.sha256:
            yield file
        elif download.has_length:
            raise DamagedError(f"The site's copy of {stored.name} is damaged. Upload it again.")
        else:
            raise SiteDownError(f"The download of {stored.name} from {url} broke off.")


def _site_url() -> str:
    return str(settings.ARENA_URL) if settings.ARENA_TOKEN else ""


def _local_directory(stored: StoredFile, url: str) -> Path:
    """Return the path of the unpacked directory `stored`, unpacking it if it is missing or changed.

    Changes are detected by a digest that is written at unpacking, to `unpacked.sha256`.
    """
    folder = Path(settings.ARENA_HOME, "cache", stored.sha256, "unpacked")
    path, note = folder / stored.name, folder.with_suffix(".sha256")

    def is_intact() -> bool:
        with suppress(OSError):
            return digests.of(path).sha256 == note.read_text()
        return False

    if not is_intact():
        with local_copy(StoredFile("packed.tar", stored.sha256), url).open("rb") as packed:
            fcntl.flock(packed, fcntl.LOCK_EX)
            if not is_intact():
                shutil.rmtree(path, ignore_errors=True)
                folder.mkdir(exist_ok=True)
                directories.unpack(packed, path)
                note.write_text(digests.of(path).sha256)
    return path


def _folder() -> Path:
    return Path(settings.ARENA_HOME, "store")


def _holds(sha256: str) -> bool:
    """Return whether this host's store has the file `sha256`, and its content matches that hash."""
    with suppress(NotFoundError), open_stored(sha256) as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256  # type: ignore[call-overload, no-any-return]
    return False
