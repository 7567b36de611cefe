from dataclasses import fields as dataclass_fields
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from arena import shapes
from arena.api import fields, filters
from arena.api.fields import Body, Flag, Integer, Number, Reason, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.models import Batch, Match, Run
from matches.pairing import STRATEGIES
from matches.services.ledger import finalizing, scheduling
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import aborting, resuming
from matches.services.runs.effects import Effects
from matches.services.runs.lifecycle import RunOwner

MAX_SUGGESTIONS = 1000


class Matchmaking(Body):
    pool = text()
    engine = Text(required=False, help_text="It plays every game.")
    strategy = serializers.ChoiceField(list(STRATEGIES), required=False)


class SuggestionQuery(Matchmaking):
    games = serializers.IntegerField(default=1, min_value=1, max_value=MAX_SUGGESTIONS)
    seed = serializers.IntegerField(required=False)
    rated = serializers.BooleanField(required=False)


class Terms(Body):
    conditions = fields.Conditions(required=False, help_text="They default to the pool's.")


class Order(Matchmaking, Terms):
    games = Integer(min_value=1)
    seed = Integer(required=False)
    rated = Flag(required=False)
    k_factor = Number(required=False)


class Schedule(Order):
    note = text()


def request_in(data: dict[str, Any]) -> GamesRequest:
    return GamesRequest(
        **{f.name: data[f.name] for f in dataclass_fields(GamesRequest) if f.name in data}
    )


@endpoint("GET", "suggestions/", takes=SuggestionQuery, returns=shapes.pairing, many=True)
def suggest(call: Call) -> list[Match]:
    """The pairings that scheduling would make now. Nothing is stored."""
    return scheduling.suggest(request_in(call.data)).matches


@endpoint("GET", "batches/", returns=shapes.batch, filters=filters.Batches)
def list_batches(_call: Call) -> QuerySet[Batch]:
    return Batch.objects.prefetch_related("pool").order_by("-id")


@endpoint(
    "POST", "batches/", Role.OPERATOR, Schedule, shapes.scheduled, status=201, idempotent=True
)
def schedule(call: Call) -> scheduling.Plan:
    """A batch for outside controllers. Workers leave it alone until it is resumed."""
    given, note = call.data.get("conditions", {}), call.data.get("note", "")
    return scheduling.schedule(request_in(call.data), given, note=note, actor=call.actor)


@endpoint("GET", "batches/<int:id>/", returns=shapes.batch)
def read_batch(_call: Call, id: int) -> Batch:
    return Batch.objects.numbered(id)


@endpoint("POST", "batches/<int:id>/finalize/", Role.OPERATOR, returns=shapes.batch)
def finalize(call: Call, id: int) -> Batch:
    finalizing.finalize_batches([id], actor=call.actor)
    return Batch.objects.numbered(id)


@endpoint("POST", "batches/<int:id>/abort/", Role.OPERATOR, Reason, shapes.aborted)
def abort_batch(call: Call, id: int) -> Effects:
    """No rating moves. Earlier waves of its run keep their results until they are finalized."""
    return aborting.abort_batch(id, **call.data, actor=call.actor)


@endpoint("POST", "batches/<int:id>/resume/", Role.OPERATOR, Terms, shapes.run)
def play_on_workers(call: Call, id: int) -> Run:
    """Hand it to standing workers."""
    given = call.data.get("conditions", {})
    return resuming.resume(resuming.find(id), given, RunOwner(), actor=call.actor)
