"""A maintainer's word that an engine plays the same, though a file of it has changed."""

from collections.abc import Sequence
from pathlib import Path

from django.db import transaction

from registry.errors import ConflictError, InvalidError
from registry.models import Artifact, Engine
from registry.services import digests, engines, pins
from registry.services.audit import Actor


def accept(engine_id: str, *, reason: str, actor: Actor) -> Engine:
    """Take its files as they are now: here at once, and on other hosts at their next use."""
    if not reason.strip():
        raise InvalidError(
            "Say why the engine plays the same: the reason is kept in the audit log."
        )
    engine = Engine.objects.named(engine_id)
    tracked = list(engine.artifacts.exclude(path=""))
    changed = [f"{artifact} has changed" for artifact in tracked if _rehash(artifact)]
    if earlier := pins.here([engine]).get(engine_id):
        changed += pins.changes(engine, earlier)
    pin = pins.draft(engine, (artifact.path for artifact in tracked))
    if pin and earlier and earlier.used:
        # What it has written since its first use is still its own output.
        pin.files = {name: file for name, file in pin.files.items() if name in earlier.files}
        pin.used = True
    with transaction.atomic():
        Artifact.objects.bulk_update(tracked, ["sha256", "signature"])
        engine.pins.all().delete()
        if pin:
            pin.save()
        engine.honours_nodes = None
        engine.save(update_fields=["honours_nodes"])
        actor.log("accept changes", f"engine {engine}", "; ".join(changed), reason=reason)
    return engine


@transaction.atomic
def untrack(engine_id: str, paths: Sequence[str], *, reason: str = "", actor: Actor) -> Engine:
    """Let these files change from now on, on every host."""
    engine = Engine.objects.select_for_update(no_key=True).named(engine_id)
    named = engines.untracked_paths(engine, paths, [])
    if artifact := engine.artifacts.filter(path__in=named).first():
        raise ConflictError(f"{artifact} is an artifact of {engine}, which is always tracked.")
    if new := [path for path in named if path not in engine.untracked]:
        engine.untracked = sorted([*engine.untracked, *new])
        engine.save(update_fields=["untracked"])
        actor.log("untrack", f"engine {engine}", ", ".join(new), reason=reason)
    return engine


def _rehash(artifact: Artifact) -> bool:
    """True if the object's hash has changed."""
    try:
        digest = digests.of(Path(artifact.path))
    except OSError as error:
        raise ConflictError(
            f"Cannot read artifact {artifact}: {error.strerror}. Accept its changes on a host "
            "that has it."
        ) from None
    changed = digest.sha256 != artifact.sha256
    artifact.sha256, artifact.signature = digest.sha256, digest.signature
    return changed
