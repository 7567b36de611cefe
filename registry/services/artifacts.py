"""Check that engines' files are still the ones that they were registered with."""

import socket
from collections.abc import Collection

from registry.models import Artifact, Engine, Pin
from registry.models.compiled import matching
from registry.services import pins
from registry.services.file_checks import State, require_artifacts, require_pinned, state

__all__ = ["State", "require_unchanged", "state"]


def require_unchanged(engines: Collection[Engine], *, missing_ok: bool = False) -> None:
    """Raise ConflictError if an engine's artifacts or pinned files have changed on this host.

    An engine that is used here for the first time has its files pinned. Pinned files are checked
    only if this is the engine's first host. Pass `missing_ok` on a host that need not have the
    artifacts, because the host that plays checks them. An artifact may then be missing, and is not
    checked at all unless this is the engine's first host.
    """
    by_id, here = {engine.pk: engine for engine in engines}, socket.gethostname()
    ids = frozenset(by_id)
    first_hosts = {pin.engine_id: pin.host for pin in reversed(matching(Pin, engine__in=ids))}
    for artifact in matching(Artifact, engine__in=ids):
        if not missing_ok or first_hosts.get(artifact.engine_id, here) == here:
            require_artifacts(artifact.engine_id, [artifact], missing_ok=missing_ok)
    # On any host but an engine's first, a changed file only makes that host's workers decline.
    for engine_id, pin in sorted(pins.use(engines).items()):
        if first_hosts.get(engine_id, here) == here:
            require_pinned(engine_id, by_id[engine_id], pin.files)
