"""Noticing that a program was rebuilt in place, or that a file it reads was replaced.

Each host pins its files at first use. `copies` compares the pins of different hosts.
"""

import socket
from collections.abc import Iterable, Sequence

from django.db import transaction

from registry.models import Engine, Pin
from registry.models.compiled import matching
from registry.services import copies, file_checks, named_files


def draft(engine: Engine, apart_from: Iterable[str]) -> Pin | None:
    """An unsaved pin of its files as they are here now, apart from paths that are tracked already.

    None for an engine whose files are meant to change, and on a host without its program.
    """
    if engine.learns or (files := file_checks.snapshot(engine, apart_from, {})) is None:
        return None
    return Pin(engine=engine, host=socket.gethostname(), files=files)


def here(engines: Iterable[Engine]) -> dict[str, Pin]:
    found = matching(Pin, engine__in=frozenset(engine.pk for engine in engines))
    return {pin.engine_id: pin for pin in found if pin.host == socket.gethostname()}


def use(engines: Iterable[Engine]) -> dict[str, Pin]:
    """This host's pins by engine ID, made now for those that are used for the first time.

    Call it before an engine is started, which may write files that its command names.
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
    """Add the files that have appeared since registration. The first process to get here wins.

    With `anew`, the files replace those of a host other than the first, whose copy has changed.
    """
    engine = Engine.objects.select_for_update(no_key=True).named(engine_id)
    pin, _ = engine.pins.get_or_create(host=host, defaults={"files": {}})
    pins = list(engine.pins.all())
    files = without_output(files, pin, pins)
    kept = pin.files
    if anew and pin != pins[0]:
        # For a module that no earlier host has loaded, this host is the first.
        earlier = set().union(*(one.files for one in pins[: pins.index(pin)]))
        own = filter(named_files.is_module, kept.keys() - earlier if pin.used else ())
        kept = {name: kept[name] for name in own}
    pin.files = {**files, **kept}
    # A copy that differs is not started, so it writes nothing.
    pin.used = pin.used or not copies.differences(engine, pin, pins)
    pin.save(update_fields=["files", "used"])
    return pin


def without_output(files: file_checks.Pinned, pin: Pin, pins: Sequence[Pin]) -> file_checks.Pinned:
    """Leave out what the engine may have written itself since its first use on the pin's host.

    An agent's module is never output, though it may be loaded for the first time in any game.
    """
    if not pin.used:
        return files
    known = set(pin.files).union(*(copies.allowed(pins) if pin != pins[0] else ()))
    return {n: file for n, file in files.items() if n in known or named_files.is_module(n)}


def reopen(engine_id: str) -> None:
    """Its first use failed, maybe for want of a file. One that appears now is still an input."""
    Pin.objects.filter(engine=engine_id).update(used=False)


def changes(engine: Engine, pin: Pin) -> list[str]:
    return file_checks.changes(engine, pin.files)
