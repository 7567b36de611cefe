"""Starting a gate or a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction

from matches.models import Comparison, Gate, Run, Stage
from matches.services.ledger import batch_conditions, batches, k_factor
from matches.services.runs import earlier_gates, lifecycle, resuming, stages
from matches.services.runs.gate_requests import CompareRequest, GateRequest, PairsRequest
from matches.services.runs.lifecycle import RunOwner
from matches.services.runs.stages import Then
from registry.conditions import Given, merge, search_limit
from registry.errors import ConflictError, InvalidError, Remedy
from registry.inputs.text import UNCOMMITTED
from registry.models import Engine, Pool
from registry.services import builds, playability, pools
from registry.services.audit import Actor
from registry.services.specs import placeholders

MAX_STAGES = 10


@dataclass(frozen=True)
class Plan:
    candidate: Engine
    opponent: Engine
    stages: list[Stage]
    notes: Sequence[str] = ()


def check(request: PairsRequest, given: Given, then: Sequence[Then] = ()) -> Plan:
    """Refuse what any stage could not play. Writes nothing."""
    if len(then) >= MAX_STAGES:
        raise InvalidError(f"A test has at most {MAX_STAGES} stages.")
    request.of_run()
    candidate, opponent = _players(request)
    planned = [_stage(request, given, candidate, opponent)]
    for number, change in enumerate(then, 2):
        if not request.can_pass:
            raise InvalidError(
                "A plain count of games cannot pass, so no stage can follow it. Give --sprt.",
                fields=["sprt"],
            )
        try:
            request, given = request.followed_by(change.request), merge(given, change.conditions)
            planned.append(_stage(request, given, candidate, opponent))
        except (InvalidError, ConflictError) as error:
            error.args = (f"Stage {number}: {error}",)
            raise
    batches.require_unchanged([(candidate, opponent)])
    return Plan(candidate, opponent, planned)


def start(
    request: PairsRequest, given: Given, owner: RunOwner, then: Sequence[Then] = (), *, actor: Actor
) -> Gate:
    """Start a test. If the same gate is running or decided, return it with `asked_before` set."""
    plan = check(request, given, then)
    candidate, opponent = plan.candidate, plan.opponent
    planned = [stages.with_book(stage, candidate.pool) for stage in plan.stages]
    plan = replace(plan, stages=planned, notes=builds.notes([candidate, opponent]))
    with transaction.atomic():
        pool = Pool.objects.lock(candidate.pool_id)
        candidate.refresh_from_db()
        opponent.refresh_from_db()
        earlier = None
        if isinstance(request, GateRequest):
            earlier = earlier_gates.find(request, candidate, opponent, planned)
        if not earlier:
            return _create(request, given, owner, pool, plan, actor)
        earlier.run.note(*(note for note in plan.notes if UNCOMMITTED in note))
    return _take_up(earlier, owner, actor)


def _create(
    request: PairsRequest, given: Given, owner: RunOwner, pool: Pool, plan: Plan, actor: Actor
) -> Gate:
    """Save a checked test with its first games. The caller holds the pool's lock."""
    candidate, opponent, first = plan.candidate, plan.opponent, plan.stages[0]
    _require_eligible(candidate, opponent)
    model, k = (Gate, request.k_factor) if isinstance(request, GateRequest) else (Comparison, None)
    run = Run(
        pool=pool,
        kind=model.RUN_KIND,
        rated=False,
        games=first.rule.games,
        focus=candidate,
        batch_size=owner.jobs,
        fits_workers=owner.standing,
        conditions=first.conditions,
        manual=request.manual,
        notes=list(plan.notes),
        started_by=actor.name,
        **request.of_run(),
    )
    gate = model(
        run=run,
        candidate=candidate,
        champion=opponent,
        elo_before=candidate.rating,
        champion_elo=opponent.rating,
        allow_forfeits=request.allow_forfeits,
    )
    if isinstance(request, GateRequest):
        if candidate == opponent:
            raise _against_itself(candidate)
        adopt = bool(search_limit(given))
        run.notes += lifecycle.rated_notes(pool, first.conditions, adopt_limit=adopt)
        gate.for_title = not pool.champion_id or pool.reigns.filter(engine=opponent).exists()
        if gate.for_title and pool.champion_id not in (None, candidate.pk, opponent.pk):
            lost = f"{opponent} has lost the title to {pool.champion_id}"
            run.notes.append(f"{lost}, so a pass cannot win it.")
        gate.rating_games = not request.no_rating_games
    owner.assign(run)
    run.save()
    stages.begin(gate, plan.stages, k)
    gate.save()
    detail = f"{candidate} against {opponent}: {gate.describe_rule()}"
    actor.log(f"start {model._meta.verbose_name}", str(gate).lower(), detail, reason=request.note)
    return model.objects.get(pk=gate.pk)


