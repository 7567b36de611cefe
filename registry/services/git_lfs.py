"""Detect Git LFS pointer files, and replace them with the files that they stand for."""

import re
import shutil
import tarfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from registry.errors import InvalidError
from registry.inputs.text import some
from registry.services import digests, git
from registry.services.git import GitError, Repository

MAX_POINTER_BYTES = 1024
# With these settings git writes the pointers, whether or not git-lfs is installed.
KEEP_POINTERS = (
    *("-c", "filter.lfs.smudge="),
    *("-c", "filter.lfs.process="),
    *("-c", "filter.lfs.required=false"),
)
_POINTER = re.compile(
    rb"""
    version [ ] https://git-lfs\.github\.com/spec/v1 \r?\n
    (?: ext- .* \n )*
    oid [ ] sha256: (?P<sha256> [0-9a-f]{64} ) \r?\n
    size [ ] \d+ \s*
    """,
    re.VERBOSE,
)


def require_no_pointer(name: str, file: IO[bytes]) -> None:
    """Raise InvalidError if `file` is a Git LFS pointer, as in a checkout made without git-lfs."""
    if _POINTER.fullmatch(file.read(MAX_POINTER_BYTES)):
        raise InvalidError(
            f"{name} is a Git LFS pointer, and not the file that it stands for. Fetch that with "
            "`git lfs pull`."
        )


def fill(repository: Repository, commit_id: str, tree: Path) -> None:
    """Replace each Git LFS pointer in the checkout `tree` by its file.

    Files are first copied from `repository` and from its chain of origins on this host, which needs
    no git-lfs. The rest are fetched from the first origin that is on another host. Raise GitError,
    naming the files, if any are still missing.
    """
    if not (missing := _pointers(tree)):
        return
    missing, url, asked = _copy(missing, _storage(repository)), repository.url, set()
    while missing and url not in asked and (path := _path_of(url)):
        asked.add(url)
        clone = git.local(path)
        missing, url = _copy(missing, _storage(clone)), clone.setting("remote.origin.url")
    problem = "which the repository lacks. Run `git lfs fetch` in it"
    if missing and url and url not in asked:
        with git.cache_of(url) as cache:
            if missing := _copy(missing, cache / "lfs"):
                problem = _fetch(replace(repository, url=url), commit_id, tree, cache / "lfs")
                missing = _copy(missing, cache / "lfs")
    if missing:
        names = some([str(path.relative_to(tree)) for path in missing])
        raise GitError(f"Git LFS holds {names}, {problem}")


def pointers_in(packed: IO[bytes]) -> list[str]:
    """Return the names of the pointer files in a tar file."""
    found = []
    with tarfile.open(fileobj=packed, mode="r|*") as tar:
        for member in tar:
            is_small = member.isfile() and member.size < MAX_POINTER_BYTES
            if is_small and (file := tar.extractfile(member)) and _POINTER.fullmatch(file.read()):
                found.append(member.name.removeprefix("./"))
    return found


def _pointers(tree: Path) -> dict[Path, str]:
    """Return the SHA-256 that each pointer file under `tree` names, by the pointer's path.

    Pointers are found by their content, since they need no line in .gitattributes.
    """
    files = (path for path in sorted(tree.rglob("*")) if path.is_file() and not path.is_symlink())
    small = (path for path in files if path.stat().st_size < MAX_POINTER_BYTES)
    read = ((path, _POINTER.fullmatch(path.read_bytes())) for path in small)
    return {path: found["sha256"].decode() for path, found in read if found}


def _copy(pointers: Mapping[Path, str], storage: Path) -> dict[Path, str]:
    """Overwrite each pointer whose file `storage` holds intact, and return the other pointers."""
    left = {}
    for path, sha256 in pointers.items():
        kept = storage / "objects" / sha256[:2] / sha256[2:4] / sha256
        if kept.is_file() and digests.of(kept).sha256 == sha256:
            shutil.copyfile(kept, path)
        else:
            left[path] = sha256
    return left


def _storage(repository: Repository) -> Path:
    common = repository.git("rev-parse", "--git-common-dir").rstrip("\n")
    return Path(common, repository.setting("lfs.storage") or "lfs")


def _path_of(url: str) -> str:
    """Return the directory that a full path or a `file://` URL names on this host, or else ""."""
    path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
    return path if path.startswith("/") and Path(path).is_dir() else ""


def _fetch(repository: Repository, commit_id: str, tree: Path, storage: Path) -> str:
    """Fetch the commit's Git LFS files into `storage`.

    Return a clause for the error message, in case files are still missing afterwards.
    """
    try:
        git.run("lfs", "version")
    except GitError:
        return "which cannot be fetched without git-lfs. Install git-lfs on this host"
    flags = ["-c", f"remote.origin.url={repository.url}", "-c", f"lfs.storage={storage}"]
    if server := repository.setting("lfs.url"):
        flags += ["-c", f"lfs.url={server}"]
    fetch = ("lfs", "fetch", "--include=", "--exclude=", "origin", commit_id)
    try:
        git.run("-C", str(tree), *flags, *fetch, seconds=git.FETCH_SECONDS, **repository.login)
    except GitError as error:
        return f"which could not be fetched: {error}"
    return "which git-lfs did not fetch"
