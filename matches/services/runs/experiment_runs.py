"""Check and start an experiment: a comparison, a gate, a screen or a tuning.

An experiment's run has one or more stages. Each stage plays pairs of games under one set of
conditions. `check` turns a request into a `Plan`, and `start` saves the plan and schedules the
first games. From then on, `driver.ExperimentRun` moves the run forward.
"""

from collections.abc import Sequence

from django.db import transaction

from matches.experiments.requests import ExperimentRequest, require_pairs
from matches.models import Run, Stage
from matches.services.ledger import group_conditions
from matches.services.runs import kinds, resuming, stages
from matches.services.runs.driver import ExperimentRun, LaterStage, Plan
from matches.services.runs.lifecycle import MAX_GAMES, RunOwner
from registry.conditions import Given, merge
from registry.errors import ConflictError, InvalidError
from registry.inputs.text import UNCOMMITTED
from registry.models import Pool
from registry.services import artifacts, builds, playability, pools
from registry.services.audit import Actor
from registry.services.specs import placeholders

MAX_STAGES = 10


def check(request: ExperimentRequest, given: Given, then: Sequence[LaterStage] = ()) -> Plan:
    """Validate `request` for every stage, and return the plan with its unsaved stages.

    `given` has the conditions that the user gave for the first stage, and `then` describes the
    later stages. Raise an `ArenaError` if any stage could not be played. No run is saved.
    """
    if len(then) >= MAX_STAGES:
        raise InvalidError(f"A test has at most {MAX_STAGES} stages.")
    request.of_run()
    pool = pools.resolve(request.pool, request.engines[0])
    engines = _kind(request).players(request)
    for engine in engines:
        if engine.pool_id != pool.pk:
            raise InvalidError(f"{engine} is in pool {engine.pool}. Name an opponent in {pool}.")
    request, then = _kind(request).completed(request, then)
    plan = Plan(request, given, engines, [])
    _add_stage(plan, request, given)
    for number, change in enumerate(then, 2):
        if not ((last := plan.stages[-1].experiment).DECIDES or last.ALLOWS_NEXT_STAGE):
            raise InvalidError(
                "A plain count of games cannot pass, so no stage can follow it. Give --sprt.",
                fields=["sprt"],
            )
        try:
            request, given = request.followed_by(change.request), merge(given, change.conditions)
            _add_stage(plan, request, given)
        except (InvalidError, ConflictError) as error:
            error.args = (f"Stage {number}: {error}",)
            raise
    artifacts.require_unchanged(set(engines))
    return plan


def _add_stage(plan: Plan, request: ExperimentRequest, given: Given) -> None:
    """Append an unsaved stage for `request` to `plan`, or raise if it could not be played."""
    pool, ids = plan.engines[0].pool, [engine.pk for engine in plan.engines]
    experiment = request.experiment(ids)
    require_pairs(experiment.games)
    if experiment.games > MAX_GAMES:
        raise InvalidError(f"A run has up to {MAX_GAMES:,} games.")
    stage = Stage(
        pool=pool,
        number=len(plan.stages) + 1,
        status=Stage.Status.QUEUED,
        conditions=group_conditions.resolve(pool, given),
        engines=list(dict.fromkeys(ids)),
        method=experiment.METHOD,
        settings=experiment.stored(),
        games=experiment.games,
        asked_games=experiment.games,
    )
    first, second = players = plan.sides(stage)
    if first == second and first.stateful:
        raise ConflictError(f"{first} is stateful, so it cannot play itself.")
    # A given limit is refused if every engine has another limit of its own. Odds give a side such a
    # limit, although it is derived from the given one, so the registered engines count too.
    playability.resolve(pool, given, (*players, *plan.engines))
    _kind(plan.request).require_meaningful(plan, stage)
    for engine in players:
        known = {artifact.name for artifact in engine.artifacts.all()}
        if unknown := placeholders(engine.command, engine.options) - known:
            raise InvalidError(f"{engine} has no artifact {min(unknown)}.")
    plan.stages.append(stage)


