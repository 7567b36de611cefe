"""Whether an engine's files on this host are as they were. Workers run this without a database."""

import socket
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from registry.errors import ConflictError, Remedy, TooLargeError
from registry.services import digests, named_files
from registry.services.named_files import Launch

Pinned = Mapping[str, Mapping[str, str]]
"""For each name as it is written: `path`, `sha256` and `signature`."""


class Hashed(Protocol):
    """An artifact. One in the store has no path."""

    @property
    def path(self) -> str: ...
    @property
    def sha256(self) -> str: ...
    @property
    def signature(self) -> str: ...


class State(StrEnum):
    MATCHES = "matches"
    STORED = "stored"
    CHANGED = "changed"
    MISSING = "missing"


def state(artifact: Hashed) -> State:
    """How the artifact stands on this host. Stored ones are checked as they are fetched."""
    if not artifact.path:
        return State.STORED
    try:
        found = digests.of(Path(artifact.path), digests.Digest(artifact.sha256, artifact.signature))
    except OSError:
        return State.MISSING
    except TooLargeError:
        return State.CHANGED
    return State.MATCHES if found.sha256 == artifact.sha256 else State.CHANGED


def require_artifacts(engine_id: str, artifacts: Iterable[Hashed], *, missing_ok: bool) -> None:
    for artifact in artifacts:
        found = state(artifact)
        if found is State.CHANGED or (found is State.MISSING and not missing_ok):
            how = "has changed since it was registered" if found is State.CHANGED else "is missing"
            raise _changed(engine_id, f"Artifact {artifact.path} of {engine_id} {how}.")


def snapshot(engine: Launch, artifacts: Iterable[str], pinned: Pinned) -> Pinned | None:
    """The files that it names, but for those tracked already. None if its program is not here."""
    if named_files.lacks_program(engine):
        return None
    artifacts = list(artifacts)
    tracked = {*map(Path, artifacts), *(Path(file["path"]) for file in pinned.values())}
    named = named_files.with_modules(engine, artifacts)
    return hashed({name: path for name, path in named.items() if path not in tracked})


def snapshot_anew(engine: Launch, artifacts: Iterable[str], pinned: Pinned) -> Pinned | None:
    """Return all its files as they are now, with the modules that it has loaded in past games."""
    if (named := snapshot(engine, artifacts, {})) is None:
        return None
    modules = {name: Path(pinned[name]["path"]) for name in filter(named_files.is_module, pinned)}
    return {**hashed(modules), **named}


def hashed(files: Mapping[str, Path]) -> Pinned:
    """Return the pin's entries for those of the files that can be read."""
    return {
        name: {"path": str(path), "sha256": digest.sha256, "signature": digest.signature}
        for name, path in files.items()
        if (digest := _digest(path))
    }


def changes(engine: Launch, pinned: Pinned) -> list[str]:
    """What differs from the pin, as in `/opt/engine has changed`."""
    # A name that is a full path cannot have come to mean another file.
    is_fixed = all(name == file["path"] for name, file in pinned.items())
    found, now = [], {} if is_fixed else named_files.find(engine)
    for name, file in pinned.items():
        if named_files.is_untracked(engine, Path(file["path"])):
            continue
        known = digests.Digest(file["sha256"], file["signature"])
        # The command does not name an agent's modules.
        path = now.get(name, Path(file["path"]))
        if not (digest := _digest(path, known)):
            found.append(f"{file['path']} is missing")
        elif digest.sha256 != known.sha256:
            found.append(f"{path} has changed")
    # A host that has lost the program cannot play at all, and says that for itself.
    return [] if found and named_files.lacks_program(engine) else found


def require_pinned(engine_id: str, engine: Launch, pinned: Pinned) -> None:
    if found := changes(engine, pinned):
        raise _changed(
            engine_id,
            f"{' and '.join(found)} since {engine_id} was first seen on {socket.gethostname()}, "
            "and an ID stands for one fixed way of playing.",
            Remedy("let a file such as a log change", "untrack", engine=engine_id),
        )


def _changed(engine_id: str, cause: str, *more: Remedy) -> ConflictError:
    return ConflictError(
        f"{cause} Restore the file if you can.",
        Remedy("make the new file a new version", "clone", engine=engine_id),
        Remedy("retire the old one", "disable", engine=engine_id),
        Remedy("keep a copy of each version", "register_stored"),
        Remedy("accept a file that plays just the same", "accept_changes", engine=engine_id),
        *more,
    )


def _digest(path: Path, known: digests.Digest | None = None) -> digests.Digest | None:
    """None for a file that cannot be read. One too large to hash goes by its size and time."""
    try:
        try:
            return digests.of(path, known)
        except TooLargeError:
            info = path.stat()
            return digests.Digest(f"{info.st_size}:{info.st_mtime_ns}", "")
    except OSError:
        return None
