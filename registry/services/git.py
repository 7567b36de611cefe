"""Finding commits with the `git` program. A user's repository is never written."""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.conf import settings

from registry.errors import InvalidError, NotFoundError, UnavailableError
from registry.inputs.text import printable, require_line
from registry.models.sources import without_credentials
from registry.programs import commandline
from registry.services import git_credentials

LOOK_SECONDS = 30
FETCH_SECONDS = 900
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    # Others, such as `ext`, run a command that a commit's .gitmodules could name.
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "LC_ALL": "C",
}
FETCH = ("fetch", "--quiet", "--force", "--no-recurse-submodules", "--update-shallow")
SHA256_DIGITS = 64


class GitError(UnavailableError):
    """Its text is what git said."""


class UnreadableError(InvalidError):
    """A repository, or a part of a commit, could not be read."""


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
    login: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The environment in which git has the source's password."""

    def git(self, *arguments: str, **details: Any) -> str:
        """Run git in this repository. The details are those of `run`."""
        return run(f"--git-dir={self.git_dir}", *arguments, **{**self.login, **details})

    def find(self, ref: str) -> str | None:
        with suppress(GitError):
            found = self.git("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").strip()
            # `^main` is verified too, as the commits that are not in it.
            return found if found.isalnum() else None
        return None

    def setting(self, name: str) -> str:
        return self.git("config", "--default=", "--get", name).strip()


def require_safe(text: str, what: str) -> str:
    require_line(text, what, 2000)
    if not text.strip() or text.startswith("-"):
        raise InvalidError(f"{what} must not be empty or start with `-`.")
    return text


def is_local(url: str) -> bool:
    """As git tells a path from `https://host/path` and `host:path`."""
    return ":" not in url.partition("/")[0]


def require_reachable(url: str) -> None:
    with reaching(url):
        if is_local(url):
            local(url)
        else:
            bare_url, login = git_credentials.for_git(url)
            run("ls-remote", "--", bare_url, "HEAD", seconds=LOOK_SECONDS, **login)


def commit(url: str, ref: str, source_name: str) -> tuple[Repository, Commit]:
    """Return the commit that a branch, a tag or a commit's ID means now."""
    require_safe(ref, "A ref")
    name, steps = _split(ref)
    bare_url, login = git_credentials.for_git(url)
    with reaching(url):
        repository, meanings = locate(bare_url, name, login)
        if len(set(meanings.values())) > 1:
            ways = (f"{source_name}@{way}{steps} (at {id[:10]})" for way, id in meanings.items())
            raise InvalidError(f"{source_name}@{ref} is ambiguous. Write {' or '.join(ways)}.")
        found = next((repository.find(id + steps) for id in meanings.values()), None)
        if not found:
            raise NotFoundError(f"{without_credentials(url)} has no branch, tag or commit {ref}.")
        return repository, describe(repository, found)


def main_branch(url: str) -> str:
    """Return the name of the branch that a repository's work goes into, or an empty string."""
    bare_url, login = git_credentials.for_git(url)
    with reaching(url):
        listed = run("ls-remote", "--symref", "--", bare_url, seconds=LOOK_SECONDS, **login)
    # A clone's own HEAD is whatever its user has checked out, so its origin's HEAD is asked.
    head = "refs/remotes/origin/HEAD" if is_local(url) else "HEAD"
    named = re.findall(rf"^ref: refs/(?:heads|remotes/origin)/(\S+)\t{head}$", listed, re.MULTILINE)
    branches = re.findall(r"\trefs/(?:heads|remotes/origin)/(\S+)$", listed, re.MULTILINE)
    return next((name for name in (*named, "main", "master", "trunk") if name in branches), "")


def describe(repository: Repository, commit_id: str) -> Commit:
    shown = "--format=%ct%x00%an%x00%s%x00%B"
    text = repository.git("log", "-1", "--no-show-signature", shown, commit_id, "--")
    time, author, subject, message = text.split("\0", 3)
    return Commit(commit_id, int(time), author, subject, message)


def uncommitted(url: str, commit_id: str) -> list[str]:
    """Return the tracked files with uncommitted changes, if `url` has this commit checked out."""
    # A bare repository has no changes, and a repository on another host cannot be asked.
    with suppress(GitError):
        if is_local(url) and local(url).find("HEAD") == commit_id:
            status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
            listed = run("-C", url, "--no-optional-locks", "-c", "filter.lfs.required=no", *status)
            return [entry[3:] for entry in listed.split("\0") if entry]
    return []


