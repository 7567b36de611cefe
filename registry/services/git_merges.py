"""Merge commits in a repository of the arena's own, so that a user's is never written to."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from registry.errors import ConflictError, UnavailableError
from registry.inputs.text import one_line, some
from registry.models.sources import OWN_AUTHOR
from registry.services import git, git_credentials
from registry.services.git import FETCH_SECONDS, Commit, GitError, Repository

# Git 2.38 added `git merge-tree --write-tree`, which merges without a checkout.
OLDEST_GIT = (2, 38)


class MergeError(ConflictError):
    """The commits cannot be merged."""


def branches(url: str, pattern: str) -> list[str]:
    """Return the sorted names of the branches at `url` that match a pattern such as `try/*`."""
    bare_url, login = git_credentials.for_git(url)
    with git.reaching(url):
        listed = git.run("ls-remote", "--refs", "--", bare_url, seconds=git.LOOK_SECONDS, **login)
    refs = (line.partition("\t")[2] for line in listed.splitlines())
    # A fresh clone, as in CI, has the other branches only as its origin's.
    places = "heads|remotes/origin" if git.is_local(url) else "heads"
    names = {found[1] for ref in refs if (found := re.fullmatch(f"refs/(?:{places})/(.+)", ref))}
    return sorted(name for name in names - {"HEAD"} if fnmatch.fnmatchcase(name, pattern))


@contextmanager
def merge_repository(url: str) -> Iterator[Repository]:
    """Lock and yield the arena's own repository for merging the commits of the source at `url`.

    The repository is not initialized until `copy_commit` has copied a commit into it.
    """
    bare_url, login = git_credentials.for_git(url)
    with git.cache_of(f"merges of {bare_url}") as git_dir:
        yield Repository(bare_url, git_dir, login)


def copy_commit(own: Repository, commit_id: str, *, deepen: bool = False) -> None:
    """Copy a commit and its history from the source into `own`, the arena's repository.

    No later push or `gc` in the source can then remove the commit. With `deepen`, also copy the
    history that was missing earlier because the source was a shallow clone.
    """
    flags = ["--unshallow"] if deepen and _is_shallow(own) else []
    if own.find(commit_id) and not flags:
        return
    with git.reaching(own.url):
        origin, found = git.locate(own.url, commit_id, own.login)
        if not found:
            raise GitError(f"it has no commit {commit_id}")
        if not (own.git_dir / "HEAD").exists():
            git.init(own.git_dir, commit_id, "--bare")
        # Submodules and Git LFS files are found through these settings, as in the source itself.
        for name in ("remote.origin.url", "lfs.url"):
            if value := origin.setting(name):
                own.git("config", "--", name, value)
        with suppress(FileExistsError):
            (own.git_dir / "modules").symlink_to(origin.git_dir / "modules")
        kept = f"{commit_id}:refs/kept/{commit_id}"
        fetch = (*git.FETCH, *flags, "--no-tags", "--", str(origin.git_dir), kept)
        own.git("-c", "protocol.version=2", *fetch, seconds=FETCH_SECONDS)


def require_version() -> None:
    """Raise UnavailableError if this host's git is too old to merge without a checkout."""
    version = re.findall("[0-9]+", git.run("version"))[:2]
    if tuple(map(int, version)) < OLDEST_GIT:
        raise UnavailableError(f"Merging needs git 2.38, and this host has {'.'.join(version)}.")


def _is_shallow(own: Repository) -> bool:
    return (own.git_dir / "shallow").exists()


def new_commits(own: Repository, base_id: str, commit_id: str) -> set[str]:
    """Return the IDs of the commits that merging `commit_id` would add to `base_id`."""
    return set(own.git("rev-list", f"{base_id}..{commit_id}").split())


def changed_files(own: Repository, base_id: str, commit_id: str) -> set[str]:
    """Return the paths of the files that differ between two commits or trees."""
    listed = own.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", base_id, commit_id)
    return set(listed.split("\0")) - {""}


def merge(own: Repository, base_id: str, commit_ids: Sequence[str]) -> Commit:
    """Merge `commit_ids` onto `base_id` in turn, as `git merge` would, and return the result.

    `copy_commit` must have copied them all into `own`. The same commits give the same merge every
    time. Raise MergeError at a conflict, or if git cannot merge them.
    """
    head = git.describe(own, base_id)
    for commit_id in commit_ids:
        other = git.describe(own, commit_id)
        if not new_commits(own, commit_id, head.id):
            head = other
            continue
        try:
            flags = ("--write-tree", "--name-only", "--no-messages", "-z")
            listed = own.git("merge-tree", *flags, head.id, commit_id, exits=(0, 1))
        except GitError as error:
            hint = ". The clone is shallow, so run `git fetch --unshallow` in it"
            message = f"git says: {str(error).rstrip('.')}"
            raise MergeError(message + hint if _is_shallow(own) else message) from None
        tree, *conflicts = listed.rstrip("\0").split("\0")
        if conflicts:
            names = [one_line(name, 200) for name in dict.fromkeys(conflicts)]
            raise MergeError(f"there is a conflict in {some(names)}")
        head = new_commit(own, tree, f"Merge {other.id[:10]}", head, other)
    return head


def copy_of(own: Repository, commit_id: str, subject: str) -> Commit:
    """Return a new child commit of `commit_id` with the same files, and with `subject`.

    A unique `subject` gives a commit that no host has built yet.
    """
    return new_commit(own, f"{commit_id}^{{tree}}", subject, git.describe(own, commit_id))


def new_commit(own: Repository, tree: str, subject: str, *parents: Commit) -> Commit:
    """Create and return a commit of `tree`, with the arena as its author.

    The commit takes the time of its latest parent, so the same arguments give the same ID.
    """
    time, author = max(parent.time for parent in parents), OWN_AUTHOR
    signature = {"NAME": author, "EMAIL": "", "DATE": f"@{time} +0000"}
    env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in signature.items()}
    flags = [word for parent in parents for word in ("-p", parent.id)]
    id = own.git("commit-tree", "--no-gpg-sign", *flags, "-m", subject, tree, **env).strip()
    return Commit(id, time, author, subject, subject)
