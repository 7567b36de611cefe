"""Registering engines and changing what may change about them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import IntegrityError, transaction

from registry import commandline
from registry.errors import ConflictError, InvalidError
from registry.models import DEFAULT_POOL, MAX_ID_LENGTH, START_RATING, Artifact, Engine
from registry.services import digests, pools, store
from registry.services.audit import Actor
from registry.services.store import StoredFile
from registry.text import require_line

MAX_RATING = 100_000
MAX_PARALLEL = 100_000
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
    """Copy `artifacts` into the store and play with the copies."""
    training: bool | None = None
    stateful: bool | None = None
    max_parallel: int | None = None
    enabled: bool = True


def register(design: Design, *, actor: Actor) -> Engine:
    return save(*build(design), action="register", actor=actor)


def clone(source_id: str, design: Design, *, inherit_rating: bool = False, actor: Actor) -> Engine:
    """A new version with a parent link and an empty history."""
    source = Engine.objects.named(source_id)
    if inherit_rating:
        if design.rating is not None:
            raise InvalidError("Give a rating or inherit the parent's, not both.")
        design = replace(design, rating=source.rating)
    return save(*build(inherit(source, design), source), action="clone", actor=actor)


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
    used = _placeholders(design.command or "", design.options)
    stored = [StoredFile(f.name, f.sha256) for f in files if f.stored and f.name in used]
    tracked = [file.path for file in files if not file.stored]
    artifacts = tracked if design.artifacts is None else design.artifacts
    return replace(design, artifacts=artifacts, stored=[*stored, *design.stored])


def _placeholders(command: str, options: Sequence[Option]) -> set[str]:
    words = [*commandline.split(command), *(value for _, value in options)]
    return {name for word in words for name in commandline.artifact_names(word)}


def build(design: Design, parent: Engine | None = None) -> tuple[Engine, list[Artifact]]:
    """Check a design and hash or store its files, outside any transaction."""
    require_new_id(design.id)
    rating = START_RATING if design.rating is None else design.rating
    if not abs(rating) <= MAX_RATING:
        raise InvalidError(f"The rating must be a number from -{MAX_RATING} to {MAX_RATING}.")
    engine = Engine(
        id=design.id,
        pool=pools.resolve(design.pool or DEFAULT_POOL),
        name=require_line(design.name or design.id, "The name", MAX_ID_LENGTH),
        command=design.command or "",
        options=[_checked_option(name, value) for name, value in design.options],
        workdir=require_line(design.workdir or "", "The working directory", 4096),
        rating=rating,
        initial_rating=rating,
        enabled=design.enabled,
        training=bool(design.training),
        stateful=bool(design.stateful),
        max_parallel=_checked_cap(design.max_parallel, stateful=bool(design.stateful)),
        parent=parent,
    )
    commandline.split(engine.command)
    if engine.workdir and not Path(engine.workdir).is_absolute():
        raise InvalidError(f"The working directory {engine.workdir} must be a full path.")
    return engine, _artifacts(engine, design)


@transaction.atomic
def save(engine: Engine, artifacts: list[Artifact], *, action: str, actor: Actor) -> Engine:
    try:
        engine.save(force_insert=True)
    except IntegrityError:
        raise _taken(engine.id) from None
    Artifact.objects.bulk_create(artifacts)
    origin = f"from {engine.parent_id}: " if engine.parent_id else ""
    actor.did(action, f"engine {engine.id}", origin + engine.command)
    return engine


@transaction.atomic
def update(
    engine_id: str,
    *,
    name: str | None = None,
    enabled: bool | None = None,
    max_parallel: int | None = None,
    reason: str = "",
    actor: Actor,
) -> Engine:
    engine = Engine.objects.select_for_update(no_key=True).named(engine_id)
    changes: dict[str, object] = {}
    if name is not None:
        changes["name"] = require_line(name or engine.id, "The name", MAX_ID_LENGTH)
    if max_parallel is not None:
        changes["max_parallel"] = _checked_cap(max_parallel, stateful=engine.stateful)
    if enabled is not None:
        changes["enabled"] = enabled
    if not changes:
        raise InvalidError("Nothing to change. Give a name, a cap, or whether it is enabled.")
    if enabled and not engine.command:
        raise ConflictError(
            f"{engine} is known only from imported games and has no command. Make a playable "
            f"version with `clone {engine} NEW --command CMD`."
        )
    Engine.objects.filter(pk=engine_id).update(**changes)
    action = "update" if changes.keys() != {"enabled"} else "enable" if enabled else "disable"
    detail = ", ".join(f"{key}={value}" for key, value in changes.items())
    actor.did(action, f"engine {engine}", detail, reason=reason)
    engine.refresh_from_db()
    return engine


def require_id(engine_id: str) -> None:
    require_line(engine_id, "An engine's ID", MAX_ID_LENGTH)
    if engine_id.split() != [engine_id]:
        raise InvalidError(f"An engine's ID is one word without whitespace, unlike {engine_id!r}.")


def require_new_id(engine_id: str) -> None:
    require_id(engine_id)
    if {".", ".."} & set(engine_id.split("/")):
        raise InvalidError(f"{engine_id} cannot be part of a web address. Choose another ID.")
    if Engine.objects.filter(pk=engine_id).exists():
        raise _taken(engine_id)


def parse_option(text: str) -> Option:
    name, equals, value = text.partition("=")
    if not equals:
        raise InvalidError(f"Write the option {text!r} as NAME=VALUE, or NAME= for a button.")
    return name.strip(), value.strip()


def _taken(engine_id: str) -> ConflictError:
    return ConflictError(
        f"Engine {engine_id} exists already, and an ID stands for one fixed way of playing. "
        f"Choose another, or use `clone {engine_id} NEW`."
    )


def _checked_option(name: str, value: str) -> list[str]:
    if not name.strip() or "=" in name:
        raise InvalidError("An option needs a name without `=`: write NAME=VALUE.")
    return [require_line(name, "An option's name", 200), require_line(value, name, 4096)]


def _checked_cap(cap: int | None, *, stateful: bool) -> int:
    if stateful and cap not in (None, 1):
        raise InvalidError("A stateful engine plays one game at a time: its cap must be 1.")
    if not 0 <= (cap or 0) <= MAX_PARALLEL:
        raise InvalidError(f"The cap must be from 0 (no cap) to {MAX_PARALLEL}.")
    return 1 if stateful else cap or 0


def _artifacts(engine: Engine, design: Design) -> list[Artifact]:
    given = (require_line(path, "An artifact's path", 4096) for path in design.artifacts or ())
    paths = list(dict.fromkeys(Path(engine.workdir, path).absolute() for path in given))
    found = [_tracked(engine, path) for path in paths]
    if design.store:
        if not paths and not design.stored:
            raise InvalidError("There is nothing to store. Name the files with --artifact.")
        if engine.stateful:
            raise InvalidError(
                "A stateful engine writes to its files, and stored ones never change. Register it "
                "without --store, and make fixed versions with `freeze`."
            )
        _point_at_copies(engine, paths)
    local, uploaded = [path.name for path in paths], [file.name for file in design.stored]
    _require_named(engine, local + uploaded, local + uploaded if design.store else uploaded)
    inherited = engine.parent.artifacts.filter(path="") if engine.parent else []
    for sha256 in {file.sha256 for file in design.stored} - {file.sha256 for file in inherited}:
        store.open_stored(sha256).close()
    stored = [*design.stored, *map(store.put_file, paths if design.store else ())]
    copies = [Artifact(engine=engine, name=file.name, sha256=file.sha256) for file in stored]
    return copies if design.store else found + copies


def _tracked(engine: Engine, path: Path) -> Artifact:
    try:
        digest = digests.of(path)
    except OSError as error:
        raise InvalidError(f"Cannot read artifact {path}: {error.strerror}.") from None
    return Artifact(engine=engine, name=path.name, path=str(path), **vars(digest))


def _point_at_copies(engine: Engine, paths: list[Path]) -> None:
    """Turn every mention of these files in the command and options into its placeholder."""
    placeholders = {os.path.realpath(path): f"{{artifact:{path.name}}}" for path in paths}

    def rewrite(word: str) -> str:
        return commandline.replace_path(
            word, engine.workdir, lambda path: placeholders.get(os.path.realpath(path))
        )

    engine.command = commandline.join([rewrite(word) for word in commandline.split(engine.command)])
    engine.options = [[name, rewrite(value)] for name, value in engine.options]


def _require_named(engine: Engine, names: list[str], stored: list[str]) -> None:
    """Each placeholder must mean one file, and a stored file must be the one that is played."""
    used = _placeholders(engine.command, engine.options)
    for name in sorted(used):
        if names.count(name) != 1:
            raise InvalidError(
                f"{{artifact:{name}}} must match the file name of exactly one artifact "
                f"(there are: {', '.join(names) or 'none'})."
            )
    for name in stored:
        if name not in used:
            raise InvalidError(
                f"Nothing tells {engine} to read the stored copy of {name}. Write "
                f"{{artifact:{name}}} in its command or in an option."
            )
