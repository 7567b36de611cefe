"""Serializers for batches and runs."""

from typing import Any, ClassVar

from rest_framework import serializers

from arena.api.serializers import base
from arena.api.serializers.base import InputSerializer, OutputSerializer, ReasonSerializer, example
from arena.api.serializers.fields import Flag, Integer, IntervalField, Time, Worded, text
from arena.api.serializers.matches import PairingSerializer
from matches.models import Batch, Run
from matches.models.run import kind_choices
from matches.pairing import STRATEGIES
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs.lifecycle import WavesRequest
from registry.inputs.fields import declared

MAX_SUGGESTIONS = 1000
_UNRATED = {"unrated": "rated"}


class _MatchmakingSerializer(OutputSerializer):
    id = serializers.IntegerField()
    pool = serializers.CharField(source="pool.name")
    rated = serializers.BooleanField()
    engine = serializers.CharField(source="focus_id", allow_null=True)
    strategy = serializers.ChoiceField(list(STRATEGIES), allow_null=True)
    seed = serializers.IntegerField()
    created_at = Time()


class BatchSerializer(_MatchmakingSerializer):
    run_id = serializers.IntegerField(allow_null=True)
    kind = serializers.ChoiceField(Batch.Kind.choices)
    status = serializers.ChoiceField(Batch.Status.choices)
    note = serializers.CharField()
    k_factor = serializers.FloatField()
    conditions = base.StoredConditionsSerializer(allow_null=True)
    closed_at = Time(allow_null=True)
    hold = serializers.BooleanField(source="keep_open", help_text="No last result finalizes it.")


class ScheduledSerializer(OutputSerializer):
    """A new batch with its matches."""

    matches = PairingSerializer(many=True)
    notices = serializers.ListField(child=Worded())

    def get_fields(self) -> dict[str, Any]:
        of_batch = BatchSerializer().get_fields()
        for name, field in of_batch.items():
            field.source = f"batch.{field.source or name}"
        return of_batch | super().get_fields()


class RunSerializer(_MatchmakingSerializer):
    kind = serializers.ChoiceField(kind_choices())
    status = serializers.ChoiceField(Run.Status.choices)
    message = Worded(source="notice")
    note = serializers.CharField(source="description")
    priority = serializers.IntegerField()
    overlap = serializers.BooleanField()
    games = serializers.IntegerField()
    played = serializers.IntegerField()
    batch_size = serializers.IntegerField()
    k_factor = serializers.FloatField(allow_null=True)
    conditions = base.StoredConditionsSerializer()
    left_out = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=Worded())
    owner = serializers.CharField()
    started_by = serializers.CharField()
    ended_at = Time(allow_null=True)


# An engine's wins, draws and losses. This is not a game record.
class RecordSerializer(OutputSerializer):
    engine = serializers.CharField()
    games = serializers.IntegerField()
    points = serializers.FloatField()
    wins = serializers.IntegerField()
    draws = serializers.IntegerField()
    losses = serializers.IntegerField()
    score = serializers.FloatField()


class RecordAgainstSerializer(RecordSerializer):
    opponent = serializers.CharField()
    elo = serializers.FloatField(source="estimate.elo", help_text="From these games alone.")
    error95 = serializers.FloatField(source="estimate.error95", allow_null=True)
    ci95 = IntervalField(source="estimate")


class RunScoreSerializer(OutputSerializer):
    standings = RecordSerializer(many=True)
    crosstable = RecordAgainstSerializer(many=True)


class SuggestionQuerySerializer(InputSerializer):
    in_query = True
    opposites = _UNRATED
    declarations: ClassVar = {
        name: field for name, field in declared(GamesRequest).items() if name != "k_factor"
    }
    games = serializers.IntegerField(default=1, min_value=1, max_value=MAX_SUGGESTIONS)


# The base of the requests that take playing conditions.
class PlaySerializer(InputSerializer):
    conditions = base.ConditionsSerializer(required=False, help_text="They default to the pool's.")


@example(games=4, engine="sf", note="for the GPU host")
class NewBatchSerializer(PlaySerializer):
    declarations = declared(GamesRequest)
    opposites = _UNRATED
    note = text()
    hold = Flag(required=False, help_text="Keep it open until `finalize/`.")


@example(undo=False)
class HoldSerializer(InputSerializer):
    undo = Flag(required=False, help_text="Finalize it as soon as it has all its results.")


@example(games=20, conditions={"nodes": 1000})
class NewRunSerializer(PlaySerializer):
    declarations = declared(WavesRequest)
    opposites = _UNRATED
    batch_size = Integer(required=False, help_text="By default one game for each worker slot.")
    overlap = Flag(required=False)


@example(priority=10)
class PrioritySerializer(ReasonSerializer):
    priority = Integer(help_text="Standing workers play higher ones first.")


@example(games=1000)
class ExtendSerializer(InputSerializer):
    games = Integer(help_text="How many more it may play.")


# The request that hands a batch to the standing workers.
@example(conditions={"nodes": 1000})
class HandOverSerializer(PlaySerializer):
    priority = Integer(required=False)


@example(recover_running=False)
class ResumeSerializer(InputSerializer):
    recover_running = Flag(required=False)
