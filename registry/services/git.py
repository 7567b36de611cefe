"""Reading commits and their trees with the `git` program. A user's repository is never written."""

import fcntl
import gzip
import hashlib
import os
import posixpath
import signal
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from django.conf import settings

from registry.errors import InvalidError, NotFoundError, UnavailableError
from registry.models.sources import without_credentials
from registry.text import printable, require_line

LOOK_SECONDS = 30
FETCH_SECONDS = 900
MAX_DEPTH = 8
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    # Others, such as `ext`, run a command that a commit's .gitmodules could name.
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "LC_ALL": "C",
}
# A git hook that calls the arena has these set for its own repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(UnavailableError):
    """Its text is what git said."""


@dataclass(frozen=True)
class Commit:
    id: str
    time: int
    author: str
    subject: str
    message: str


@dataclass(frozen=True)
class Repository:
    url: str
    git_dir: Path
    """The repository itself if it is on this host, and else the arena's copy."""

    def git(self, *arguments: str, seconds: float = LOOK_SECONDS, **env: str) -> str:
        return _git(f"--git-dir={self.git_dir}", *arguments, seconds=seconds, **env)

    def find(self, ref: str) -> str | None:
        with suppress(GitError):
            found = self.git("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").strip()
            # `^main` is verified too, as the commits that are not in it.
            return found if found.isalnum() else None
        return None


def require_safe(text: str, what: str) -> str:
    require_line(text, what, 2000)
    if not text.strip() or text.startswith("-"):
        raise InvalidError(f"{what} must not be empty or start with `-`.")
    return text


def is_local(url: str) -> bool:
    """As git tells a path from `https://host/path` and `host:path`."""
    return ":" not in url.partition("/")[0]


def require_reachable(url: str) -> None:
    with _reaching(url):
        if is_local(url):
            _local(url)
        else:
            _git("ls-remote", "--", url, "HEAD")


def commit(url: str, ref: str) -> tuple[Repository, Commit]:
    """What a branch, a tag or a commit's ID means now."""
    require_safe(ref, "A ref")
    with _reaching(url):
        repository, found = _locate(url, ref)
        if not found:
            raise NotFoundError(f"{without_credentials(url)} has no branch, tag or commit {ref}.")
        shown = "--format=%ct%x00%an%x00%s%x00%B"
        text = repository.git("log", "-1", "--no-show-signature", shown, found, "--")
    time, author, subject, message = text.split("\0", 3)
    return repository, Commit(found, int(time), author, subject, message)


@contextmanager
def archive(repository: Repository, of: Commit) -> Iterator[Path]:
    """A tar.gz of the commit's files and its submodules'. Equal trees make equal files."""
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        tree, packed = Path(folder, "tree"), Path(folder, "tree.tar.gz")
        with _reaching(repository.url):
            _check_out(repository, of.id, tree, depth=0)
        with packed.open("wb") as file:
            _pack(tree, file, of.time)
        yield packed


