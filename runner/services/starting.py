"""Starting games, once the engines have been tried.

Each function takes the arguments of the service that it calls. The commands try node limits
themselves, because they have more time and print what they find.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matches.experiments.requests import ExperimentRequest
from matches.experiments.strength_requests import CompareRequest
from matches.experiments.tuning import Tuner
from matches.experiments.tuning_request import TuneRequest
from matches.models import Batch, Run
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import (
    benches,
    experiment_runs,
    lifecycle,
    presets,
    rating_runs,
    resuming,
    scheduling,
    selfplay,
    unread_options,
)
from matches.services.runs.driver import Then
from matches.services.runs.lifecycle import RunOwner, WavesRequest
from registry.conditions import Conditions, Given
from registry.models import Engine
from registry.services import networks
from registry.services.audit import Actor
from runner.job import Tuned
from runner.services import probing, tunables, workers


def schedule(request: GamesRequest, given: Given, **details: Any) -> scheduling.Plan:
    _try_pool(request, given)
    return scheduling.schedule(request, given, **details)


def start_waves(request: WavesRequest, given: Given, **details: Any) -> Run:
    _try_pool(request, given)
    return lifecycle.start(request, given, workers.standing_owner(request.find_pool()), **details)


def start_list(request: rating_runs.Request, given: Given, *, actor: Actor) -> Run:
    pool, players = rating_runs.check(request, given)
    probing.try_briefly(pool, players, Conditions.resolve(pool.conditions, given))
    return rating_runs.start(request, given, workers.standing_owner(pool), actor=actor)


def start_selfplay(request: selfplay.SelfPlayRequest, given: Given, *, actor: Actor) -> Run:
    engine = selfplay.engine_of(request)
    probing.try_briefly(engine.pool, [engine], Conditions.resolve(engine.pool.conditions, given))
    return selfplay.start(request, given, RunOwner(), actor=actor)


def completed(
    request: ExperimentRequest, given: Given, then: Sequence[Then], *, actor: Actor
) -> tuple[ExperimentRequest, Given, Sequence[Then]]:
    """Fill in all that a request leaves to be looked up. Doing so again changes nothing."""
    request, given, then = presets.applied(request, given, then)
    if isinstance(request, TuneRequest):
        request = tunables.completed(request)
    if isinstance(request, CompareRequest):
        request = _with_sides(request, actor)
    benches.require_stated(map(Engine.objects.named, request.engines))
    return request, given, then


def _with_sides(request: CompareRequest, actor: Actor) -> CompareRequest:
    """Return the request with the versions that have its files, once they have its benches."""
    sides, remarks = [], list(request.remarks)
    named = ((request.new, request.new_artifacts), (request.base or "", request.base_artifacts))
    for engine_id, files in named:
        engine = Engine.objects.named(engine_id)
        sides.append(networks.with_files(engine, files, actor=actor) if files else engine)
        if files and sides[-1] == engine:
            remarks.append(f"{engine} has that file already, so this side plays unchanged.")
    counts = zip(sides, (request.new_bench, request.base_bench), strict=True)
    benches.state([(side, nodes) for side, nodes in counts if nodes is not None], actor=actor)
    done: dict[str, Any] = {"new_artifacts": (), "base_artifacts": (), "remarks": remarks}
    return replace(request, new=sides[0].pk, base=sides[1].pk, **done)


def start_experiment(
    request: ExperimentRequest,
    given: Given,
    then: Sequence[Then] = (),
    *,
    owner: RunOwner | None = None,
    actor: Actor,
) -> Run:
    """Try the players of every stage, and start. Without an owner, standing workers play."""
    request, given, then = completed(request, given, then, actor=actor)
    plan = experiment_runs.check(request, given, then)
    pool, registered = plan.engines[0].pool, {engine.pk: engine for engine in plan.engines}
    for stage in plan.stages:
        sides, conditions = plan.sides(stage), Conditions.from_stored(stage.conditions)
        tried, experiment = [], stage.experiment
        # Only a tuning's start values must work. It narrows its ranges when another value fails.
        starts = experiment.start_settings() if isinstance(experiment, Tuner) else ()
        tuned = tuple(Tuned(*one) for one in starts)
        for side in sides:
            tested = unread_options.changed(registered[side.pk], side.options)
            tested |= {one.name for one in tuned}
            if tested and (side, side.options, tested) not in tried:
                tried.append((side, side.options, tested))
                probing.require_starts(side, conditions, tested, tuned)
        probing.try_briefly(pool, sides, conditions)
    owner = owner or workers.standing_owner(pool)
    return experiment_runs.start(plan.request, given, owner, then, actor=actor)


def hand_over(batch: Batch, given: Given, **details: Any) -> Run:
    target = resuming.find(batch.pk)
    players = batch.matches.unfinished().players()
    probing.try_briefly(batch.pool, players, resuming.conditions_for(target, given))
    return resuming.resume(target, given, RunOwner(), **details)


def _try_pool(request: GamesRequest, given: Given) -> None:
    pool = request.find_pool()
    engines = pool.engines.eligible(rated=request.rated)
    probing.try_briefly(pool, engines, Conditions.resolve(pool.conditions, given))