def locate(url: str, name: str, login: Mapping[str, str]) -> tuple[Repository, dict[str, str]]:
    """Return the repository, and each commit that `name` can mean by a spelling of its own."""
    if is_local(url):
        repository = local(url)
        return repository, _meanings(repository, name)
    with _mirror(url, login) as repository:
        if repository.find(name) == name:
            return repository, {name: name}
        everything = ("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
        # A repository that was shallow at the last fetch may have more history by now.
        deepen = ["--unshallow"] if (repository.git_dir / "shallow").exists() else []
        repository.git(*FETCH, *deepen, "--prune", "--", url, *everything, seconds=FETCH_SECONDS)
        if name != "HEAD" and (meanings := _meanings(repository, name)):
            return repository, meanings
        # HEAD, a pull request's ref, or a commit that no branch leads to.
        if not set(name) & set(":*+ "):
            with suppress(GitError):
                repository.git(*FETCH, "--", url, name, seconds=FETCH_SECONDS)
                if found := repository.find("FETCH_HEAD"):
                    return repository, {name: found}
        return repository, {}


def _split(ref: str) -> tuple[str, str]:
    """Split `main~2` into the name and the steps that follow it."""
    name = re.split("[~^]", ref)[0] or ref
    return "HEAD" if name == "@" else name, ref.removeprefix(name)


def _meanings(repository: Repository, name: str) -> dict[str, str]:
    """Look in every place that git does, since git takes the first without a word."""
    found: dict[str, str | None] = {}
    if name != "HEAD":
        found = {f"{kind}/{name}": None for kind in ("heads", "tags", "remotes")}
        found = {way: repository.find(f"refs/{way}") for way in found}
        if not found[f"heads/{name}"]:
            # A fresh clone, as in CI, has the other branches only as its origin's.
            found[f"origin/{name}"] = repository.find(f"refs/remotes/origin/{name}")
    if re.fullmatch("[0-9a-f]{4,40}", name):
        objects = repository.git("rev-parse", f"--disambiguate={name}").split()
        found |= {id: id for id in objects if repository.find(id) == id}
    if not any(found.values()):
        found = {name: repository.find(name)}
    return {way: id for way, id in found.items() if id}


def local(path: str) -> Repository:
    if not Path(path).is_dir():
        raise GitError("there is no such directory")
    # Without a ceiling, git would take any folder inside a repository for that repository.
    ceiling = str(Path(path).resolve().parent)
    found = run("-C", path, "rev-parse", "--absolute-git-dir", GIT_CEILING_DIRECTORIES=ceiling)
    return Repository(path, Path(found.rstrip("\n")))


@contextmanager
def cache_of(url: str) -> Iterator[Path]:
    """Lock the folder for what is fetched from a repository, and mark it as used for pruning."""
    folder = Path(settings.ARENA_HOME, "repositories", hashlib.sha256(url.encode()).hexdigest())
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder.mkdir(mode=0o700, exist_ok=True)
        os.utime(folder)
        yield folder


@contextmanager
def _mirror(url: str, login: Mapping[str, str]) -> Iterator[Repository]:
    """The arena's copy of a repository, for one process at a time."""
    with cache_of(url) as git_dir:
        repository = Repository(url, git_dir, login)
        if not (git_dir / "HEAD").exists() or not repository.git("for-each-ref", "--count=1"):
            listed = run("ls-remote", "--", url, seconds=FETCH_SECONDS, **login)
            shutil.rmtree(git_dir)
            init(git_dir, listed.partition("\t")[0], "--bare")
        yield repository


def init(folder: Path, object_id: str, *flags: str) -> None:
    """Make an empty repository that names its objects with the same hash as `object_id`."""
    algorithm = "sha256" if len(object_id) == SHA256_DIGITS else "sha1"
    run("init", "--quiet", "--template=", *flags, str(folder), GIT_DEFAULT_HASH=algorithm)


@contextmanager
def reaching(url: str, what: str = "the repository ") -> Iterator[None]:
    """Turn a failure of git into a refusal that names the URL without its password."""
    try:
        yield
    except GitError as error:
        told = f"Cannot read {what}{url}: {str(error).rstrip('.')}."
        raise UnreadableError(without_credentials(told)) from None


def run(*arguments: str, exits: Any = (0,), seconds: float = LOOK_SECONDS, **env: str) -> str:
    """Return what git prints. Raise GitError unless its exit code is among `exits`.

    Git gets a session of its own, so that ssh has no terminal to ask for a password on.
    """
    try:
        process = subprocess.Popen(
            ["git", *arguments],  # noqa: S607 (the user's own git)
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=commandline.outside_repository(os.environ) | _ENVIRONMENT | env,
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
    if process.returncode not in exits:
        said = [line.removeprefix("fatal: ") for line in err.splitlines() if line.strip()]
        raise GitError(printable(" ".join(said[:2])[:500]) or "git failed")
    return out
