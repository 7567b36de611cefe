from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from arena import shapes
from arena.api import filters
from arena.api.endpoints.batches import Order, Terms, request_in
from arena.api.fields import Body, Flag, Integer, Number, Reason, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.models import Gate, Run
from matches.rating.sprt import MODELS
from matches.services.runs import aborting, gates, lifecycle, resuming
from matches.services.runs.effects import Effects
from registry.services import pools
from runner.services import workers

MAKES: dict[str, Any] = {"status": 201, "idempotent": True}


class RunOrder(Order):
    batch_size = Integer(required=False, help_text="By default one game for each worker slot.")
    overlap = Flag(required=False)


class Resumption(Body):
    recover_running = Flag(required=False)


class Challenge(Terms):
    candidate = Text()
    against = Text(required=False, help_text="By default the pool's champion.")
    pool = text()
    games = Integer(required=False)
    threshold = Number(required=False)
    stop_early = Flag(required=False)
    sprt = serializers.ListField(
        child=Number(), required=False, min_length=2, max_length=2, help_text="[elo0, elo1]"
    )
    model = serializers.ChoiceField(MODELS, required=False)
    alpha = Number(required=False)
    beta = Number(required=False)
    k_factor = Number(required=False)
    manual = Flag(required=False, help_text="Leave the games to outside controllers.")


@endpoint("GET", "runs/", returns=shapes.run, filters=filters.Runs)
def list_runs(_call: Call) -> QuerySet[Run]:
    return Run.objects.select_related("pool")


@endpoint("POST", "runs/", Role.OPERATOR, RunOrder, shapes.run, **MAKES)
def start_run(call: Call) -> Run:
    """Standing workers and outside controllers play it."""
    request, data = request_in(call.data), call.data
    return lifecycle.start(
        request,
        data.get("conditions", {}),
        workers.standing_owner(request.find_pool()),
        batch_size=data.get("batch_size"),
        overlap=data.get("overlap"),
        actor=call.actor,
    )


@endpoint("GET", "runs/<int:id>/", returns=shapes.run)
def read_run(_call: Call, id: int) -> Run:
    return Run.objects.numbered(id)


@endpoint("POST", "runs/<int:id>/pause/", Role.OPERATOR, Reason, shapes.run)
def pause_run(call: Call, id: int) -> Run:
    return lifecycle.pause(id, **call.data, actor=call.actor)


@endpoint("POST", "runs/<int:id>/resume/", Role.OPERATOR, Resumption, shapes.run)
def resume_run(call: Call, id: int) -> Run:
    """409 if it cannot go on. A failed run then keeps its `message`."""
    run = Run.objects.numbered(id)
    return resuming.resume(run, {}, lifecycle.RunOwner(), **call.data, actor=call.actor)


@endpoint("POST", "runs/<int:id>/abort/", Role.OPERATOR, Reason, shapes.aborted)
def abort_run(call: Call, id: int) -> Effects:
    return aborting.abort_run(id, **call.data, actor=call.actor)


@endpoint("GET", "gates/", returns=shapes.gate, filters=filters.Gates)
def list_gates(_call: Call) -> QuerySet[Gate]:
    return Gate.objects.select_related("run")


@endpoint("POST", "gates/", Role.OPERATOR, Challenge, shapes.gate, **MAKES)
def start_gate(call: Call) -> Gate:
    """Read it until `verdict` is set or `status` is no longer active. `run_id` pauses it."""
    data = dict(call.data)
    given, challenge = data.pop("conditions", {}), gates.GateRequest(**data)
    owner = workers.standing_owner(pools.resolve(challenge.pool, challenge.candidate))
    return gates.start(challenge, given, owner, actor=call.actor)


@endpoint("GET", "gates/<int:id>/", returns=shapes.gate)
def read_gate(_call: Call, id: int) -> Gate:
    return Gate.objects.select_related("run").numbered(id)


@endpoint("POST", "gates/<int:id>/abort/", Role.OPERATOR, Reason, shapes.aborted)
def abort_gate(call: Call, id: int) -> Effects:
    return aborting.abort_run(Gate.objects.numbered(id).run_id, **call.data, actor=call.actor)
