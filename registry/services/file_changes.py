"""A maintainer's word that an engine plays the same, though a file of it has changed."""

import socket
from collections.abc import Sequence
from pathlib import Path

from django.db import transaction

from registry.errors import ConflictError, InvalidError, NotFoundError
from registry.models import Artifact, Engine, Pin
from registry.services import copies, digests, engines, file_checks, named_files, pins
from registry.services.audit import Actor


def accept(engine_id: str, host: str = "", *, reason: str, actor: Actor) -> Engine:
    """Let the engine play with its files as one host has them. Earlier copies stay allowed.

    By default that is this host if its files have changed, and else the engine's first host.
    """
    if not reason.strip():
        raise InvalidError(
            "Say why the engine plays the same: the reason is kept in the audit log."
        )
    engine, here = Engine.objects.named(engine_id), socket.gethostname()
    tracked = list(engine.artifacts.exclude(path="")) if host in ("", here) else []
    changed = [f"{artifact} has changed" for artifact in tracked if _rehash(artifact)]
    pin = _pin_meant(engine, host, changed_here=bool(changed))
    now = None
    if pin and pin.host == here:
        changed += pins.changes(engine, pin)
        now = file_checks.snapshot_anew(engine, (one.path for one in tracked), pin.files)
    with transaction.atomic():
        engine.honours_nodes = None
        engine.save(update_fields=["honours_nodes"])
        Artifact.objects.bulk_update(tracked, ["sha256", "signature"])
        if pin:
            changed += _accept_pin(engine, pin, now)
        actor.log("accept changes", f"engine {engine}", "; ".join(changed), reason=reason)
    return engine


def _pin_meant(engine: Engine, host: str, *, changed_here: bool) -> Pin | None:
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


def _accept_pin(engine: Engine, pin: Pin, now: file_checks.Pinned | None) -> list[str]:
    """`now` has the files if they are on this host. Returns lines for the audit log."""
    every = list(engine.pins.all())
    before, told = pin.files, []
    if now is not None:
        pin.files = pins.without_output(now, pin, every)
    if pin != every[0]:
        told = [f"on {pin.host}, {one}" for one in copies.differences(engine, pin, every)]
        copies.keep_alike(engine, pin, every)
        if told:
            told.append(copies.FOR_EVERY_ENGINE)
    elif now is None:
        pin.files, pin.used, told = {}, False, [f"{pin.host} pins anew at its next use"]
    # The first host's files are allowed as such, so it is their earlier state that is kept.
    copy = before if pin == every[0] else pin.files
    if copy not in pin.accepted and (copy or pin != every[0]):
        pin.accepted.append(copy)
    pin.save()
    if pin == every[0]:
        _forget_late_modules(every[1:], before)
    elif now is None and not told:
        _forget_late_modules([pin], every[0].files)
    return told


def _forget_late_modules(others: list[Pin], first: file_checks.Pinned) -> None:
    """Let these hosts pin anew the modules that they have loaded and the first host has not."""
    for pin in others:
        late = set(filter(named_files.is_module, pin.files.keys() - first.keys()))
        pin.files = {name: file for name, file in pin.files.items() if name not in late}
        pin.save(update_fields=["files"])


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
