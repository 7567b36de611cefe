"""Whether an engine's files are still the ones it was registered with."""

from collections.abc import Collection

from registry.models import Artifact, Engine, bulk
from registry.services import pins
from registry.services.file_checks import State, require_artifacts, state

__all__ = ["State", "require_unchanged", "state"]


def require_unchanged(engines: Collection[Engine], *, missing_ok: bool = False) -> None:
    """Refuse engines whose artifacts, or other files that they name, have changed on this host.

    `missing_ok` is for a host that need not hold the artifacts: the one that plays checks them.
    """
    for artifact in bulk(Artifact).rows_with("engine_id", *{engine.pk for engine in engines}):
        require_artifacts(artifact.engine_id, [artifact], missing_ok=missing_ok)
    pins.require_unchanged(engines)
