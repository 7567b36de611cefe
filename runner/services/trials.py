"""Asking an engine whether it takes the options that a test or a tuning would give it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from matches.models import Gate
from matches.services.runs import gates, stages, unread_options
from matches.services.runs.gate_requests import PairsRequest
from matches.services.runs.lifecycle import RunOwner
from registry.conditions import Conditions, Given
from registry.errors import InvalidError
from registry.models import Engine
from registry.services import pins
from registry.services.audit import Actor
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.job import Tuned
from runner.services import jobs, node_limits
from runner.worker import greeting


def start_test(
    request: PairsRequest,
    given: Given,
    owner: RunOwner,
    then: Sequence[stages.Then] = (),
    *,
    actor: Actor,
) -> Gate:
    """A gate or a comparison. A typing error in its last stage is found before its first."""
    plan = gates.check(request, given, then)
    players = (plan.candidate, plan.opponent)
    for stage in plan.stages:
        sides, conditions = stages.sides(stage, *players), Conditions.from_stored(stage.conditions)
        node_limits.try_briefly(plan.candidate.pool, sides, conditions)
        for engine, altered in zip(players, sides, strict=True):
            if tested := unread_options.changed(engine, altered.options):
                require_starts(altered, conditions, tested)
    return gates.start(request, given, owner, then, actor=actor)


def require_starts(
    engine: Engine, conditions: Conditions, tested: Collection[str], tuned: tuple[Tuned, ...] = ()
) -> None:
    """Refuse an engine that cannot start with its options, or that ignores a `tested` one.

    An engine that is not on this host, or not built yet, is asked by the worker before its game.
    """
    if jobs.needs_building(engine) or engine.pool.spec.has_controller or engine.learns:
        return
    with ProcessPoller() as poller, suppress(MissingError):
        pins.use([engine])
        seat = replace(jobs.local_seat(engine), tuned=tuned)
        try:
            game = engine.pool.game or greeting.game_of(seat, poller, conditions.start_deadline)
            job = jobs.new(game, (seat, seat), conditions)
            ignored = protocols.require_starts(job.white, job, poller)
        except EngineError as error:
            cannot = "be tuned" if tuned else "play"
            raise InvalidError(f"{engine} cannot {cannot} so: it {error}.") from None
        if ignored := ignored.intersection(tested):
            raise unread_options.refusal(engine, ignored)
