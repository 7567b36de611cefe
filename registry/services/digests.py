"""SHA-256 of files on this host, read again only when a file may have changed."""

import hashlib
import stat
import time
from dataclasses import dataclass
from pathlib import Path

from registry.errors import TooLargeError

MAX_ARTIFACT_BYTES = 8 * 1024**3
# File times are coarse: a write just after this long-ago one could leave them as they are.
SETTLED_SECONDS = 2


@dataclass(frozen=True)
class Digest:
    sha256: str
    signature: str
    """Equal signatures mean equal content. Empty for a file too fresh to promise that."""


_seen: dict[Path, Digest] = {}


def require_size(size: int, name: object) -> None:
    if size > MAX_ARTIFACT_BYTES:
        raise TooLargeError(f"{name} is larger than the limit of 8 GB for an artifact.")


def of(path: Path, known: Digest | None = None) -> Digest:
    """Raises OSError for a file that cannot be read."""
    info = path.stat()
    if not stat.S_ISREG(info.st_mode):
        raise OSError(0, "Not a regular file")
    require_size(info.st_size, path)
    signature = f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"
    for digest in (known, _seen.get(path)):
        if digest and digest.signature == signature:
            return digest
    settled = time.time() - info.st_ctime > SETTLED_SECONDS
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    _seen[path] = Digest(sha256, signature if settled else "")
    return _seen[path]
