"""Noticing that a program was rebuilt in place, or that a file it reads was replaced.

One program has different builds on different hosts, so each host pins its own at first use.
"""

import socket
from collections.abc import Iterable
from pathlib import Path

from registry.errors import ConflictError, TooLargeError
from registry.models import Engine, Pin
from registry.services import digests, named_files


def draft(engine: Engine, apart_from: Iterable[str]) -> Pin | None:
    """An unsaved pin of its files as they are here now, apart from paths that are tracked already.

    None for an engine whose files are meant to change, and on a host without its program.
    """
    if engine.learns or named_files.lacks_program(engine):
        return None
    tracked_already = set(map(Path, apart_from))
    files = {
        name: {"path": str(path), **vars(digest)}
        for name, path in named_files.find(engine).items()
        if path not in tracked_already and (digest := _digest(path))
    }
    return Pin(engine=engine, host=socket.gethostname(), files=files)


def here(engines: Iterable[Engine]) -> dict[str, Pin]:
    found = Pin.objects.filter(engine__in=engines, host=socket.gethostname())
    return {pin.engine_id: pin for pin in found}


def use(engines: Iterable[Engine]) -> dict[str, Pin]:
    """This host's pins by engine ID, made now for those that are used for the first time.

    Call it before an engine is started, which may write files that its command names.
    """
    fixed = {engine for engine in engines if not engine.learns}
    pins = here(fixed)
    for engine in fixed:
        pin = pins.get(engine.pk)
        if pin and pin.used:
            continue
        tracked = [artifact.path for artifact in engine.artifacts.all()]
        if pin:
            tracked += [file["path"] for file in pin.files.values()]
        if now := draft(engine, tracked):
            pins[engine.pk] = _first_use(now)
    return pins


def changes(engine: Engine, pin: Pin) -> list[str]:
    """What differs from the pin, as in `/opt/engine has changed`."""
    if not pin.files or named_files.lacks_program(engine):
        # A host that has lost the program cannot play at all, and says that for itself.
        return []
    found, now = [], named_files.find(engine)
    for name, pinned in pin.files.items():
        if named_files.is_untracked(engine, Path(pinned["path"])):
            continue
        known = digests.Digest(pinned["sha256"], pinned["signature"])
        if name not in now or not (digest := _digest(now[name], known)):
            found.append(f"{pinned['path']} is missing")
        elif digest.sha256 != known.sha256:
            found.append(f"{now[name]} has changed")
    return found


def require_unchanged(engines: Iterable[Engine]) -> None:
    by_id = {engine.pk: engine for engine in engines}
    for engine_id, pin in sorted(use(by_id.values()).items()):
        if found := changes(by_id[engine_id], pin):
            raise ConflictError(
                f"{' and '.join(found)} since {engine_id} was first seen on {pin.host}, and an ID "
                f"stands for one fixed way of playing. {ways_out(engine_id)} For a file such as a "
                f"log, use `update {engine_id} --untracked PATH` or `register --untracked PATH`."
            )


def ways_out(engine_id: str) -> str:
    return (
        "Restore the file, and register versions with --store to keep a copy of each. Or make the "
        f"new file a new version with `clone {engine_id} NEW` and `disable {engine_id}`. If it "
        f"plays just the same, use `update {engine_id} --accept-changes --reason TEXT`."
    )


def _first_use(now: Pin) -> Pin:
    """Add the files that have appeared since registration. The first process to get here wins."""
    pin, _ = Pin.objects.get_or_create(
        engine=now.engine, host=now.host, defaults={"files": now.files, "used": True}
    )
    if not pin.used:
        Pin.objects.filter(pk=pin.pk, used=False).update(files=now.files | pin.files, used=True)
        pin.refresh_from_db()
    return pin


def _digest(path: Path, known: digests.Digest | None = None) -> digests.Digest | None:
    """None for a file that cannot be read. One too large to hash goes by its size and time."""
    try:
        try:
            return digests.of(path, known)
        except TooLargeError:
            info = path.stat()
            return digests.Digest(f"{info.st_size}:{info.st_mtime_ns}", "")
    except OSError:
        return None
