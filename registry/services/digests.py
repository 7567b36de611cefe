"""Compute the SHA-256 of files on this host, reading a file again only if it may have changed."""

import hashlib
import os
import stat
import time
from dataclasses import dataclass
from pathlib import Path

from registry.errors import TooLargeError
from registry.programs import directories

MAX_ARTIFACT_BYTES = directories.MAX_BYTES
# File times are coarse, so a second write within this many seconds may leave them unchanged.
SETTLED_SECONDS = 2


@dataclass(frozen=True)
class Digest:
    """The hash of a file or directory, with a signature of its metadata at the time of hashing."""

    sha256: str
    signature: str
    """A summary of the inode, size and times: while it stays the same, so does the content. It is
    empty if the file had changed too recently to promise that."""


_seen: dict[Path, Digest] = {}


def require_size(size: int, name: object) -> None:
    if size > MAX_ARTIFACT_BYTES:
        raise TooLargeError(f"{name} is larger than the limit of 8 GB for an artifact.")


def of(path: Path, known: Digest | None = None) -> Digest:
    """Return the digest of the file or directory `path`.

    The content is not read if its signature still matches `known`, or a digest cached in this
    process. Raise OSError if it cannot be read, and TooLargeError if it is over the size limit.
    """
    info = path.stat()
    if stat.S_ISDIR(info.st_mode):
        return _of_directory(path, known)
    if not stat.S_ISREG(info.st_mode):
        raise OSError(0, "Not a regular file")
    require_size(info.st_size, path)
    signature = _signature(info)
    for digest in (known, _seen.get(path)):
        if digest and digest.signature == signature:
            return digest
    settled = time.time() - info.st_ctime > SETTLED_SECONDS
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    _seen[path] = Digest(sha256, signature if settled else "")
    return _seen[path]


def _of_directory(path: Path, known: Digest | None) -> Digest:
    """Return a directory's digest, which is the hash of its files' names and hashes."""
    files = directories.files_in(path)
    infos = {name: file.stat() for name, file in files.items()}
    require_size(sum(info.st_size for info in infos.values()), path)
    signature = _hash_of({name: _signature(info) for name, info in infos.items()})
    if known and known.signature == signature:
        return known
    each = {name: of(file) for name, file in files.items()}
    settled = all(digest.signature for digest in each.values())
    sha256 = _hash_of({name: digest.sha256 for name, digest in each.items()})
    return Digest(sha256, signature if settled else "")


def _signature(info: os.stat_result) -> str:
    return f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"


def _hash_of(by_name: dict[str, str]) -> str:
    listed = "".join(f"{name}\0{value}\0" for name, value in by_name.items())
    return hashlib.sha256(os.fsencode(listed)).hexdigest()
