"""Registering engines and changing what may change about them."""

from dataclasses import replace
from pathlib import Path

from django.db import IntegrityError, transaction

from registry import commandline
from registry.errors import ConflictError, InvalidError
from registry.models import DEFAULT_POOL, MAX_ID_LENGTH, START_RATING, Artifact, Engine
from registry.services import engine_files, pools
from registry.services.audit import Actor
from registry.services.designs import Design, inherit
from registry.text import require_line

MAX_RATING = 100_000
MAX_PARALLEL = 100_000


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
    return engine, engine_files.build(engine, design)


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
