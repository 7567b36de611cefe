"""Pin engines' files, to notice when a program is rebuilt in place or a file is replaced.

A pin is the hashes of an engine's files on one host. Each host pins the files at its first use of
the engine. `copies` compares the pins of different hosts.
"""

import socket
from collections.abc import Iterable, Sequence

from django.db import transaction

from registry.models import Engine, Pin
from registry.models.compiled import matching
from registry.services import copies, file_checks, named_files


def draft(engine: Engine, apart_from: Iterable[str]) -> Pin | None:
    """Return an unsaved pin of the engine's files on this host, without the paths `apart_from`.

    Return None if the engine's files are meant to change, or if this host lacks its program.
    """
    if engine.learns or (files := file_checks.snapshot(engine, apart_from, {})) is None:
        return None
    return Pin(engine=engine, host=socket.gethostname(), files=files)


def here(engines: Iterable[Engine]) -> dict[str, Pin]:
    """Return this host's existing pins for `engines`, by engine ID."""
    found = matching(Pin, engine__in=frozenset(engine.pk for engine in engines))
    return {pin.engine_id: pin for pin in found if pin.host == socket.gethostname()}


def use(engines: Iterable[Engine]) -> dict[str, Pin]:
    """Return this host's pins by engine ID, first pinning the engines that are new to this host.

    Call this before starting an engine, since it may write files that its command names. Training
    and stateful engines are left out. An engine whose program this host lacks gets no new pin.
    """
    fixed = {engine for engine in engines if not engine.learns}
    pins = here(fixed)
    unused = [engine for engine in fixed if engine.pk not in pins or not pins[engine.pk].used]
    for engine in unused:
        pin = pins.get(engine.pk)
        paths = [artifact.path for artifact in engine.artifacts.all()]
        new = file_checks.snapshot(engine, paths, pin.files if pin else {})
        if new is not None:
            pins[engine.pk] = first_use(engine.pk, new, socket.gethostname())
    return pins


@transaction.atomic
def first_use(engine_id: str, files: file_checks.Pinned, host: str, *, anew: bool = False) -> Pin:
    """Add `files` to the engine's pin on `host`, and return the pin.

    A file that is already pinned keeps its hash, so the first process to get here wins. The pin is
    marked as used if this copy may play. With `anew`, `files` replace the pinned ones, unless
    `host` is the engine's first host. That is for a host whose copy has changed.
    """
    engine = Engine.objects.select_for_update(no_key=True).named(engine_id)
    pin, _ = engine.pins.get_or_create(host=host, defaults={"files": {}})
    pins = list(engine.pins.all())
    files = without_output(files, pin, pins)
    kept = pin.files
    if anew and pin != pins[0]:
        # This host keeps its pins of modules that no earlier host has loaded, since it is the first
        # host for those.
        earlier = set().union(*(other.files for other in pins[: pins.index(pin)]))
        own = filter(named_files.is_module, kept.keys() - earlier if pin.used else ())
        kept = {name: kept[name] for name in own}
    pin.files = {**files, **kept}
    # A copy that differs is never started, so it writes no output and its pin stays unused.
    pin.used = pin.used or not copies.differences(engine, pin, pins)
    pin.save(update_fields=["files", "used"])
    return pin


def without_output(files: file_checks.Pinned, pin: Pin, pins: Sequence[Pin]) -> file_checks.Pinned:
    """Return `files` without those that the engine may have written itself on the pin's host.

    Those are the files that are new since the pin's first use. An agent's module is never output,
    though it may be loaded for the first time in any game. `pins` are all of the engine's.
    """
    if not pin.used:
        return files
    known = set(pin.files).union(*(copies.allowed(pins) if pin != pins[0] else ()))
    return {n: file for n, file in files.items() if n in known or named_files.is_module(n)}


def reopen(engine_id: str) -> None:
    """Mark the engine's pins as unused, so that files that appear later are still pinned.

    Call this when the engine's first start has failed, perhaps because an input file was missing.
    """
    Pin.objects.filter(engine=engine_id).update(used=False)


def changes(engine: Engine, pin: Pin) -> list[str]:
    """Compare the engine's files on this host with the hashes that `pin` has recorded.

    Return a phrase such as `/opt/x has changed` for each difference. The list is also empty if this
    host lacks the engine's program altogether.
    """
    return file_checks.changes(engine, pin.files)
