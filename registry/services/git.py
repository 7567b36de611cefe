"""Run the `git` program to find commits. A user's repository is never written to."""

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
"""The default time limit for a git command. Slow commands get `FETCH_SECONDS`."""
FETCH_SECONDS = 900
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    # Other protocols, such as `ext`, run a command that a commit's .gitmodules could name.
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "LC_ALL": "C",
}
FETCH = ("fetch", "--quiet", "--force", "--no-recurse-submodules", "--update-shallow")
SHA256_DIGITS = 64


class GitError(UnavailableError):
    """A git command failed. The message is git's own error output, or another short reason."""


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
    """A git repository on this host, and the path or URL that it stands for."""

    url: str
    git_dir: Path
    """The git directory: the repository's own if it is local, or else that of the arena's
    mirror."""
    login: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The environment variables that give git the source's credentials."""

    def git(self, *arguments: str, **details: Any) -> str:
        """Run git in this repository and return its output. `details` are passed on to `run`."""
        return run(f"--git-dir={self.git_dir}", *arguments, **{**self.login, **details})

    def find(self, ref: str) -> str | None:
        """Return the full ID of the commit `ref`, or None if there is none or git fails."""
        with suppress(GitError):
            found = self.git("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").strip()
            # git also verifies `^main`, an exclusion, and prints it with the `^`.
            return found if found.isalnum() else None
        return None

    def setting(self, name: str) -> str:
        """Return the value of the git config key `name`, or "" if it is not set."""
        return self.git("config", "--default=", "--get", name).strip()


def require_safe(text: str, what: str) -> str:
    """Return `text` if it is safe as an argument of git: one line, not empty and not an option.

    Otherwise raise InvalidError, with a message that calls the text `what`.
    """
    require_line(text, what, 2000)
    if not text.strip() or text.startswith("-"):
        raise InvalidError(f"{what} must not be empty or start with `-`.")
    return text


def is_local(url: str) -> bool:
    """Return whether git takes `url` for a path, unlike `https://host/path` or `host:path`."""
    return ":" not in url.partition("/")[0]


def require_reachable(url: str) -> None:
    """Raise UnreadableError unless `url` is a git repository that this host can read."""
    with reaching(url):
        if is_local(url):
            local(url)
        else:
            bare_url, login = git_credentials.for_git(url)
            run("ls-remote", "--", bare_url, "HEAD", seconds=LOOK_SECONDS, **login)


def commit(url: str, ref: str, source_name: str) -> tuple[Repository, Commit]:
    """Return the repository at `url`, and the commit that `ref` currently names in it.

    `ref` is a branch, a tag or a commit's ID, optionally with steps such as `~2`. A remote
    repository is fetched if need be. Raise NotFoundError for an unknown ref, and InvalidError for
    an ambiguous one. `source_name` is for the message.
    """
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
    """Return the name of the repository's default branch, or "" if none can be found.

    For a local clone, that is its origin's default and not the branch that is checked out. The
    fallbacks are `main`, `master` and `trunk`. Raise UnreadableError if git cannot read `url`.
    """
    bare_url, login = git_credentials.for_git(url)
    with reaching(url):
        listed = run("ls-remote", "--symref", "--", bare_url, seconds=LOOK_SECONDS, **login)
    # A clone's own HEAD is whatever its user has checked out, so its origin's HEAD is asked.
    head = "refs/remotes/origin/HEAD" if is_local(url) else "HEAD"
    named = re.findall(rf"^ref: refs/(?:heads|remotes/origin)/(\S+)\t{head}$", listed, re.MULTILINE)
    branches = re.findall(r"\trefs/(?:heads|remotes/origin)/(\S+)$", listed, re.MULTILINE)
    return next((name for name in (*named, "main", "master", "trunk") if name in branches), "")


def describe(repository: Repository, commit_id: str) -> Commit:
    """Return the commit `commit_id` with its time, author and message."""
    shown = "--format=%ct%x00%an%x00%s%x00%B"
    text = repository.git("log", "-1", "--no-show-signature", shown, commit_id, "--")
    time, author, subject, message = text.split("\0", 3)
    return Commit(commit_id, int(time), author, subject, message)


