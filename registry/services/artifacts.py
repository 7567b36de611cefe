"""Whether an engine's files are still the ones it was registered with."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from pathlib import Path

from django.db.models import prefetch_related_objects

from registry.errors import ConflictError, TooLargeError, UnavailableError
from registry.models import Artifact, Engine
from registry.services import digests, pins, store


class State(StrEnum):
    MATCHES = "matches"
    STORED = "stored"
    CHANGED = "changed"
    MISSING = "missing"


def state(artifact: Artifact) -> State:
    """How the artifact stands on this host. Stored ones are checked by the worker that plays."""
    if artifact.stored:
        return State.STORED
    try:
        found = digests.of(Path(artifact.path), digests.Digest(artifact.sha256, artifact.signature))
    except OSError:
        return State.MISSING
    except TooLargeError:
        return State.CHANGED
    return State.MATCHES if found.sha256 == artifact.sha256 else State.CHANGED


def require_unchanged(engines: Collection[Engine], *, missing_ok: bool = False) -> None:
    """Refuse engines whose artifacts, or other files that they name, have changed on this host.

    `missing_ok` is for a host that need not hold the artifacts: the one that plays checks them.
    """
    prefetch_related_objects(list(engines), "artifacts")
    for artifact in (file for engine in engines for file in engine.artifacts.all()):
        found = state(artifact)
        if found is State.CHANGED or (found is State.MISSING and not missing_ok):
            engine = artifact.engine_id
            how = "has changed since it was registered" if found is State.CHANGED else "is missing"
            raise ConflictError(
                f"Artifact {artifact.path} of {engine} {how}. {pins.ways_out(engine)}"
            )
    pins.require_unchanged(engines)


def local_paths(artifacts: Iterable[Artifact]) -> dict[str, str]:
    """The value of each `{artifact:NAME}` here. Raises UnavailableError for an absent file."""
    paths = {}
    for artifact in artifacts:
        if artifact.stored:
            path = store.local_copy(store.StoredFile(artifact.name, artifact.sha256))
        elif not (path := Path(artifact.path)).exists():
            raise UnavailableError(f"Artifact {path} is not on this host.")
        paths[f"artifact:{artifact.name}"] = str(path)
    return paths