def _locate(url: str, ref: str) -> tuple[Repository, str | None]:
    if is_local(url):
        repository = _local(url)
        # A fresh clone, as in CI, has the other branches only as its origin's.
        return repository, repository.find(ref) or repository.find(f"refs/remotes/origin/{ref}")
    with _mirror(url) as repository:
        if repository.find(ref) == ref:
            return repository, ref
        fetch = ("fetch", "--quiet", "--force", "--no-recurse-submodules")
        everything = ("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
        repository.git(*fetch, "--prune", "--", url, *everything, seconds=FETCH_SECONDS)
        if not ref.startswith("HEAD") and (found := repository.find(ref)):
            return repository, found
        if set(ref) & set(":*+ "):
            return repository, None
        # HEAD, a pull request's ref, or a commit that no branch leads to.
        with suppress(GitError):
            repository.git(*fetch, "--", url, ref, seconds=FETCH_SECONDS)
            return repository, repository.find("FETCH_HEAD")
        return repository, None


def _local(path: str) -> Repository:
    if not Path(path).is_dir():
        raise GitError("there is no such directory")
    # Without a ceiling, git would take any folder inside a repository for that repository.
    ceiling = str(Path(path).resolve().parent)
    found = _git("-C", path, "rev-parse", "--absolute-git-dir", GIT_CEILING_DIRECTORIES=ceiling)
    return Repository(path, Path(found.rstrip("\n")))


@contextmanager
def _mirror(url: str) -> Iterator[Repository]:
    """The arena's copy of a repository, for one process at a time."""
    folder = Path(settings.ARENA_HOME, "repositories")
    folder.mkdir(mode=0o700, exist_ok=True)
    git_dir = folder / hashlib.sha256(url.encode()).hexdigest()
    with git_dir.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        git_dir.mkdir(mode=0o700, exist_ok=True)
        _git("init", "--quiet", "--bare", str(git_dir))
        yield Repository(url, git_dir)


def _check_out(repository: Repository, commit_id: str, target: Path, depth: int) -> None:
    """Through an index of its own, because `git archive` leaves out what is marked for that."""
    target.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        private = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": str(target)}
        whole = ("-c", "core.sparseCheckout=false", "-c", "core.autocrlf=false", "-C", str(target))
        repository.git(*whole, "read-tree", commit_id, seconds=FETCH_SECONDS, **private)
        repository.git(*whole, "checkout-index", "--all", seconds=FETCH_SECONDS, **private)
    for path, name, url, pinned in _submodules(repository, commit_id):
        if depth == MAX_DEPTH:
            raise InvalidError(f"Submodules are nested deeper than the limit of {MAX_DEPTH}.")
        with _reaching(url, f"the submodule {path} at "):
            inner = _submodule(repository, name, url, pinned)
            _check_out(inner, pinned, target / path, depth + 1)


def _submodules(repository: Repository, commit_id: str) -> Iterator[tuple[str, str, str, str]]:
    """The path, name, URL and commit of each."""
    entries = repository.git("ls-tree", "-r", "-z", "--full-tree", commit_id).split("\0")
    pinned = {
        entry.partition("\t")[2]: entry.split()[2] for entry in entries if entry[:6] == "160000"
    }
    if not pinned or not any(entry.endswith("\t.gitmodules") for entry in entries):
        return
    listed = repository.git("config", "--blob", f"{commit_id}:.gitmodules", "--null", "--list")
    config = dict(item.partition("\n")[::2] for item in listed.split("\0"))
    for key, path in config.items():
        if key.endswith(".path") and path in pinned:
            section = key.removesuffix(".path")
            url = require_safe(config.get(f"{section}.url", ""), f"The URL of submodule {path}")
            yield path, section.removeprefix("submodule."), _joined(repository, url), pinned[path]


def _joined(repository: Repository, url: str) -> str:
    """A relative URL starts from the repository's origin, or else from the repository."""
    if not url.startswith(("./", "../")):
        return url
    base = repository.url
    if is_local(base):
        with suppress(GitError):
            base = repository.git("config", "remote.origin.url").strip()
    mark = "" if is_local(base) else "://" if "://" in base else ":"
    start, _, path = base.partition(mark) if mark else ("", "", base)
    return start + mark + posixpath.normpath(posixpath.join(path, url))


def _submodule(parent: Repository, name: str, url: str, commit_id: str) -> Repository:
    """A local clone's own copy comes first: it may have commits that were never pushed."""
    own = Repository(url, parent.git_dir / "modules" / name)
    if own.git_dir.is_dir() and own.find(commit_id):
        return own
    repository, found = _locate(url, commit_id)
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


@contextmanager
def _reaching(url: str, what: str = "the repository ") -> Iterator[None]:
    try:
        yield
    except GitError as error:
        told = f"Cannot read {what}{url}: {str(error).rstrip('.')}."
        raise InvalidError(without_credentials(told)) from None


def _git(*arguments: str, seconds: float = LOOK_SECONDS, **env: str) -> str:
    """In a session of its own, so that ssh has no terminal to ask for a password on."""
    inherited = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    try:
        process = subprocess.Popen(
            ["git", *arguments],  # noqa: S607 (the user's own git)
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=inherited | _ENVIRONMENT | env,
            start_new_session=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise GitError("the program git is not installed on this host") from None
    with process:
        try:
            out, err = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise GitError(f"git did not finish in {seconds:g} s") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        said = [line.removeprefix("fatal: ") for line in err.splitlines() if line.strip()]
        raise GitError(printable(" ".join(said[:2])[:500]) or "git failed")
    return out
