"""Let a maintainer accept changes to an engine's files, or stop tracking some of the files."""

import socket
from collections.abc import Sequence
from pathlib import Path

from django.db import transaction

from registry.errors import ConflictError, InvalidError, NotFoundError
from registry.models import Artifact, Engine, Pin
from registry.services import copies, digests, engines, file_checks, named_files, pins
from registry.services.audit import Actor


def accept(engine_id: str, host: str = "", *, reason: str, actor: Actor) -> Engine:
    """Let the engine play with its files as `host` has them. Earlier pins stay allowed.

    If `host` is this one, the artifacts that are not in the store get new hashes, so their old
    content is refused. If `host` is not the engine's first, its differing files count as equivalent
    for every engine that uses them. In any case, `Engine.honours_nodes` is cleared.

    By default `host` is this host if its files have changed, and otherwise the engine's first host.
    If only other hosts' copies differ, `host` must be given, or ConflictError is raised. `reason`
    is required, and goes into the audit log.
    """
    if not reason.strip():
        raise InvalidError(
            "Say why the engine plays the same: the reason is kept in the audit log."
        )
    engine, here = Engine.objects.named(engine_id), socket.gethostname()
    tracked = list(engine.artifacts.exclude(path="")) if host in ("", here) else []
    changed = [f"{artifact} has changed" for artifact in tracked if _rehash(artifact)]
    pin = _pin_meant(engine, host, changed_here=bool(changed))
    current = None
    if pin and pin.host == here:
        changed += pins.changes(engine, pin)
        current = file_checks.snapshot_anew(engine, (file.path for file in tracked), pin.files)
    with transaction.atomic():
        engine.honours_nodes = None
        engine.save(update_fields=["honours_nodes"])
        Artifact.objects.bulk_update(tracked, ["sha256", "signature"])
        if pin:
            changed += _accept_pin(engine, pin, current)
        actor.log("accept changes", f"engine {engine}", "; ".join(changed), reason=reason)
    return engine


def _pin_meant(engine: Engine, host: str, *, changed_here: bool) -> Pin | None:
    """Return the pin of `host`, or of the default host as `accept` describes. It may be None."""
    by_host = {pin.host: pin for pin in engine.pins.all()}
    if host:
        if host not in by_host:
            known = ", ".join(by_host) or "none yet"
            raise NotFoundError(f"No host {host} has a copy of {engine} (hosts: {known}).")
        return by_host[host]
    own, differing = by_host.get(socket.gethostname()), copies.differing(engine)
    if changed_here or (own and (own.host in differing or pins.changes(engine, own))):
        return own
    if differing:
        raise ConflictError(
            f"Nothing of {engine} has changed on this host, so say whose copy is meant "
            f"(hosts: {', '.join(by_host)}).",
            *(copies.accepting(engine.pk, name) for name in differing),
        )
    return next(iter(by_host.values()), None)


def _accept_pin(engine: Engine, pin: Pin, current: file_checks.Pinned | None) -> list[str]:
    """Accept the copy that `pin` describes, and return lines for the audit log.

    `current` has the files as they are on disk if the pin is this host's, and is None otherwise.
    """
    all_pins = list(engine.pins.all())
    before, lines = pin.files, []
    if current is not None:
        pin.files = pins.without_output(current, pin, all_pins)
    if pin != all_pins[0]:
        lines = [f"on {pin.host}, {change}" for change in copies.differences(engine, pin, all_pins)]
        copies.keep_alike(engine, pin, all_pins)
        if lines:
            lines.append(copies.FOR_EVERY_ENGINE)
    elif current is None:
        pin.files, pin.used, lines = {}, False, [f"{pin.host} pins anew at its next use"]
    # The first host's current files are always allowed, so its previous files are the ones to
    # record as accepted.
    copy = before if pin == all_pins[0] else pin.files
    if copy not in pin.accepted and (copy or pin != all_pins[0]):
        pin.accepted.append(copy)
    pin.save()
    if pin == all_pins[0]:
        _forget_late_modules(all_pins[1:], before)
    elif current is None and not lines:
        _forget_late_modules([pin], all_pins[0].files)
    return lines


def _forget_late_modules(others: list[Pin], first: file_checks.Pinned) -> None:
    """Unpin, on the hosts of `others`, the modules that the first host's files `first` lack.

    Those hosts pin the modules again when they next load them.
    """
    for pin in others:
        late = set(filter(named_files.is_module, pin.files.keys() - first.keys()))
        pin.files = {name: file for name, file in pin.files.items() if name not in late}
        pin.save(update_fields=["files"])


@transaction.atomic
def untrack(engine_id: str, paths: Sequence[str], *, reason: str = "", actor: Actor) -> Engine:
    """Stop checking the engine's files at `paths` for changes, on every host.

    Raise ConflictError if one of them is an artifact, since artifacts are always checked.
    """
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
    """Update the artifact's hash from disk, without saving it, and return whether it changed."""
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
