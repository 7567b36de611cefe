"""Register and clone engines, and update the settings that may change after registration."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import IntegrityError, transaction

from registry.conditions import Conditions, merge
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.inputs import meta
from registry.inputs.options import checked_option
from registry.inputs.text import require_line
from registry.models import (
    DEFAULT_POOL,
    MAX_ID_LENGTH,
    MAX_RATING,
    START_RATING,
    Artifact,
    Engine,
    Pin,
)
from registry.programs import commandline, controllers
from registry.services import audit, builds, engine_files, named_files, pins, pools
from registry.services.audit import Actor
from registry.services.specs import EngineSpec, inherit, program

MAX_STEP = 2**53
MAX_SERIES = 100
MAX_PARALLEL = 100_000
# Two registrations of one ID must agree in every field but these, which can change later.
_CHANGING = (
    *("rating", "enabled", "untracked", "honours_nodes", "held_until", "created_at"),
    *("given_family", "merged_into", "before_merge"),
)
_COMPARED_APART = ("series", "meta")

newly_registered: ContextVar[list[str]] = ContextVar("newly_registered")
"""A list that a caller may set, to collect the IDs of the engines that a request registers
implicitly. The caller can then remove them if the request fails."""


@dataclass(frozen=True)
class Draft:
    """A new engine, checked and with its files hashed, but not yet saved."""

    engine: Engine
    artifacts: list[Artifact]
    pin: Pin | None


def register(spec: EngineSpec, *, actor: Actor) -> Engine:
    """Register the engine that `spec` describes, and return it.

    Registering the very same setup again returns the existing engine, so a script can be retried.
    Raise ConflictError if the ID is taken by a different setup. With `spec.play_on`, the imported
    player with that ID gets the command, and keeps its games.
    """
    return _require_series(save(build(spec), action="register", actor=actor), spec)


def clone(
    source_id: str, spec: EngineSpec, *, inherit_rating: bool = False, actor: Actor
) -> Engine:
    """Register a new version of the engine `source_id`, with the changes in `spec`.

    The clone has that engine as its parent, and no games. With `inherit_rating`, it starts at the
    parent's current rating. As with `register`, a repeated request returns the existing clone, and
    an ID with a different setup raises ConflictError.
    """
    draft = build_clone(source_id, spec, inherit_rating=inherit_rating)
    return _require_series(save(draft, action="clone", actor=actor), spec)


def _require_series(engine: Engine, spec: EngineSpec) -> Engine:
    """Return `engine`, or raise ConflictError if a repeated registration names another series.

    A `spec` without a series passes, since the engine's series may have been corrected since.
    """
    if spec.series is not None and engine.series != _checked_series(spec.series):
        where = f"in the series {engine.series}" if engine.series else "without a series"
        raise ConflictError(
            f"Engine {engine} exists already {where}. Choose another ID.",
            Remedy("change its series", "update_series", engine=engine),
        )
    return engine


def build_clone(source_id: str, spec: EngineSpec, *, inherit_rating: bool) -> Draft:
    """Return the unsaved draft of a clone of the engine `source_id`, with the changes in `spec`.

    This hashes or stores files as `build` does, so call it outside transactions.
    """
    source = Engine.objects.named(source_id)
    if inherit_rating:
        if spec.rating is not None:
            raise InvalidError("Give a rating or inherit the parent's, not both.")
        # A retry reuses the clone's first rating, since the parent's may have changed meanwhile.
        earlier = source.children.filter(pk=spec.id).first()
        spec = replace(spec, rating=earlier.initial_rating if earlier else source.rating)
    return build(inherit(source, spec), source)


def build(spec: EngineSpec, parent: Engine | None = None) -> Draft:
    """Validate `spec`, hash or store its files, and return the engine as an unsaved draft.

    Hashing can be slow, so call this outside transactions.
    """
    require_usable_id(spec.id)
    player = Engine.objects.named(spec.id) if spec.play_on else None
    if player:
        spec = _as_imported(player, spec)
    rating = START_RATING if spec.rating is None else spec.rating
    if not abs(rating) <= MAX_RATING:
        raise InvalidError(f"The rating must be a number from -{MAX_RATING} to {MAX_RATING}.")
    if not 0 <= (spec.step or 0) <= MAX_STEP:
        raise InvalidError("A step is from 0 to 2^53.")
    command, protocol = program(spec)
    engine = Engine(
        id=spec.id,
        pool=pools.resolve(spec.pool or DEFAULT_POOL),
        name=require_line(spec.name or spec.id, "The name", MAX_ID_LENGTH),
        given_family=_checked_family(spec.family or ""),
        command=command,
        protocol=protocol,
        white_pov=bool(spec.white_pov),
        options=[list(checked_option(name, value)) for name, value in spec.options],
        workdir=require_line(spec.workdir or "", "The working directory", 4096),
        limit=merge({}, spec.limit or {}),
        build=spec.build,
        step=spec.step,
        series=_checked_series(spec.series or ""),
        meta=meta.checked(spec.meta),
        rating=rating,
        initial_rating=rating,
        enabled=spec.enabled,
        training=bool(spec.training),
        stateful=bool(spec.stateful),
        max_parallel=_checked_cap(spec.max_parallel, stateful=bool(spec.stateful)),
        parent=parent,
    )
    if player:
        engine.rating, engine.created_at = player.rating, player.created_at
        engine.imported_as = player.imported_as or player.name
    commandline.split(engine.command)
    if engine.workdir and not Path(engine.workdir).is_absolute():
        raise InvalidError(f"The working directory {engine.workdir} must be a full path.")
    if engine.build and (engine.workdir or engine.learns):
        raise InvalidError(
            "An engine that is built from a commit runs in its build's directory and never "
            "changes, so it takes no working directory and cannot be training or stateful."
        )
    Conditions(**engine.limit).require_playable(engine.pool.game)
    pools.require_fitting(engine.pool, [engine])
    if engine.pool.spec.has_controller:
        controllers.require_engines_seen(engine.pool, [engine])
    engine.untracked = untracked_paths(engine, spec.untracked, parent.untracked if parent else [])
    artifacts = builds.adopt_artifacts(engine, engine_files.build(engine, spec))
    return Draft(engine, artifacts, pins.draft(engine, (file.path for file in artifacts)))


def _as_imported(player: Engine, spec: EngineSpec) -> EngineSpec:
    """Return `spec` completed with what the imported `player` keeps when it is given a command."""
    player.require_unmerged()
    if player.command and not player.imported_as:
        raise _taken(player.pk, " with a command")
    if spec.rating is not None or spec.training:
        raise InvalidError(f"{player} keeps its rating, so it takes no other and cannot train.")
    return replace(
        spec,
        pool=pools.resolve(spec.pool, player.pk).name,
        name=spec.name or player.name,
        family=spec.family or player.given_family,
        series=spec.series or player.series,
        rating=player.initial_rating,
    )


def untracked_paths(engine: Engine, named: Iterable[str], earlier: Iterable[str]) -> list[str]:
    """Return the sorted union of `earlier` and the full paths of the files in `named`.

    The result is a value for `Engine.untracked`, the files that are allowed to change.
    """
    paths = (named_files.full_path(engine, require_line(path, "A path", 4096)) for path in named)
    return sorted({*earlier, *paths})


def save(draft: Draft, *, action: str, actor: Actor) -> Engine:
    """Save `draft`, log it as `action`, and return the engine.

    If its ID exists with the very same setup, return the existing engine. If the setup differs,
    raise ConflictError. A draft that gives an imported player a command overwrites that player's
    row.
    """
    engine = draft.engine
    try:
        with transaction.atomic():
            if engine.build and not engine.build.pk:
                engine.build.save()
            waiting = Engine.objects.filter(pk=engine.pk, command="", merged_into=None)
            plays_on = bool(engine.imported_as and waiting.select_for_update(no_key=True))
            engine.save(force_insert=not plays_on)
            Artifact.objects.bulk_create(draft.artifacts)
            if draft.pin:
                draft.pin.save()
            origin = f"from {engine.parent_id}: " if engine.parent_id else ""
            actor.log(action, f"engine {engine.id}", origin + engine.command)
    except IntegrityError:
        engine = Engine.objects.named(engine.pk)
        if not engine.command:
            raise _taken(engine.pk) from None
        if difference := _difference(engine, draft):
            raise _taken(engine.pk, f" ({difference})") from None
    return engine


def note_registered(engine: Engine) -> None:
    """Add the engine's ID to `newly_registered`, if a caller has set that list."""
    if (noted := newly_registered.get(None)) is not None:
        noted.append(engine.pk)


