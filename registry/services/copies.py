"""Comparing each host's copy of an engine with that of the host that had it first.

A copy may play if its pinned files are those of the first host, or those of a copy that a
maintainer has accepted. Only stored hashes are compared, so the first host need not be alive.
"""

from collections.abc import Sequence
from pathlib import Path

from registry.errors import Notice, Remedy
from registry.models import Engine, Pin
from registry.services import named_files
from registry.services.file_checks import Pinned

MOST_FILES_NAMED = 5


def differences(engine: Engine, pin: Pin, pins: Sequence[Pin]) -> list[str]:
    """Return how `pin` differs from the nearest copy that may play, as in `/opt/engine differs`.

    `pins` are all of the engine's, oldest first.
    """
    if pin == pins[0] or engine.learns:
        return []
    # An agent's module is pinned when it is first loaded, which the first host may never do.
    modules = {
        name: file
        for one in reversed(pins)
        for name, file in one.files.items()
        if one.used and named_files.is_module(name)
    }
    compared = (_compare(engine, pin.files, {**modules, **copy}) for copy in allowed(pins))
    return min(compared, key=len)


def allowed(pins: Sequence[Pin]) -> list[Pinned]:
    """Return the copies that may play. A first host that has yet to pin anew has none."""
    first, accepted = pins[0], [copy for pin in pins for copy in pin.accepted]
    return accepted if first.accepted and not first.files else [first.files, *accepted]


def differing(engine: Engine) -> dict[str, list[str]]:
    """Return the differences of each host whose copy may not play, by the host's name."""
    pins = list(engine.pins.all())
    return {pin.host: found for pin in pins if (found := differences(engine, pin, pins))}


def problem(engine: Engine, host: str) -> Notice | None:
    """Return why this host's copy may not play, as a clause, with the ways out."""
    if not (found := differing(engine).get(host)):
        return None
    named = ", ".join(found[:MOST_FILES_NAMED]) + (", …" if len(found) > MOST_FILES_NAMED else "")
    first = engine.pins.all()[0].host
    return Notice(
        f"its copy on {host} is not that on {first}, and no maintainer has accepted it ({named})",
        (accepting(engine.pk, host), Remedy("let a log differ", "untrack", engine=engine)),
    )


def accepting(engine_id: str, host: str) -> Remedy:
    purpose = f"if the copy on {host} plays just the same, accept it"
    return Remedy(purpose, "accept_copy", engine=engine_id, host=host)


def _compare(engine: Engine, ours: Pinned, theirs: Pinned) -> list[str]:
    found = []
    for name in {**theirs, **ours}:
        files = [copy[name] for copy in (ours, theirs) if name in copy]
        if any(named_files.is_untracked(engine, Path(file["path"])) for file in files):
            continue
        if name in ours and name in theirs:
            if ours[name]["sha256"] != theirs[name]["sha256"]:
                found.append(f"{ours[name]['path']} differs")
        elif not named_files.is_module(name):
            found.append(f"{files[0]['path']} is {'extra' if name in ours else 'missing'}")
    return found
