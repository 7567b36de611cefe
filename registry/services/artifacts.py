"""Whether an engine's files are still the ones it was registered with."""

import socket
from collections.abc import Collection

from registry.models import Artifact, Engine, bulk
from registry.services import pins
from registry.services.file_checks import State, require_artifacts, state

__all__ = ["State", "require_unchanged", "state"]


def require_unchanged(engines: Collection[Engine], *, missing_ok: bool = False) -> None:
    """Refuse engines whose artifacts, or other files that they name, have changed on this host.

    `missing_ok` is for a host that need not hold the artifacts: the one that plays checks them.
    Unless it is an engine's first host, its own copies of them are then of no concern.
    """
    tracked = bulk(Artifact).rows_with("engine_id", *{engine.pk for engine in engines})
    first, here = pins.first_hosts(engines) if missing_ok and tracked else {}, socket.gethostname()
    for artifact in tracked:
        if first.get(artifact.engine_id, here) == here:
            require_artifacts(artifact.engine_id, [artifact], missing_ok=missing_ok)
    pins.require_unchanged(engines)