def uncommitted(url: str, commit_id: str) -> list[str]:
    """Return the tracked files with uncommitted changes in the local repository `url`.

    The list is empty unless that repository has `commit_id` checked out. It is also empty for a
    remote repository, or if git fails.
    """
    # A bare repository has no changes, and a repository on another host cannot be asked.
    with suppress(GitError):
        if is_local(url) and local(url).find("HEAD") == commit_id:
            status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
            listed = run("-C", url, "--no-optional-locks", "-c", "filter.lfs.required=no", *status)
            return [entry[3:] for entry in listed.split("\0") if entry]
    return []


def locate(url: str, name: str, login: Mapping[str, str]) -> tuple[Repository, dict[str, str]]:
    """Return the repository at `url`, and the commits that the ref `name` can mean in it.

    The dict maps an unambiguous spelling, such as `tags/v1`, to the commit's ID, and is empty if
    nothing matches. A remote repository is fetched into the arena's mirror if need be.
    """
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
        # The name may be HEAD, a pull request's ref, or a commit that no branch leads to.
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
    """Return each commit that `name` can mean, by an unambiguous spelling of the name.

    Every namespace is searched, because git itself would silently take the first match.
    """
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
    """Return the repository whose root is `path`, or raise GitError if there is none."""
    if not Path(path).is_dir():
        raise GitError("there is no such directory")
    # Without a ceiling, git would take any folder inside a repository for that repository.
    ceiling = str(Path(path).resolve().parent)
    found = run("-C", path, "rev-parse", "--absolute-git-dir", GIT_CEILING_DIRECTORIES=ceiling)
    return Repository(path, Path(found.rstrip("\n")))


@contextmanager
def cache_of(url: str) -> Iterator[Path]:
    """Lock and yield the arena's cache folder for the repository `url`, creating it if need be.

    The folder's modification time is updated, so that pruning sees it as in use.
    """
    folder = Path(settings.ARENA_HOME, "repositories", hashlib.sha256(url.encode()).hexdigest())
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder.mkdir(mode=0o700, exist_ok=True)
        os.utime(folder)
        yield folder


@contextmanager
def _mirror(url: str, login: Mapping[str, str]) -> Iterator[Repository]:
    """Lock and yield the arena's bare mirror of `url`, without fetching into it."""
    with cache_of(url) as git_dir:
        repository = Repository(url, git_dir, login)
        if not (git_dir / "HEAD").exists() or not repository.git("for-each-ref", "--count=1"):
            listed = run("ls-remote", "--", url, seconds=FETCH_SECONDS, **login)
            shutil.rmtree(git_dir)
            init(git_dir, listed.partition("\t")[0], "--bare")
        yield repository


def init(folder: Path, object_id: str, *flags: str) -> None:
    """Create an empty repository in `folder`, with the hash algorithm that `object_id` is in."""
    algorithm = "sha256" if len(object_id) == SHA256_DIGITS else "sha1"
    run("init", "--quiet", "--template=", *flags, str(folder), GIT_DEFAULT_HASH=algorithm)


@contextmanager
def reaching(url: str, what: str = "the repository ") -> Iterator[None]:
    """Turn a GitError in the block into an UnreadableError that names `url` without its login."""
    try:
        yield
    except GitError as error:
        message = f"Cannot read {what}{url}: {str(error).rstrip('.')}."
        raise UnreadableError(without_credentials(message)) from None


def run(*arguments: str, exits: Any = (0,), seconds: float = LOOK_SECONDS, **env: str) -> str:
    """Run git with `arguments` and the extra environment variables `env`, and return its output.

    Raise GitError if it takes more than `seconds`, or its exit code is not among `exits`. Git gets
    a session of its own, so that ssh has no terminal to ask for a password on.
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
        lines = [line.removeprefix("fatal: ") for line in err.splitlines() if line.strip()]
        raise GitError(printable(" ".join(lines[:2])[:500]) or "git failed")
    return out
