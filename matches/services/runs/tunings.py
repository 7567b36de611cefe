"""Starting a tuning, and registering the values of a finished one."""

import secrets
from dataclasses import MISSING, asdict, dataclass

from django.db import transaction

from matches.models import Batch, Run, Tuning
from matches.rating.elo import STANDARD_K
from matches.services.ledger import batch_conditions, batches
from matches.services.runs import lifecycle, tuning_faults
from matches.services.runs.gate_requests import require_pairs
from matches.services.runs.kinds.tune import draft_version, save_version, schedule_pairs
from matches.services.runs.lifecycle import RunOwner
from matches.services.runs.requests import RunRequest
from registry.conditions import Given
from registry.errors import ConflictError, InvalidError
from registry.formats import parameters, source
from registry.formats.parameters import Parameter
from registry.inputs.fields import declare
from registry.inputs.text import count
from registry.models import Engine, Pool
from registry.services import builds, engines, playability, pools
from registry.services.audit import Actor


@dataclass(frozen=True)
class TuneRequest(RunRequest):
    engine: str = declare(MISSING, str, "ENGINE", "whose options are tuned", names="engine")
    games: int = declare(MISSING, int, "N", "how many games; a pair is one iteration", low=2)
    register: str = declare("", str, "NEW", "the ID for a version with the tuned values")
    pool: str | None = declare(None, str, "NAME", "default: the engine's", names="pool")


def read(text: str, name: str = "The parameters") -> list[Parameter]:
    with source.blamed_on(name):
        return parameters.parse(text)


def check(request: TuneRequest, given: Given) -> Engine:
    """Writes nothing."""
    require_pairs(request.games)
    if request.games > lifecycle.MAX_GAMES:
        raise InvalidError(f"A run has up to {lifecycle.MAX_GAMES:,} games.")
    request.of_run()
    pool, engine = pools.resolve(request.pool, request.engine), Engine.objects.named(request.engine)
    engine.require_eligible(rated=True)
    if engine.stateful:
        raise ConflictError(f"{engine} is stateful, so it cannot play itself.")
    if pool.spec.has_controller:
        raise ConflictError(
            f"A tuning sets options between games, and in pool {pool} only the controller talks "
            "to the engines."
        )
    if request.register:
        engines.require_new_id(request.register)
    playability.resolve(pool, given, [engine])
    batches.require_unchanged([(engine, engine)])
    return engine


def start(
    request: TuneRequest, tuned: list[Parameter], given: Given, owner: RunOwner, *, actor: Actor
) -> Tuning:
    engine = check(request, given)
    stored = batch_conditions.resolve(engine.pool, given)
    conditions = batch_conditions.BatchConditions(engine.pool, stored)
    values, notes = [one.start for one in tuned], builds.notes([engine])
    with transaction.atomic():
        run = Run(
            pool=Pool.objects.lock(engine.pool_id),
            kind=Run.Kind.TUNE,
            rated=False,
            games=request.games,
            focus=engine,
            seed=secrets.randbits(31),
            batch_size=owner.jobs,
            fits_workers=owner.standing,
            conditions=stored,
            notes=notes,
            started_by=actor.name,
            **request.of_run(),
        )
        owner.assign(run)
        run.save()
        about = {"focus": engine, "note": f"tuning {engine}", "k_factor": STANDARD_K}
        conditions.new_batch(run=run, kind=Batch.Kind.EXPERIMENT, rated=False, **about).save()
        tuning = Tuning(
            run=run,
            engine=engine,
            listed=[asdict(one) for one in tuned],
            values=values,
            path=[[0, *values]],
            register=request.register,
        )
        schedule_pairs(tuning)
        tuning.save()
        detail = f"{count(len(tuned), 'parameter')} of {engine}, {count(run.games, 'game')}"
        actor.log("start tuning", f"tuning {tuning.pk}", detail, reason=request.note)
    return Tuning.objects.get(pk=tuning.pk)


def require_registrable(tuning: Tuning) -> None:
    if tuning.registered_id:
        raise ConflictError(f"The values of tuning {tuning.pk} are in {tuning.registered_id}.")
    if tuning.run.status != Run.Status.FINISHED:
        raise ConflictError(f"{tuning} is {tuning.run.status}, and its values are not final.")
    if not tuning.counted:
        raise ConflictError(f"{tuning} ended before a pair of games was finished.")
    tuning_faults.require_sound(tuning)


def register(tuning_id: int, engine_id: str, *, actor: Actor) -> Engine:
    """Register a version of the tuned engine that has the final values as its options."""
    tuning = Tuning.objects.numbered(tuning_id)
    require_registrable(tuning)
    draft = draft_version(tuning, engine_id)
    with transaction.atomic():
        Run.objects.lock(tuning.run_id)
        tuning.refresh_from_db()
        require_registrable(tuning)
        return save_version(tuning, draft, actor=actor)
