"""Commit a snapshot of a working tree, in the arena's own repository and not in the user's."""

import tempfile
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from registry.errors import InvalidError, NotFoundError, TooLargeError
from registry.inputs.text import some
from registry.models.sources import SNAPSHOT
from registry.services import git, git_merges
from registry.services.git import FETCH_SECONDS, Commit, Repository

MAX_UNTRACKED_BYTES = 1024**3
# Compiled files are left out: `make` would take them as up to date, and not build the changes.
_COMPILED_SUFFIXES = (".o", ".obj", ".a", ".so", ".gch", ".pch", ".gcda", ".profraw", ".pyc")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def take(path: str, source_name: str) -> tuple[Repository, Commit]:
    """Snapshot the working tree at `path`, and return the commit with the repository that has it.

    The commit has the tracked files, and the untracked ones that are neither ignored nor compiled.
    The same files give the same commit. If nothing differs from HEAD, return HEAD itself. Raise
    InvalidError if `path` is a URL, or a submodule has uncommitted changes, and TooLargeError if
    the untracked files are over the limit.
    """
    if not git.is_local(path):
        raise InvalidError(f"{source_name}@. means the files on disk, but the source is a URL.")
    with git.reaching(path):
        checkout = git.local(path)
        if not (head_id := checkout.find("HEAD")):
            raise NotFoundError(f"{path} has no commit yet. Make a first one.")
        _require_clean_submodules(path)
        untracked = _untracked(Path(path))
        with git_merges.merge_repository(path) as own:
            git_merges.copy_commit(own, head_id)
            tree = _write_tree(own, path, head_id, [*_listed(path, "--cached"), *untracked])
            head = git.describe(own, head_id)
            if not (changed := sorted(git_merges.changed_files(own, head_id, tree))):
                return checkout, head
            subject = f"{SNAPSHOT} to {some(changed, 3)}, on {head_id[:10]}"
            commit = git_merges.new_commit(own, tree, subject, head)
            own.git("update-ref", f"refs/kept/{commit.id}", commit.id)
    # The message is blanked, since a file's name in it could be misread as a stated bench.
    return own, replace(commit, message="")


def _listed(path: str, *which: str) -> list[str]:
    return [name for name in git.run("-C", path, "ls-files", "-z", *which).split("\0") if name]


def _require_clean_submodules(path: str) -> None:
    status = ("status", "--porcelain=2", "-z", "--no-renames", "--ignore-submodules=untracked")
    listed = git.run("-C", path, "--no-optional-locks", "-c", "filter.lfs.required=no", *status)
    # In `1 .M S.M. 160000 160000 160000 ID ID path`, the S.M. marks a submodule with changes.
    entries = (entry.split(" ", 8) for entry in listed.split("\0") if entry.startswith("1 "))
    if changed := [entry[8] for entry in entries if entry[2][2] == "M"]:
        raise InvalidError(
            f"The submodule {changed[0]} has uncommitted changes, which a snapshot cannot hold. "
            "Commit them in the submodule."
        )


def _untracked(folder: Path) -> list[str]:
    """Return the untracked files that belong in a snapshot, by their names relative to `folder`.

    Ignored files, compiled files and the arena's own home are left out.
    """
    home, sizes = Path(settings.ARENA_HOME).resolve(), {}
    for name in _listed(str(folder), "--others", "--exclude-standard"):
        file = folder / name
        if file.is_symlink():
            sizes[name] = 0
        elif file.resolve().is_relative_to(home):
            continue
        elif file.is_dir() or "\ufffd" in name:
            what = "is a repository of its own" if file.is_dir() else "has a name that is not UTF-8"
            raise InvalidError(
                f"The untracked {name} {what}, which a snapshot cannot hold. Commit it, or add it "
                "to .gitignore."
            )
        elif file.is_file() and not _is_compiled(file):
            sizes[name] = file.stat().st_size
    if sum(sizes.values()) > MAX_UNTRACKED_BYTES:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)
        raise TooLargeError(
            f"The untracked files of {folder} are larger than the limit of 1 GB. Add those that "
            f"the build does not need to .gitignore. The largest are {some(largest, 3)}."
        )
    return list(sizes)


def _is_compiled(file: Path) -> bool:
    with file.open("rb") as content:
        return file.suffix in _COMPILED_SUFFIXES or content.read(4) in _PROGRAM_STARTS


def _write_tree(own: Repository, path: str, head_id: str, names: list[str]) -> str:
    """Write a git tree of `head_id` updated from the working tree `path`, and return its ID.

    The files in `names` are added if that commit lacks them.
    """
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        private = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": path}

        def run(*arguments: str) -> str:
            flags = ("-C", path, "--literal-pathspecs", "-c", "core.fsmonitor=false")
            return own.git(*flags, *arguments, seconds=FETCH_SECONDS, **private)

        run("read-tree", head_id)
        run("add", "--update")
        in_head = set(run("ls-files", "-z").split("\0"))
        if new := [name for name in names if name not in in_head and Path(path, name).exists()]:
            Path(folder, "new").write_text("\0".join(new))
            run("add", "--force", f"--pathspec-from-file={folder}/new", "--pathspec-file-nul")
        return run("write-tree").strip()
