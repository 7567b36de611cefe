"""Noticing that a program was rebuilt in place, or that a file it reads was replaced.

One program has different builds on different hosts, so each host pins its own at first use.
"""

import socket
from collections import defaultdict
from collections.abc import Iterable

from django.db import transaction

from registry.models import Artifact, Engine, Pin, bulk
from registry.services import file_checks, named_files


def draft(engine: Engine, apart_from: Iterable[str]) -> Pin | None:
    """An unsaved pin of its files as they are here now, apart from paths that are tracked already.

    None for an engine whose files are meant to change, and on a host without its program.
    """
    if engine.learns or (files := file_checks.snapshot(engine, apart_from, {})) is None:
        return None
    return Pin(engine=engine, host=socket.gethostname(), files=files)


def here(engines: Iterable[Engine]) -> dict[str, Pin]:
    found = bulk(Pin).rows_with("engine_id", *(engine.pk for engine in engines))
    return {pin.engine_id: pin for pin in found if pin.host == socket.gethostname()}


def use(engines: Iterable[Engine]) -> dict[str, Pin]:
    """This host's pins by engine ID, made now for those that are used for the first time.

    Call it before an engine is started, which may write files that its command names.
    """
    fixed = {engine for engine in engines if not engine.learns}
    pins = here(fixed)
    unused = [engine for engine in fixed if engine.pk not in pins or not pins[engine.pk].used]
    paths = defaultdict(list)
    for artifact in bulk(Artifact).rows_with("engine_id", *(engine.pk for engine in unused)):
        paths[artifact.engine_id].append(artifact.path)
    for engine in unused:
        pin = pins.get(engine.pk)
        new = file_checks.snapshot(engine, paths[engine.pk], pin.files if pin else {})
        if new is not None:
            pins[engine.pk] = first_use(engine.pk, new, socket.gethostname())
    return pins


def first_use(engine_id: str, files: file_checks.Pinned, host: str) -> Pin:
    """Add the files that have appeared since registration. The first process to get here wins."""
    pin, _ = Pin.objects.get_or_create(
        engine_id=engine_id, host=host, defaults={"files": files, "used": True}
    )
    if not pin.used:
        Pin.objects.filter(pk=pin.pk, used=False).update(files={**files, **pin.files}, used=True)
        pin.refresh_from_db()
    # An agent may load a module for the first time in any game.
    if modules := {n: files[n] for n in files.keys() - pin.files if named_files.is_module(n)}:
        with transaction.atomic():
            pin = Pin.objects.select_for_update().get(pk=pin.pk)
            pin.files = modules | pin.files
            pin.save(update_fields=["files"])
    return pin


def reopen(engine_id: str) -> None:
    """Its first use failed, maybe for want of a file. One that appears now is still an input."""
    Pin.objects.filter(engine=engine_id).update(used=False)


def changes(engine: Engine, pin: Pin) -> list[str]:
    return file_checks.changes(engine, pin.files)


def require_unchanged(engines: Iterable[Engine]) -> None:
    by_id = {engine.pk: engine for engine in engines}
    for engine_id, pin in sorted(use(by_id.values()).items()):
        file_checks.require_pinned(engine_id, by_id[engine_id], pin.files)
