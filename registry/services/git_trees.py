"""Pack a commit's files, with its submodules, into the one archive that workers build from."""

import gzip
import posixpath
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.conf import settings

from registry.errors import InvalidError
from registry.services import git, git_lfs
from registry.services.git import FETCH_SECONDS, Commit, GitError, Repository

MAX_DEPTH = 8
# A repository of one commit needs only these entries of `.git`. The others name this host, or
# differ each time.
_KEPT_OF_GIT_DIR = ("HEAD", "index", "objects", "refs", "shallow")


@contextmanager
def archive(repository: Repository, of: Commit) -> Iterator[Path]:
    """Yield a temporary tar.gz of a checkout of the commit `of`.

    It includes the submodules and the Git LFS files. The same commit gives the same bytes.
    """
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        tree, packed = Path(folder, "tree"), Path(folder, "tree.tar.gz")
        with git.reaching(repository.url):
            _check_out(repository, of.id, tree, depth=0)
        with packed.open("wb") as file:
            _pack(tree, file, of.time)
        yield packed


def _check_out(repository: Repository, commit_id: str, target: Path, depth: int) -> None:
    _write_files(repository, commit_id, target)
    own = _shallow_copy(repository, commit_id, target)
    config = (own / "config").read_bytes()
    git_lfs.fill(repository, commit_id, target)
    for entry in own.iterdir():
        if entry.name not in _KEPT_OF_GIT_DIR:
            (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)
    (own / "config").write_bytes(config)
    for path, name, url, pinned in _submodules(repository, commit_id):
        if depth == MAX_DEPTH:
            raise InvalidError(f"Submodules are nested deeper than the limit of {MAX_DEPTH}.")
        with git.reaching(url, f"the submodule {path} at "):
            inner = _submodule(repository, name, url, pinned)
            _check_out(inner, pinned, target / path, depth + 1)


def _write_files(repository: Repository, commit_id: str, target: Path) -> None:
    """Write the commit's files into `target`, with Git LFS files still as pointers.

    This uses a temporary index, because `git archive` leaves out what is marked `export-ignore`.
    """
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        private = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(target)}
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.autocrlf=false", "-C", str(target))
        for command in (("read-tree", commit_id), ("checkout-index", "--all")):
            repository.git(
                *whole, *git_lfs.KEEP_POINTERS, *command, seconds=FETCH_SECONDS, **private
            )


def _shallow_copy(repository: Repository, commit_id: str, target: Path) -> Path:
    """Make `target` a repository that holds just this commit, and return its git directory.

    A Makefile can then ask git for the commit's ID, and finds its submodules up to date.
    """
    git.init(target, commit_id)
    own = Repository(str(target), target / ".git")
    # Loose objects are the same each time, unlike a pack.
    loose = ("fetch.unpackLimit=1000000000", "gc.auto=0", "maintenance.auto=false")
    flags = [word for setting in (*loose, "protocol.version=2") for word in ("-c", setting)]
    fetch = (*git.FETCH, "--no-tags", "--depth=1", "--", str(repository.git_dir), commit_id)
    own.git(*flags, *fetch, seconds=FETCH_SECONDS)
    (own.git_dir / "HEAD").write_text(f"{commit_id}\n")
    own.git("read-tree", commit_id, seconds=FETCH_SECONDS)
    return own.git_dir


def _submodules(repository: Repository, commit_id: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield the path, name, URL and commit of each submodule that git would check out."""
    entries = repository.git("ls-tree", "-r", "-z", "--full-tree", commit_id).split("\0")
    pinned = {
        entry.partition("\t")[2]: entry.split()[2] for entry in entries if entry[:6] == "160000"
    }
    if not pinned or not any(entry.endswith("\t.gitmodules") for entry in entries):
        return
    listed = repository.git("config", "--blob", f"{commit_id}:.gitmodules", "--null", "--list")
    config = dict(item.partition("\n")[::2] for item in listed.split("\0"))
    for key, path in config.items():
        section = key.removesuffix(".path")
        if key.endswith(".path") and path in pinned and config.get(f"{section}.update") != "none":
            url = git.require_safe(config.get(f"{section}.url", ""), f"The URL of submodule {path}")
            yield path, section.removeprefix("submodule."), _joined(repository, url), pinned[path]


def _joined(repository: Repository, url: str) -> str:
    """Return a submodule's `url` in absolute form.

    A relative URL is resolved against a local repository's origin, or else the repository's URL.
    """
    if not url.startswith(("./", "../")):
        return url
    base = repository.url
    if git.is_local(base):
        base = repository.setting("remote.origin.url") or base
    mark = "" if git.is_local(base) else "://" if "://" in base else ":"
    start, _, path = base.partition(mark) if mark else ("", "", base)
    return start + mark + posixpath.normpath(posixpath.join(path, url))


def _submodule(parent: Repository, name: str, url: str, commit_id: str) -> Repository:
    """Return a repository that has the commit `commit_id` of the submodule `name`.

    The copy inside `parent` is preferred to `url`, since it may have commits that were never
    pushed.
    """
    own = Repository(url, parent.git_dir / "modules" / name)
    if own.git_dir.is_dir() and own.find(commit_id):
        return own
    repository, found = git.locate(url, commit_id, parent.login)
    if not found:
        raise GitError(f"it has no commit {commit_id}")
    return repository


def _pack(tree: Path, file: IO[bytes], time: int) -> None:
    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime, member.mode = time, 0o755 if member.mode & 0o100 else 0o644
        return member

    with (
        gzip.GzipFile("", "wb", 1, file, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w") as tar,
    ):
        tar.add(tree, ".", filter=plain)
