"""Checking and starting a run whose stages are experiments, such as a gate or a tuning."""

from collections.abc import Sequence

from django.db import transaction

from matches.experiments.requests import ExperimentRequest, require_pairs
from matches.models import Run, Stage
from matches.services.ledger import group_conditions
from matches.services.runs import kinds, resuming, stages
from matches.services.runs.driver import ExperimentRun, Plan, Then
from matches.services.runs.lifecycle import MAX_GAMES, RunOwner
from registry.conditions import Given, merge
from registry.errors import ConflictError, InvalidError
from registry.inputs.text import UNCOMMITTED
from registry.models import Pool
from registry.services import artifacts, builds, playability, pools
from registry.services.audit import Actor
from registry.services.specs import placeholders

MAX_STAGES = 10


def check(request: ExperimentRequest, given: Given, then: Sequence[Then] = ()) -> Plan:
    """Refuse what any stage could not play. It writes nothing."""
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
        if not ((last := plan.stages[-1].experiment).DECIDES or last.LEADS_ON):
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
    # Odds give the first side a limit of its own. As it is registered, it may take the given one.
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
    then: Sequence[Then] = (),
    *,
    actor: Actor,
) -> Run:
    """Start a run. If its kind knows one that answers the request, return it as `asked_before`."""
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
            # Only now are default books named: a request without one also finds a balanced gate.
            for stage, conditions in zip(plan.stages, with_books, strict=True):
                stage.conditions = conditions
            run = Run(pool=pool, notes=list(notes), started_by=actor.name, **request.of_run())
            return _create(run, plan, owner, actor)
        earlier.note(*(note for note in notes if UNCOMMITTED in note))
    return _take_up(earlier, owner, actor)


def notes_of(plan: Plan) -> list[str]:
    return [*plan.request.remarks, *_kind(plan.request).notes(plan)]


def _create(run: Run, plan: Plan, owner: RunOwner, actor: Actor) -> Run:
    """Save a checked run with its stages and its first games. The caller holds the pool's lock."""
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


def with_sequel(run: Run) -> list[Run]:
    """Return the run, and after it the fresh games that follow a gate, if there are any."""
    sequel = run.gate.rating_run if run.kind == Run.Kind.GATE else None
    return [run, sequel] if sequel else [run]


def _take_up(earlier: Run, owner: RunOwner, actor: Actor) -> Run:
    """Go on with a run and its sequel after an interruption. A pause stays."""
    for run in with_sequel(earlier):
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
    kind = kinds.class_of(request.KIND)
    assert issubclass(kind, ExperimentRun)
    return kind
