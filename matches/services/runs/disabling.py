"""Changing an engine in ways that its pool's runs must notice."""

from matches.services.runs import aborting
from matches.services.runs.effects import Mode, recording
from registry.errors import Notice
from registry.models import Engine
from registry.services import engines
from registry.services.audit import Actor


def update_engine(
    engine_id: str,
    *,
    name: str | None = None,
    enabled: bool | None = None,
    max_parallel: int | None = None,
    reason: str = "",
    actor: Actor,
) -> tuple[Engine, list[Notice]]:
    """As `aborting.disable` does it: under the pool's lock, and with a warning of what stays."""
    with recording([Engine.objects.named(engine_id).pool_id], Mode.APPLY):
        engine = engines.update(
            engine_id,
            name=name,
            enabled=enabled,
            max_parallel=max_parallel,
            reason=reason,
            actor=actor,
        )
    return engine, aborting.still_playable(engine_id) if enabled is False else []
