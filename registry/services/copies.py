"""Compare each host's copy of an engine with that of its first host, which had it first.

A copy may play if its pinned files are those of the first host, or those of a copy that a
maintainer has accepted. Two files that were accepted for one engine count as the same file for
every engine. Only stored hashes are compared, so the first host need not be running.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from registry.errors import Notice, Remedy
from registry.inputs.text import some
from registry.models import AlikeFile, Engine, Pin
from registry.services import named_files
from registry.services.file_checks import Pinned

NOT_ACCEPTED = "no maintainer has accepted it"
FOR_EVERY_ENGINE = "Its files now count as those of the first host for every engine."


class AlikeFiles:
    """A lookup of the files that a maintainer has accepted as equivalent.

    The groups are read from the database once, when they are first needed.
    """

    @cached_property
    def _groups(self) -> dict[str, str]:
        return dict(AlikeFile.objects.values_list("sha256", "group"))

    def group(self, sha256: str) -> str:
        """Return the hash that represents the file's group, or `sha256` itself if it is in none."""
        return self._groups.get(sha256, sha256)

    def match(self, one: str, other: str) -> bool:
        """Return whether two hashes are equal, or belong to files that count as equivalent."""
        return one == other or self.group(one) == self.group(other)


def differences(
    engine: Engine, pin: Pin, pins: Sequence[Pin], alike: AlikeFiles | None = None
) -> list[str]:
    """Return how `pin` differs from the closest copy that may play, as in `/opt/engine differs`.

    An empty list means that this copy may play, as the first host's and any copy of a training or
    stateful engine always may. `pins` are all of the engine's, oldest first.
    """
    if pin == pins[0] or engine.learns:
        return []
    alike, found = alike or AlikeFiles(), []
    theirs = _nearest(engine, pin, pins, alike)
    for name in _unlike(engine, pin.files, theirs, alike):
        how = "is missing" if name not in pin.files else "differs" if name in theirs else "is extra"
        found.append(f"{(pin.files.get(name) or theirs[name])['path']} {how}")
    return found


def incomplete_first(pin: Pin) -> Pin | None:
    """Return the first host's pin if `pin` is the second, and differs only by having more files.

    The first host may then have registered the engine without files that only the workers have,
    which makes its pin a poor reference. Return None otherwise, or if a maintainer has accepted
    changes on the first host.
    """
    first, *others = pin.engine.pins.all()
    if others[:1] != [pin] or first.accepted:
        return None
    unlike = _unlike(pin.engine, pin.files, first.files, AlikeFiles())
    return first if unlike and first.files.keys().isdisjoint(unlike) else None


def keep_alike(engine: Engine, pin: Pin, pins: Sequence[Pin]) -> None:
    """Record that the files of `pin` are equivalent to those of the closest copy that may play.

    The record applies to every engine that uses these files.
    """
    theirs = _nearest(engine, pin, pins, AlikeFiles())
    for name in _unlike(engine, pin.files, theirs, AlikeFiles()):
        if name in pin.files and name in theirs:
            ours, group = (AlikeFiles().group(copy[name]["sha256"]) for copy in (pin.files, theirs))
            AlikeFile.objects.filter(group=ours).update(group=group)
            AlikeFile.objects.update_or_create(sha256=ours, defaults={"group": group})


def allowed(pins: Sequence[Pin]) -> list[Pinned]:
    """Return the files of each copy that may play: the first host's, and every accepted copy.

    The first host's are left out while that host waits to pin its files again.
    """
    first, accepted = pins[0], [copy for pin in pins for copy in pin.accepted]
    return accepted if first.accepted and not first.files else [first.files, *accepted]


def differing(engine: Engine, alike: AlikeFiles | None = None) -> dict[str, list[str]]:
    """Return the differences of each host whose copy may not play, by the host's name."""
    pins = list(engine.pins.all())
    return {pin.host: found for pin in pins if (found := differences(engine, pin, pins, alike))}


def problem(engine: Engine, host: str, alike: AlikeFiles | None = None) -> Notice | None:
    """Return why the engine's copy on `host` may not play, or None if it may.

    The notice's text is a clause for a longer sentence, and comes with remedies. A host that has no
    pin of the engine yet also gives None.
    """
    if not (found := differing(engine, alike).get(host)):
        return None
    first = engine.pins.all()[0].host
    return Notice(
        f"its copy on {host} is not that on {first}, and {NOT_ACCEPTED} ({some(found)})",
        (accepting(engine.pk, host), Remedy("let a log differ", "untrack", engine=engine)),
    )


def accepting(engine_id: str, host: str) -> Remedy:
    """Return the remedy that suggests accepting the engine's copy on `host`."""
    purpose = f"if the copy on {host} plays just the same, accept it"
    return Remedy(purpose, "accept_copy", engine=engine_id, host=host)


def _nearest(engine: Engine, pin: Pin, pins: Sequence[Pin], alike: AlikeFiles) -> Pinned:
    """Return the copy that may play and differs from `pin` in the fewest files."""
    # An agent's module is pinned when it is first loaded, which the first host may never do.
    modules = {
        name: file
        for host_pin in reversed(pins)
        for name, file in host_pin.files.items()
        if host_pin.used and named_files.is_module(name)
    }
    copies = ({**modules, **copy} for copy in allowed(pins))
    return min(copies, key=lambda copy: len(_unlike(engine, pin.files, copy, alike)))


def _unlike(engine: Engine, ours: Pinned, theirs: Pinned, alike: AlikeFiles) -> list[str]:
    """Return the names of the files that could make the two copies play differently."""
    found = []
    for name in {**theirs, **ours}:
        if name in ours and name in theirs:
            if alike.match(ours[name]["sha256"], theirs[name]["sha256"]):
                continue
        elif named_files.is_module(name):
            continue
        paths = [Path(copy[name]["path"]) for copy in (ours, theirs) if name in copy]
        untracked = any(named_files.is_untracked(engine, path) for path in paths)
        if not untracked and not all(map(named_files.is_system_wrapper, paths)):
            found.append(name)
    return found