def start(
    request: ExperimentRequest,
    given: Given,
    owner: RunOwner,
    then: Sequence[LaterStage] = (),
    *,
    actor: Actor,
) -> Run:
    """Check `request`, save its run, schedule the first games, and return the run.

    `given` and `then` are as for `check`, and `owner` says who plays the games. If an earlier run
    already answers the request, which happens only for gates, return that run with `asked_before`
    set. It is resumed if it was interrupted.
    """
    plan = check(request, given, then)
    with_books = []
    for stage in plan.stages:
        found = group_conditions.GroupConditions(stage.pool, stage.conditions, of_stage=True)
        stage.book, stage.has_openings = found.book, found.has_openings
        with_books.append(found.stored)
    notes = [*notes_of(plan), *builds.notes(plan.engines)]
    with transaction.atomic():
        pool = Pool.objects.lock(plan.engines[0].pool_id)
        for engine in plan.engines:
            engine.refresh_from_db()
        if not (earlier := _kind(request).earlier(plan)):
            # Default books are written into the conditions only after the search for an earlier
            # run. A request without a book thus also finds a gate that used the balanced book.
            for stage, conditions in zip(plan.stages, with_books, strict=True):
                stage.conditions = conditions
            run = Run(pool=pool, notes=list(notes), started_by=actor.name, **request.of_run())
            return _create(run, plan, owner, actor)
        earlier.note(*(note for note in notes if UNCOMMITTED in note))
    return _resume_earlier(earlier, owner, actor)


def notes_of(plan: Plan) -> list[str]:
    """Return the notes that the user should see before the planned run starts."""
    return [*plan.request.remarks, *_kind(plan.request).notes(plan)]


def _create(run: Run, plan: Plan, owner: RunOwner, actor: Actor) -> Run:
    """Save `run` with the stages of `plan`, schedule its first games, and return it.

    The caller holds the pool's lock.
    """
    for engine in plan.engines:
        engine.require_eligible(rated=True)
    request, first = plan.request, plan.stages[0]
    run.kind, run.rated, run.focus = request.KIND, False, plan.engines[0]
    run.games, run.conditions = first.games, first.conditions
    run.batch_size, run.fits_workers = owner.jobs, owner.standing
    run.manual = getattr(request, "manual", False)
    owner.assign(run)
    run.save()
    for stage in plan.stages:
        stage.run = run
        stage.save()
    _kind(request)(run).begin(plan)
    stages.begin(first)
    detail = f"{first.experiment.summary().headline}: {first.experiment.describe()}"
    actor.log(f"start {request.NOUN}", str(run).lower(), detail, reason=request.note)
    return Run.objects.get(pk=run.pk)


def with_rating_run(run: Run) -> list[Run]:
    """Return `[run]`, plus the run that rates the winner if `run` is a gate that started one."""
    sequel = run.gate.rating_run if run.kind == Run.Kind.GATE else None
    return [run, sequel] if sequel else [run]


def _resume_earlier(earlier: Run, owner: RunOwner, actor: Actor) -> Run:
    """Resume `earlier` and its rating run if they were interrupted, and return `earlier`.

    A paused run stays paused. The returned run has `asked_before` set.
    """
    for run in with_rating_run(earlier):
        if run.status == Run.Status.INTERRUPTED:
            try:
                resuming.resume(run, {}, owner, actor=actor)
            except ConflictError:
                # Another request may have resumed it first.
                if not Run.objects.get(pk=run.pk).is_active:
                    raise
    run = Run.objects.get(pk=earlier.pk)
    run.asked_before = True
    return run


def _kind(request: ExperimentRequest) -> type[ExperimentRun]:
    """Return the class that drives runs of the request's kind."""
    kind = kinds.class_of(request.KIND)
    assert issubclass(kind, ExperimentRun)
    return kind
