"""Freeze a training engine: register a fixed version from a consistent copy of its files.

A training engine is one whose files, such as its network, may change as it plays.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from matches.models import Match
from matches.services.runs import expiry
from registry.errors import ConflictError, Remedy
from registry.models import Engine, Pool
from registry.services import engines
from registry.services.audit import Actor
from registry.services.specs import EngineSpec, inherit

# If the copying process dies, the engine plays again after this long.
HOLD = timedelta(minutes=10)
POLL_SECONDS = 0.1


def freeze(
    source_id: str,
    new_id: str,
    *,
    patience: float = 30,
    waiting: Callable[[], None] = lambda: None,
    actor: Actor,
) -> Engine:
    """Register and return `new_id`, a fixed copy of the training engine `source_id`.

    The engine starts no games while its artifacts are copied into the store. Its running games get
    `patience` seconds to finish, after which `ConflictError` is raised. `waiting` is called
    repeatedly during that wait.
    """
    source = Engine.objects.named(source_id)
    if not source.training:
        clone = Remedy("make another version", "clone", engine=source)
        raise ConflictError(f"{source} is no training engine, so it is fixed already.", clone)
    if not source.artifacts.exists():
        raise ConflictError(
            f"{source} has no artifacts to copy. Train a version that tracks its weights.",
            Remedy("make one", "command", words=f"clone {source} NEW --artifact PATH"),
        )
    engines.require_new_id(new_id)
    spec = inherit(source, EngineSpec(new_id, training=False, stateful=False))
    held = Engine.objects.filter(pk=source_id)
    with transaction.atomic():
        Pool.objects.lock(source.pool_id)
        if not held.exclude(held_until__gt=Now()).update(held_until=Now() + HOLD):
            raise ConflictError(f"{source} is being frozen already. Try again when that is done.")
    try:
        _await_games(source, patience, waiting)
        draft = engines.build(replace(spec, store=True), source)
        if not held.filter(held_until__gt=Now()).exists():
            raise ConflictError(f"Copying took so long that {source} may have played. Try again.")
        return engines.save(draft, action="freeze", actor=actor)
    finally:
        held.update(held_until=None)


def _await_games(source: Engine, patience: float, waiting: Callable[[], None]) -> None:
    """Wait until `source` is playing no game. Raise `ConflictError` after `patience` seconds."""
    deadline = time.monotonic() + patience
    while Match.objects.is_playing(source.pk):
        if time.monotonic() > deadline:
            raise ConflictError(
                f"{source} is in the middle of a game. Try again later, or pause its run first."
            )
        waiting()
        time.sleep(POLL_SECONDS)
        expiry.expire()
        Engine.objects.filter(pk=source.pk).update(held_until=Now() + HOLD)
