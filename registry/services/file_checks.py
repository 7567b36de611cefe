"""Check that an engine's files on this host are unchanged. Workers run this without a database."""

import socket
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from registry.errors import ConflictError, Remedy, TooLargeError
from registry.services import digests, named_files
from registry.services.named_files import Launch

Pinned = Mapping[str, Mapping[str, str]]
"""The files of a pin. Each name, as the engine's command or options write it, maps to the file's
`path`, `sha256` and `signature`."""


class Hashed(Protocol):
    """The attributes of an artifact that the checks need. A stored artifact has an empty path."""

    @property
    def path(self) -> str: ...
    @property
    def sha256(self) -> str: ...
    @property
    def signature(self) -> str: ...


class State(StrEnum):
    """How an artifact on this host compares with its registered hash."""

    MATCHES = "matches"
    STORED = "stored"
    CHANGED = "changed"
    MISSING = "missing"


def state(artifact: Hashed) -> State:
    """Return whether the artifact's file on this host matches its hash, has changed or is missing.

    An artifact in the store gives STORED without a check, since it is verified when it is fetched.
    A file that cannot be read counts as missing.
    """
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
    """Raise ConflictError if an artifact has changed, or is missing and `missing_ok` is not set."""
    for artifact in artifacts:
        found = state(artifact)
        if found is State.CHANGED or (found is State.MISSING and not missing_ok):
            how = "has changed since it was registered" if found is State.CHANGED else "is missing"
            raise _changed(engine_id, f"Artifact {artifact.path} of {engine_id} {how}.")


def snapshot(engine: Launch, artifacts: Iterable[str], pinned: Pinned) -> Pinned | None:
    """Hash the files that the engine names, apart from the paths in `artifacts` and `pinned`.

    An agent's own modules are included. Return None if this host lacks the engine's program.
    """
    if named_files.lacks_program(engine):
        return None
    artifacts = list(artifacts)
    tracked = {*map(Path, artifacts), *(Path(file["path"]) for file in pinned.values())}
    named = named_files.with_modules(engine, artifacts)
    return hashed({name: path for name, path in named.items() if path not in tracked})


def snapshot_anew(engine: Launch, artifacts: Iterable[str], pinned: Pinned) -> Pinned | None:
    """Hash all of the engine's files again, apart from the paths in `artifacts`.

    That includes the modules in `pinned`, which an agent has loaded in past games. Return None if
    this host lacks the engine's program.
    """
    if (named := snapshot(engine, artifacts, {})) is None:
        return None
    modules = {name: Path(pinned[name]["path"]) for name in filter(named_files.is_module, pinned)}
    return {**hashed(modules), **named}


def hashed(files: Mapping[str, Path]) -> Pinned:
    """Hash `files`, and return them as a pin's entries. Unreadable files are left out."""
    return {
        name: {"path": str(path), "sha256": digest.sha256, "signature": digest.signature}
        for name, path in files.items()
        if (digest := _digest(path))
    }


def changes(engine: Launch, pinned: Pinned) -> list[str]:
    """Return how this host's files differ from `pinned`, as in `/opt/engine has changed`.

    The list is empty if nothing differs, or if this host lacks the engine's program altogether.
    Files that are not in `pinned`, or are in `engine.untracked`, are not checked.
    """
    # A name that is a full path always means the same file, so it need not be looked up again.
    is_fixed = all(name == file["path"] for name, file in pinned.items())
    found, current = [], {} if is_fixed else named_files.find(engine)
    for name, file in pinned.items():
        if named_files.is_untracked(engine, Path(file["path"])):
            continue
        known = digests.Digest(file["sha256"], file["signature"])
        # An agent's modules are not in its command, so they are checked at their pinned paths.
        path = current.get(name, Path(file["path"]))
        if not (digest := _digest(path, known)):
            found.append(f"{file['path']} is missing")
        elif digest.sha256 != known.sha256:
            found.append(f"{path} has changed")
    # A host without the program cannot play at all, which is reported separately.
    return [] if found and named_files.lacks_program(engine) else found


def require_pinned(engine_id: str, engine: Launch, pinned: Pinned) -> None:
    """Raise ConflictError if the engine's files on this host differ from `pinned`."""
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
    """Return the file's digest, or None if it cannot be read.

    A file that is too large to hash is identified by its size and modification time instead.
    """
    try:
        try:
            return digests.of(path, known)
        except TooLargeError:
            info = path.stat()
            return digests.Digest(f"{info.st_size}:{info.st_mtime_ns}", "")
    except OSError:
        return None
