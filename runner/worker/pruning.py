"""Keeping the logs and the caches to their sizes, by deleting what was used longest ago."""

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
# It spares what is fetched and about to be used, and what an idle engine still reads.
IN_USE_SECONDS = 600
UNFINISHED_BUILD_SECONDS = 2 * 86_400
# A repository's copy is not locked while a commit is read from it, which may take several fetches.
REPOSITORY_SECONDS = 2 * 3600
CACHES = ("cache", "builds", "repositories")
_SHA256 = re.compile("[0-9a-f]{64}")
_RUN = re.compile(r"\d{8}-\d{6}-run-\d+")
_MATCH = re.compile(r"match-\d+")


def prune_if_due(home: Path, logs_bytes: int, cache_bytes: int) -> None:
    """A note keeps the sizes of runs' folders, so that only those that changed are measured."""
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
    """Keep the cached files and builds among these paths for as long as the block lasts."""
    caches = tuple(f"{home}/{name}/" for name in CACHES)
    with ExitStack() as stack:
        for path in {path for path in paths if path.startswith(caches)}:
            entry = home.joinpath(*Path(path).relative_to(home).parts[:2])
            stack.enter_context(_locked(entry, fcntl.LOCK_SH))
            stack.callback(_touch, entry)
        yield


def _prune_logs(logs: Path, limit: int, known: dict[str, int]) -> dict[str, int]:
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
    entries = sorted((one for name in CACHES for one in _entries(home / name, _SHA256)), key=_used)
    sizes = {entry: _size(entry) for entry in entries}
    excess = sum(sizes.values()) - limit
    for entry in entries:
        if excess > 0 and time.time() - _used(entry) > _spared_for(entry):
            with suppress(OSError), _locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
                # Without these, what an interruption leaves is not taken for a build or a copy.
                for proof in ("built.json", "HEAD"):
                    (entry / proof).unlink(missing_ok=True)
                shutil.rmtree(entry)
                excess -= sizes[entry]


def _spared_for(entry: Path) -> float:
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
    """The arena's own folders in it, oldest first."""
    own = (one for one in folder.glob("*/") if pattern.fullmatch(one.name) and not one.is_symlink())
    return sorted(own, key=lambda one: (_used(one), one.name))


def _touch(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def _used(entry: Path) -> float:
    with suppress(OSError):
        return entry.stat().st_mtime
    return 0


def _version(run: Path) -> str:
    return f"{run.name} {_used(run)}"


def _size(folder: Path) -> int:
    """On the disk, where a small file takes a whole block."""
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in (".", *names):
            with suppress(OSError):
                blocks += os.lstat(f"{parent}/{name}").st_blocks
    return 512 * blocks