def _take_up(gate: Gate, owner: RunOwner, actor: Actor) -> Gate:
    """Go on with a gate, or with its fresh games, after an interruption. A pause stays."""
    for run in (gate.run, gate.rating_run):
        if run and run.status == Run.Status.INTERRUPTED:
            try:
                resuming.resume(run, {}, owner, actor=actor)
            except ConflictError:
                # Another request may have resumed it first.
                if not Run.objects.get(pk=run.pk).is_active:
                    raise
    gate = Gate.objects.get(pk=gate.pk)
    gate.asked_before = True
    return gate


def pool_of(request: PairsRequest) -> Pool:
    return pools.resolve(request.pool, request.sides[0])


def _players(request: PairsRequest) -> tuple[Engine, Engine]:
    pool, ids = pool_of(request), request.sides
    if isinstance(request, GateRequest):
        k_factor.require_valid(request.k_factor)
        ids = (request.candidate, _opponent_id(request, pool))
    candidate, opponent = map(Engine.objects.named, ids)
    if opponent.pool_id != pool.pk:
        raise InvalidError(f"{opponent} is in pool {opponent.pool}. Name an opponent in {pool}.")
    is_gate = isinstance(request, GateRequest)
    # A gate that is decided is given again even if one of its engines has been disabled since.
    could_play = candidate.command and opponent.command
    if not (is_gate and could_play and earlier_gates.has_verdict(candidate)):
        _require_eligible(candidate, opponent)
    if is_gate and candidate == opponent:
        # Without a named opponent, the champion may be asking again for the gate that it has won.
        # But an author with uncommitted changes means to test the changes, which would not play.
        uncommitted = builds.uncommitted(candidate)
        if request.sides[1] or uncommitted:
            raise _against_itself(candidate, uncommitted)
    if candidate == opponent and candidate.stateful:
        raise ConflictError(f"{candidate} is stateful, so it cannot play itself.")
    return candidate, opponent


def _opponent_id(request: GateRequest, pool: Pool) -> str:
    if not (opponent_id := request.against or pool.champion_id):
        raise ConflictError(
            f"Pool {pool} has no champion.",
            Remedy("name an opponent", "field", name="against"),
            Remedy("appoint one", "update_pool", pool=pool, flags="--champion ID"),
        )
    return opponent_id


def _require_eligible(*engines: Engine) -> None:
    for engine in engines:
        engine.require_eligible(rated=True)


def _against_itself(engine: Engine, uncommitted: str = "") -> InvalidError:
    way_out = uncommitted or "Name another opponent."
    return InvalidError(f"{engine} cannot be gated against itself. {way_out}")


def _stage(request: PairsRequest, given: Given, candidate: Engine, opponent: Engine) -> Stage:
    pool = candidate.pool
    stage = Stage(request.rule(), batch_conditions.resolve(pool, given), request.alteration())
    players = stages.sides(stage, candidate, opponent)
    # Odds give the new side a limit of its own. As it is registered, it may take the given one.
    playability.resolve(pool, given, (*players, candidate))
    if isinstance(request, CompareRequest) and request.can_pass:
        _require_difference(*players, stage)
    for engine in players:
        known = {artifact.name for artifact in engine.artifacts.all()}
        if unknown := placeholders(engine.command, engine.options) - known:
            raise InvalidError(f"{engine} has no artifact {min(unknown)}.")
    return stage


def _require_difference(new: Engine, base: Engine, stage: Stage) -> None:
    """Refuse a verdict on one engine against itself, which luck alone would decide."""

    def settings(side: Engine) -> tuple[object, ...]:
        options = {name.casefold(): value for name, value in side.options}
        return side.pk, options, side.limit_under(stage.conditions)

    if settings(new) == settings(base):
        cause = f"Both sides are {new} with the same settings, so a verdict would be luck."
        raise InvalidError(
            f"{cause} {builds.uncommitted(new)}".strip(),
            Remedy("only measure it", "field", name="games"),
        )