def program_warnings(engine: Engine) -> list[Notice]:
    """Return a warning if this host lacks the engine's program or agent file, or else no warnings.

    It is not an error: the name may be a typo, but the file may also be on the workers only.
    """
    if not (lacking := named_files.lacking(engine)):
        return []
    remove = Remedy("if it is not on the workers either, take the ID back", "remove", engine=engine)
    return [Notice(f"Warning: {lacking} is not on this host.", (remove,))]


def _difference(existing: Engine, draft: Draft) -> str:
    """Return how `draft` differs from the `existing` engine, or "" if it is the very same setup.

    The series and the fields in `_CHANGING` are ignored. A pinned file that has changed on this
    host counts as a difference.
    """
    for field in Engine._meta.fields:
        differs = field.value_from_object(existing) != field.value_from_object(draft.engine)
        if differs and field.name not in (*_CHANGING, *_COMPARED_APART):
            return f"with another {field.verbose_name}"
    if not meta.is_same(existing.meta, draft.engine.meta):
        return "with another meta"
    if _hashes(existing.artifacts.all()) != _hashes(draft.artifacts):
        return "with other artifacts"
    pin = pins.here([existing]).get(existing.pk)
    return " and ".join(pins.changes(existing, pin)) if pin else ""


def _hashes(artifacts: Iterable[Artifact]) -> set[tuple[str, str]]:
    return {(str(artifact), artifact.sha256) for artifact in artifacts}


