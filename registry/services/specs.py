"""What a user asks a new engine to be, and what a clone takes from its parent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from registry import commandline
from registry.conditions import Given
from registry.errors import InvalidError
from registry.models import Build, Engine
from registry.services.store import StoredFile
from registry.text import require_line

Option = tuple[str, str]


@dataclass(frozen=True)
class EngineSpec:
    """A new engine. None is the default, or for a clone the parent's value."""

    id: str
    command: str | None = None
    name: str | None = None
    pool: str | None = None
    rating: float | None = None
    options: Sequence[Option] = ()
    complete: bool = False
    """It names all of a clone's options and files, so none come from the parent."""
    workdir: str | None = None
    artifacts: Sequence[str] | None = None
    """Paths on this host, relative to the working directory."""
    stored: Sequence[StoredFile] = ()
    """Artifacts that are in the store already."""
    store: bool = False
    """Play with copies in the store: of `artifacts`, or else of the files that it names."""
    untracked: Sequence[str] = ()
    """Paths that it names and that may change, relative to the working directory."""
    training: bool | None = None
    stateful: bool | None = None
    max_parallel: int | None = None
    enabled: bool = True
    limit: Given | None = None
    """A search limit of its own. An empty one drops the parent's."""
    build: Build | None = None
    step: int | None = None
    meta: Mapping[str, str] = field(default_factory=dict)
    """These two describe one version, so no clone inherits them."""


def inherit(source: Engine, spec: EngineSpec) -> EngineSpec:
    """Fill what a spec leaves open from its parent."""
    stateful = source.stateful if spec.stateful is None else spec.stateful
    cap = source.max_parallel if stateful == source.stateful else None
    spec = replace(
        spec,
        command=source.command if spec.command is None else spec.command,
        pool=spec.pool or source.pool.name,
        workdir=source.workdir if spec.workdir is None else spec.workdir,
        training=source.training if spec.training is None else spec.training,
        stateful=stateful,
        limit=source.limit if spec.limit is None else spec.limit,
        build=source.build,
        max_parallel=cap if spec.max_parallel is None else spec.max_parallel,
    )
    if spec.complete:
        return spec
    return _with_files(source, replace(spec, options=changed_options(source.options, spec.options)))


def changed_options(options: Sequence[Option], changes: Sequence[Option]) -> list[Option]:
    """An option that is named again changes in place, since their order can matter."""
    given = {name.casefold(): (name, value) for name, value in changes}
    known = {name.casefold() for name, _ in options}
    kept = [given.get(name.casefold(), (name, value)) for name, value in options]
    return kept + [(name, value) for name, value in changes if name.casefold() not in known]


def _with_files(source: Engine, spec: EngineSpec) -> EngineSpec:
    """The parent's tracked files unless others are named, and the stored ones still in use.
    A new file replaces the parent's of the same name."""
    new = {file.name for file in spec.stored} | {Path(p).name for p in spec.artifacts or ()}
    files = [file for file in source.artifacts.all() if file.name not in new]
    used = placeholders(spec.command or "", spec.options)
    stored = [StoredFile(f.name, f.sha256) for f in files if f.stored and f.name in used]
    tracked = [file.path for file in files if not file.stored]
    artifacts = tracked if spec.artifacts is None else spec.artifacts
    return replace(spec, artifacts=artifacts, stored=[*stored, *spec.stored])


def placeholders(command: str, options: Sequence[Option]) -> set[str]:
    words = [*commandline.split(command), *(value for _, value in options)]
    return {name for word in words for name in commandline.artifact_names(word)}


def parse_option(text: str) -> Option:
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidError(f"Write the option {text!r} as NAME=VALUE, or NAME= for a button.")
    return checked_option(name.strip(), value.strip())


def parse_meta(texts: Sequence[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise InvalidError(f"Write the meta entry {text!r} as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (t.partition("=") for t in texts)}


def checked_option(name: str, value: str) -> Option:
    if not name.strip() or "=" in name:
        raise InvalidError("An option needs a name without `=`: write NAME=VALUE.")
    return require_line(name, "An option's name", 200), require_line(value, name, 4096)
