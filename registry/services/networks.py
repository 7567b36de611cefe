"""Keep a source's network files, and make versions of an engine that play with other networks."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from registry.errors import ConflictError, InvalidError, NotFoundError
from registry.inputs.text import some
from registry.models import MAX_ID_LENGTH, Engine, Network, Source
from registry.services import engines, git_lfs, store
from registry.services.audit import Actor
from registry.services.specs import EngineSpec, inherit
from registry.services.store import StoredFile

_STORED = re.compile(
    r"(?P<sha256> [0-9a-f]{64} ) (?: / (?P<name> .+ ) )?  # HASH/new.nnue", re.VERBOSE
)


class Named(NamedTuple):
    """A stored file, and the NAME under which `{artifact:NAME}` is to refer to it."""

    name: str
    file: StoredFile

    @property
    def artifact(self) -> StoredFile:
        """The stored file, renamed to `name`."""
        return replace(self.file, name=self.name)

    def __str__(self) -> str:
        """Return `NAME=HASH/FILE`, the form in which a request refers to the file."""
        return f"{self.name}={self.file.sha256}/{self.file.name}"


def as_named(files: Iterable[StoredFile]) -> list[Named]:
    """Pair each stored file with its own name as the artifact's NAME."""
    return [Named(file.name, file) for file in files]


def split(text: str) -> tuple[str, str]:
    """Split `NAME=FILE` into its parts. The name is empty if the text has none."""
    name, equals, file = text.partition("=")
    return (name, file) if equals and "/" not in name else ("", text)


def on_disk(text: str) -> Named | None:
    """Store and return the local file that `[NAME=]PATH` names. Return None if it is missing."""
    name, path = ("", text) if Path(text).exists() else split(text)
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (it leaves an unknown user's name alone)
    return Named(name, store.put_file(file)) if path and file.exists() else None


def keep(source: Source, files: Iterable[StoredFile], *, actor: Actor) -> list[Network]:
    """Add stored `files` to the source's networks, and return their rows.

    A file that is already listed keeps its first name. Raise InvalidError for a Git LFS pointer.
    Unlike `add`, this writes nothing to the audit log.
    """
    kept = []
    for file in files:
        with store.open_stored(file.sha256) as content:
            git_lfs.require_no_pointer(file.name, content)
        new = {"name": file.name, "added_by": actor.name}
        kept.append(source.networks.get_or_create(sha256=file.sha256, defaults=new)[0])
    return kept


def add(source: Source, file: StoredFile, *, actor: Actor) -> Network:
    """Add one stored file to the source's networks, log that, and return the network."""
    if file.directory:
        raise InvalidError(f"A network is a file, and {file.name} is a directory.")
    [network] = keep(source, [file], actor=actor)
    actor.log("add network", f"source {source}", f"{file.name}: {file.sha256}")
    return network


def with_files(engine: Engine, texts: Sequence[str], *, actor: Actor) -> Engine:
    """Return the version of `engine` that plays with other files, and register it if it is new.

    Each text is `[NAME=]FILE`, where FILE is a stored file's hash or one of the source's networks.
    NAME is the artifact to replace. If no file differs, return `engine` itself. Files that differ
    are also added to the source's networks.
    """
    source, own = Source.objects.of(engine), files_of(engine)
    named = [
        Named(_artifact_to_replace(engine, own, name), _find(file, source))
        for name, file in map(split, texts)
    ]
    if len({given.name for given in named}) < len(named):
        raise InvalidError(f"Two files are given for one artifact of {engine}.")
    if not (changed := [given for given in named if own[given.name] != given.file.sha256]):
        return engine
    if source:
        keep(source, [given.file for given in changed], actor=actor)
    wanted = own | {given.name: given.file.sha256 for given in changed}
    stem = re.sub(r"[^\w.-]+", "-", Path(changed[0].file.name).stem)[:40]
    first = f"{engine.pk[: MAX_ID_LENGTH - 60]}+{stem}.{changed[0].file.sha256[:6]}"
    for engine_id in (first if number == 1 else f"{first}.{number}" for number in count(1)):
        if not (earlier := Engine.objects.filter(pk=engine_id).first()):
            break
        if earlier.parent_id == engine.pk and files_of(earlier) == wanted:
            return earlier
    spec = inherit(engine, EngineSpec(engine_id, stored=[given.artifact for given in changed]))
    version = engines.save(engines.build(spec, engine), action="clone", actor=actor)
    engines.note_registered(version)
    return version


def files_of(engine: Engine) -> dict[str, str]:
    """Return the hash of each file that an engine is built or played with, by its name."""
    of_build = engine.build.files if engine.build else {}
    return of_build | {artifact.name: artifact.sha256 for artifact in engine.artifacts.all()}


def _artifact_to_replace(engine: Engine, own: dict[str, str], name: str) -> str:
    """Return the name of the artifact in `own` to replace.

    `name` may be empty if there is only one.
    """
    if name in own or (not name and len(own) == 1):
        return name or min(own)
    if not own:
        raise ConflictError(
            f"{engine} has no artifact to replace. Register the engine or its source with "
            "--artifact, and write {artifact:NAME} where the file is read."
        )
    problem = f"has no artifact {name}" if name else "has several artifacts"
    raise InvalidError(f"{engine} {problem}. Write NAME=FILE with one of {some(sorted(own), 10)}.")


def _find(text: str, source: Source | None) -> StoredFile:
    """Return the stored file that `text` means: a full hash, or a network's name or hash prefix."""
    known = list(source.networks.all()) if source else []
    if stored := _STORED.fullmatch(text):
        store.open_stored(sha256 := stored["sha256"]).close()
        names = (network.name for network in known if network.sha256 == sha256)
        return StoredFile(stored["name"] or next(names, "file"), sha256)
    found = [
        network
        for network in known
        if network.name == text or (text[5:] and network.sha256.startswith(text))
    ]
    if not found:
        listed = (
            f" Those of {source} are {some([network.name for network in known], 10)}."
            if known
            else ""
        )
        raise NotFoundError(f"{text} is neither a file nor a stored network.{listed}")
    if found[1:]:
        hashes = some([network.sha256[:10] for network in found])
        raise InvalidError(f"Several networks are called {text}. Name one by its hash: {hashes}.")
    return StoredFile(found[0].name, found[0].sha256)
