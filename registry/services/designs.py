"""What a user asks a new engine to be, and what a clone takes from its parent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from registry import commandline
from registry.errors import InvalidError
from registry.models import Engine
from registry.services.store import StoredFile

Option = tuple[str, str]


@dataclass(frozen=True)
class Design:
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


def inherit(source: Engine, design: Design) -> Design:
    """Fill what a design leaves open from its parent."""
    stateful = source.stateful if design.stateful is None else design.stateful
    cap = source.max_parallel if stateful == source.stateful else None
    design = replace(
        design,
        command=source.command if design.command is None else design.command,
        pool=design.pool or source.pool.name,
        workdir=source.workdir if design.workdir is None else design.workdir,
        training=source.training if design.training is None else design.training,
        stateful=stateful,
        max_parallel=cap if design.max_parallel is None else design.max_parallel,
    )
    return design if design.complete else _with_files(source, _with_options(source, design))


def _with_options(source: Engine, design: Design) -> Design:
    """An option that is named again changes in place, since their order can matter."""
    given = {name.casefold(): (name, value) for name, value in design.options}
    known = {name.casefold() for name, _ in source.options}
    kept = [given.get(name.casefold(), (name, value)) for name, value in source.options]
    added = [(name, value) for name, value in design.options if name.casefold() not in known]
    return replace(design, options=kept + added)


def _with_files(source: Engine, design: Design) -> Design:
    """The parent's tracked files unless others are named, and the stored ones still in use.
    A new file replaces the parent's of the same name."""
    new = {file.name for file in design.stored} | {Path(p).name for p in design.artifacts or ()}
    files = [file for file in source.artifacts.all() if file.name not in new]
    used = placeholders(design.command or "", design.options)
    stored = [StoredFile(f.name, f.sha256) for f in files if f.stored and f.name in used]
    tracked = [file.path for file in files if not file.stored]
    artifacts = tracked if design.artifacts is None else design.artifacts
    return replace(design, artifacts=artifacts, stored=[*stored, *design.stored])


def placeholders(command: str, options: Sequence[Option]) -> set[str]:
    words = [*commandline.split(command), *(value for _, value in options)]
    return {name for word in words for name in commandline.artifact_names(word)}


def parse_option(text: str) -> Option:
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidError(f"Write the option {text!r} as NAME=VALUE, or NAME= for a button.")
    return name.strip(), value.strip()
