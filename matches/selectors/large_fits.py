"""A file cache for the fits of large pools, which take seconds to compute.

A page can show the previous fit while a background thread computes the new one.
"""

import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.db import connection

from matches.arrays import np
from matches.rating.fit import Fit, Fitted

HEAD_START_SECONDS = 1
"""The background fit waits this long, so that it does not slow down the page that asked for it."""
FILE_FORMAT = 2


def get(name: str, version: str, compute: Callable[[], Fit], *, wait: bool) -> Fit:
    """Return the fit cached under `name`, and call `compute` if it is not of this `version`.

    With `wait`, the new fit is computed and returned. Without it, a thread computes the fit, and
    the previous one is returned at once, marked as `updating`. That one is empty if none is cached.
    """
    cache_key = f"{FILE_FORMAT} {connection.settings_dict['NAME']} {name}"
    path = Path(settings.ARENA_HOME, "fits", hashlib.sha256(cache_key.encode()).hexdigest())
    stored_version, stored = _stored(path)
    if stored_version == version:
        return stored
    path.parent.mkdir(mode=0o700, exist_ok=True)
    if wait:
        return _update(path, version, compute)
    thread = threading.Timer(HEAD_START_SECONDS, _update_alone, (path, version, compute))
    thread.daemon = True
    thread.start()
    return replace(stored, updating=True)


def _update_alone(path: Path, version: str, compute: Callable[[], Fit]) -> None:
    """Update the cached fit in a background thread, unless this host is computing one already."""
    try:
        with suppress(BlockingIOError), path.with_name("lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _stored(path)[0] != version:
                _update(path, version, compute)
    finally:
        connection.close()


def _update(path: Path, version: str, compute: Callable[[], Fit]) -> Fit:
    """Compute the fit, replace the file at `path` atomically, and return the fit."""
    fit = compute()
    ratings = {id: list(vars(fitted).values()) for id, fitted in fit.ratings.items()}
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    figures = {field.name: getattr(fit, field.name) for field in fields(fit) if field.compare}
    # The file is a line of JSON and then the matrix, of which a reader needs only a few cells.
    with draft.open("wb") as file:
        file.write(json.dumps([version, figures | {"ratings": ratings}]).encode() + b"\n")
        if fit.gap_errors is not None:
            file.write(fit.gap_errors.data)
    draft.replace(path)
    return fit


def _stored(path: Path) -> tuple[str, Fit]:
    """Return the version and the fit in the file, or empty ones if it cannot be read."""
    with suppress(OSError, ValueError, TypeError):
        info = path.stat()
        return _read(path, (info.st_ino, info.st_mtime_ns))
    return "", Fit({})


@lru_cache(maxsize=8)
def _read(path: Path, _signature: tuple[int, int]) -> tuple[str, Fit]:
    """Read the file's version and fit. `_signature` is only part of the cache key."""
    with path.open("rb") as file:
        version, figures = json.loads(line := file.readline())
        ratings = {id: Fitted(*values) for id, values in figures["ratings"].items()}
        if file.peek(1):
            shape = (len(ratings), len(ratings))
            figures["gap_errors"] = np.memmap(file, np.float32, "r", len(line), shape)
    return version, Fit(**figures | {"ratings": ratings})