@transaction.atomic
def update(
    engine_id: str,
    *,
    name: str | None = None,
    family: str | None = None,
    series: str | None = None,
    enabled: bool | None = None,
    max_parallel: int | None = None,
    reason: str = "",
    actor: Actor,
) -> Engine:
    """Change the given settings of an engine, log the changes, and return the engine.

    None leaves a setting as it is. Raise InvalidError if no setting is given.
    """
    engine = Engine.objects.select_for_update(no_key=True).named(engine_id)
    changes: dict[str, object] = {}
    if name is not None:
        changes["name"] = require_line(name or engine.id, "The name", MAX_ID_LENGTH)
    if family is not None:
        changes["given_family"] = _checked_family(family)
    if series is not None:
        changes["series"] = _checked_series(series)
    if max_parallel is not None:
        changes["max_parallel"] = _checked_cap(max_parallel, stateful=engine.stateful)
    if enabled is not None:
        changes["enabled"] = enabled
    if not changes:
        raise InvalidError(
            "Nothing to change. Give a name, a family, a series, a cap, or whether it is enabled."
        )
    if enabled:
        engine.require_unmerged()
        engine.require_command()
    before = _settings(engine)
    Engine.objects.filter(pk=engine_id).update(**changes)
    engine.refresh_from_db()
    action = "update" if changes.keys() != {"enabled"} else "enable" if enabled else "disable"
    if detail := audit.changes(before, _settings(engine)):
        actor.log(action, f"engine {engine}", detail, reason=reason)
    return engine


def _settings(engine: Engine) -> dict[str, object]:
    return {
        "name": engine.name,
        "family": engine.given_family or None,
        "series": engine.series or None,
        "cap": engine.max_parallel or None,
        "enabled": engine.enabled,
    }


def require_id(engine_id: str) -> None:
    """Raise InvalidError unless `engine_id` is one printable word within the length limit."""
    require_line(engine_id, "An engine's ID", MAX_ID_LENGTH)
    if engine_id.split() != [engine_id]:
        raise InvalidError(f"An engine's ID is one word without whitespace, unlike {engine_id!r}.")


def require_usable_id(engine_id: str) -> None:
    """Raise InvalidError unless `engine_id` is a valid ID that can also be part of a URL."""
    require_id(engine_id)
    if {".", ".."} & set(engine_id.split("/")):
        raise InvalidError(f"{engine_id} cannot be part of a web address. Choose another ID.")


def require_new_id(engine_id: str) -> None:
    """Raise InvalidError if `engine_id` is not a usable ID, and ConflictError if it is taken."""
    require_usable_id(engine_id)
    if Engine.objects.filter(pk=engine_id).exists():
        raise _taken(engine_id)


def _taken(engine_id: str, difference: str = "") -> ConflictError:
    """Return the error for an ID that is already in use, with the remedies that apply."""
    if Engine.objects.filter(pk=engine_id, command="").exists():
        return ConflictError(
            f"{engine_id} exists already as an imported player. Choose another ID.",
            Remedy("if it is this very engine, let it play on", "play_on", engine=engine_id),
        )
    purpose = "free an ID without games"
    if Engine.objects.filter(pk=engine_id).exclude(imported_as="").exists():
        purpose = "take back a command that has played no game"
    return ConflictError(
        f"Engine {engine_id} exists already{difference}, and an ID stands for one fixed way of "
        "playing. Choose another.",
        Remedy("derive a new version", "clone", engine=engine_id),
        Remedy(purpose, "remove", engine=engine_id),
    )


def _checked_family(family: str) -> str:
    return require_line(family.strip(), "The family", MAX_ID_LENGTH)


def _checked_series(series: str) -> str:
    return require_line(series.strip(), "The series", MAX_SERIES)


def _checked_cap(cap: int | None, *, stateful: bool) -> int:
    """Validate `cap`, and return the value for `max_parallel`, in which 0 means no cap.

    The cap is the most games that the engine plays at once. A stateful engine always gets 1.
    """
    if stateful and cap not in (None, 1):
        raise InvalidError("A stateful engine plays one game at a time: its cap must be 1.")
    if not 0 <= (cap or 0) <= MAX_PARALLEL:
        raise InvalidError(f"The cap must be from 0 (no cap) to {MAX_PARALLEL}.")
    return 1 if stateful else cap or 0
