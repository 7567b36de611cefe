"""Start a run or a batch, after probing its engines on this host.

The services in `matches` create runs but cannot start an engine. Each function here probes the
engines, mainly for whether they honour a node limit, and then calls such a service. `given` always
holds the conditions that the user set, which override the pool's.

These functions only queue the games. The cluster in `runner.cluster` finds them in the database,
and its workers play them.

The admin and the API start their games here. The commands probe node limits themselves, because
they have more time and print what they find.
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
from matches.services.runs.driver import LaterStage
from matches.services.runs.lifecycle import RunOwner, WavesRequest
from registry.conditions import Conditions, Given
from registry.models import Engine
from registry.services import networks
from registry.services.audit import Actor
from runner.job import Tuned
from runner.services import probing, tunables, workers


def schedule(request: GamesRequest, given: Given, **details: Any) -> scheduling.Plan:
    """Probe the pool's engines, and schedule one batch for outside controllers to play.

    Workers play it only once it is resumed, as by `hand_over`. `details` are further arguments of
    `scheduling.schedule`.
    """
    _probe_pool(request, given)
    return scheduling.schedule(request, given, **details)


def start_waves(request: WavesRequest, given: Given, **details: Any) -> Run:
    """Probe the pool's engines, and start a run in waves for the standing workers to play.

    `details` are further arguments of `lifecycle.start`.
    """
    _probe_pool(request, given)
    return lifecycle.start(request, given, workers.standing_owner(request.find_pool()), **details)


def start_list(request: rating_runs.Request, given: Given, *, actor: Actor) -> Run:
    """Probe the players, and start a rating run or a tournament for the standing workers."""
    pool, players = rating_runs.check(request, given)
    probing.probe_node_limits_briefly(pool, players, Conditions.resolve(pool.conditions, given))
    return rating_runs.start(request, given, workers.standing_owner(pool), actor=actor)


def start_selfplay(request: selfplay.SelfPlayRequest, given: Given, *, actor: Actor) -> Run:
    """Probe the engine, and start a self-play run for the standing workers to play."""
    engine = selfplay.engine_of(request)
    probing.probe_node_limits_briefly(
        engine.pool, [engine], Conditions.resolve(engine.pool.conditions, given)
    )
    return selfplay.start(request, given, RunOwner(), actor=actor)


def completed(
    request: ExperimentRequest, given: Given, then: Sequence[LaterStage], *, actor: Actor
) -> tuple[ExperimentRequest, Given, Sequence[LaterStage]]:
    """Return `request`, `given` and the later stages `then`, with all references resolved.

    The preset is applied, a tuning's parameter names become whole parameters, and a comparison's
    sides become the engines that have the requested files. This may register such an engine and
    store its bench. Calling it again on its own result changes nothing.

    Raise InvalidError if an engine's source requires a stated bench and none is stated.
    """
    request, given, then = presets.applied(request, given, then)
    if isinstance(request, TuneRequest):
        request = tunables.completed(request)
    if isinstance(request, CompareRequest):
        request = _with_sides(request, actor)
    benches.require_stated(map(Engine.objects.named, request.engines))
    return request, given, then


def _with_sides(request: CompareRequest, actor: Actor) -> CompareRequest:
    """Return `request` with each side replaced by the version that has the requested files.

    Also store the bench counts that the request states for those versions.
    """
    sides, remarks = [], list(request.remarks)
    named = ((request.new, request.new_artifacts), (request.base or "", request.base_artifacts))
    for engine_id, files in named:
        engine = Engine.objects.named(engine_id)
        sides.append(networks.with_files(engine, files, actor=actor) if files else engine)
        if files and sides[-1] == engine:
            remarks.append(f"{engine} has that file already, so this side plays unchanged.")
    counts = zip(sides, (request.new_bench, request.base_bench), strict=True)
    benches.state([(side, nodes) for side, nodes in counts if nodes is not None], actor=actor)
    resolved: dict[str, Any] = {"new_artifacts": (), "base_artifacts": (), "remarks": remarks}
    return replace(request, new=sides[0].pk, base=sides[1].pk, **resolved)


def start_experiment(
    request: ExperimentRequest,
    given: Given,
    then: Sequence[LaterStage] = (),
    *,
    owner: RunOwner | None = None,
    actor: Actor,
) -> Run:
    """Probe the players of every stage, and start the experiment's run.

    `then` describes the stages after the first. `owner` is the foreground command that plays the
    run. Without one, the standing workers play it. Raise InvalidError if an engine cannot start
    with the options under test, or ignores one of them.
    """
    request, given, then = completed(request, given, then, actor=actor)
    plan = experiment_runs.check(request, given, then)
    pool, registered = plan.engines[0].pool, {engine.pk: engine for engine in plan.engines}
    for stage in plan.stages:
        sides, conditions = plan.sides(stage), Conditions.from_stored(stage.conditions)
        probed, experiment = [], stage.experiment
        # Only a tuning's start values must work, because a tuning narrows its ranges when another
        # value fails.
        starts = experiment.start_settings() if isinstance(experiment, Tuner) else ()
        tuned = tuple(Tuned(*setting) for setting in starts)
        for side in sides:
            tested = unread_options.changed(registered[side.pk], side.options)
            tested |= {option.name for option in tuned}
            if tested and (side, side.options, tested) not in probed:
                probed.append((side, side.options, tested))
                probing.require_starts(side, conditions, tested, tuned)
        probing.probe_node_limits_briefly(pool, sides, conditions)
    owner = owner or workers.standing_owner(pool)
    return experiment_runs.start(plan.request, given, owner, then, actor=actor)


def hand_over(batch: Batch, given: Given, **details: Any) -> Run:
    """Probe the players of a scheduled batch, and let the standing workers play its games.

    Return the run that plays them. `details` are further arguments of `resuming.resume`.
    """
    target = resuming.find(batch.pk)
    players = batch.matches.unfinished().players()
    probing.probe_node_limits_briefly(batch.pool, players, resuming.conditions_for(target, given))
    return resuming.resume(target, given, RunOwner(), **details)


def _probe_pool(request: GamesRequest, given: Given) -> None:
    """Probe the node limits of the pool's engines that are eligible for `request`."""
    pool = request.find_pool()
    engines = pool.engines.eligible(rated=request.rated)
    probing.probe_node_limits_briefly(pool, engines, Conditions.resolve(pool.conditions, given))
