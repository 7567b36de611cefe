"""Keep the logs and the caches within their size limits, by deleting the least recently used."""

import fcntl
import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

EVERY_SECONDS = 300
IN_USE_SECONDS = 600
"""How long a cache entry is kept after its last use, whatever the size limit.

This protects a file that was just fetched, and one that an idle engine still reads.
"""
UNFINISHED_BUILD_SECONDS = 2 * 86_400
REPOSITORY_SECONDS = 2 * 3600
"""How long a repository's copy is kept after its last use, whatever the size limit.

The copy is not locked while a commit is read from it, which may take several fetches.
"""
CACHES = ("cache", "builds", "repositories")
_SHA256 = re.compile("[0-9a-f]{64}")
_RUN = re.compile(r"\d{8}-\d{6}-run-\d+")
_MATCH = re.compile(r"match-\d+")


def prune_if_due(home: Path, logs_bytes: int, cache_bytes: int) -> None:
    """Prune the logs and caches in `home` to these sizes, at most once in `EVERY_SECONDS`.

    This deletes the oldest matches' log files and the least recently used cache entries. Entries in
    recent use are kept even above the limit. `pruned.json` remembers the sizes of the runs'
    folders, so that only changed ones are measured.
    """
    note, known = home / "pruned.json", {}
    with suppress(OSError, ValueError):
        if time.time() - note.stat().st_mtime < EVERY_SECONDS:
            return
        known = json.loads(note.read_text())
    sizes = _prune_logs(home / "logs", logs_bytes, known)
    _prune_caches(home, cache_bytes)
    note.touch(0o600)
    note.write_text(json.dumps(sizes))


@contextmanager
def using(home: Path, paths: Iterable[str]) -> Iterator[None]:
    """Protect the cached files and builds among `paths` from pruning during the `with` block."""
    caches = tuple(f"{home}/{name}/" for name in CACHES)
    with ExitStack() as stack:
        for path in {path for path in paths if path.startswith(caches)}:
            entry = home.joinpath(*Path(path).relative_to(home).parts[:2])
            stack.enter_context(_locked(entry, fcntl.LOCK_SH))
            stack.callback(_touch, entry)
        yield


def _prune_logs(logs: Path, limit: int, known: dict[str, int]) -> dict[str, int]:
    """Delete the oldest matches' folders until `logs` fits into `limit` bytes.

    Return the sizes of the remaining runs' folders by `_version`. `known` is the previous result.
    """
    runs = _entries(logs, _RUN)
    sizes = {run: known.get(_version(run)) or _size(run) for run in runs}
    excess = sum(sizes.values()) - limit
    for run in runs:
        if excess <= 0:
            break
        for match in _entries(run, _MATCH):
            if excess <= 0:
                break
            size = _size(match)
            shutil.rmtree(match, ignore_errors=True)
            sizes[run], excess = sizes[run] - size, excess - size
        if excess > 0:
            with suppress(OSError):
                run.rmdir()
                excess -= sizes[run]
    return {_version(run): sizes[run] for run in runs if run.exists()}


def _prune_caches(home: Path, limit: int) -> None:
    """Delete the least recently used entries that are not in use, until `limit` bytes are left."""
    entries = sorted(
        (path for name in CACHES for path in _entries(home / name, _SHA256)), key=_used
    )
    sizes = {entry: _size(entry) for entry in entries}
    excess = sum(sizes.values()) - limit
    for entry in entries:
        if excess > 0 and time.time() - _used(entry) > _spared_for(entry):
            with suppress(OSError), _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
                # These files go first, so that a half-deleted entry is not mistaken for a complete
                # build or repository.
                for marker in ("built.json", "HEAD"):
                    (entry / marker).unlink(missing_ok=True)
                shutil.rmtree(entry)
                excess -= sizes[entry]


def _spared_for(entry: Path) -> float:
    """Return for how many seconds after its last use `entry` must not be deleted."""
    if entry.parent.name == "repositories":
        return REPOSITORY_SECONDS
    is_building = entry.parent.name == "builds" and not (entry / "built.json").exists()
    return UNFINISHED_BUILD_SECONDS if is_building else IN_USE_SECONDS


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, how)
        yield
    finally:
        os.close(handle)


def _entries(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """Return the subfolders of `folder` whose names match `pattern`, least recently used first."""
    own = (
        path for path in folder.glob("*/") if pattern.fullmatch(path.name) and not path.is_symlink()
    )
    return sorted(own, key=lambda path: (_used(path), path.name))


def _touch(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def _used(entry: Path) -> float:
    """Return when `entry` was last used, or 0 if it is gone."""
    with suppress(OSError):
        return entry.stat().st_mtime
    return 0


def _version(run: Path) -> str:
    """Return a key for a run's folder that changes whenever a match is added to it or removed."""
    return f"{run.name} {_used(run)}"


def _size(folder: Path) -> int:
    """Return the bytes that `folder` takes on disk, where a small file fills a whole block."""
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(OSError):
                blocks += os.lstat(f"{parent}/{name}").st_blocks
    return 512 * blocks
