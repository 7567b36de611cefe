"""Batches, runs and gates."""

from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from arena.api.serializers import base
from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.fields import Flag, Integer, Time, Worded, text
from arena.api.serializers.matches import PairingSerializer
from matches.models import Batch, Gate, Run
from matches.pairing import STRATEGIES
from matches.rating.sprt import MODELS
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs.gates import GateRequest
from registry.fields import declared

MAX_SUGGESTIONS = 1000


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
    kind = serializers.ChoiceField(Run.Kind.choices)
    status = serializers.ChoiceField(Run.Status.choices)
    message = Worded(source="notice")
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


class ForfeitsSerializer(OutputSerializer):
    candidate = serializers.IntegerField(source="candidate_forfeits")
    champion = serializers.IntegerField(source="champion_forfeits")


class SprtSerializer(OutputSerializer):
    elo0 = serializers.FloatField()
    elo1 = serializers.FloatField()
    model = serializers.ChoiceField(MODELS)
    alpha = serializers.FloatField()
    beta = serializers.FloatField()


class GateSerializer(OutputSerializer):
    id = serializers.IntegerField()
    candidate = serializers.CharField(source="candidate_id")
    champion = serializers.CharField(source="champion_id")
    verdict = serializers.ChoiceField(Gate.Verdict.choices, allow_null=True)
    crowned = serializers.BooleanField()
    forfeits = ForfeitsSerializer(source="score")
    games = serializers.IntegerField(source="score.games")
    wins = serializers.IntegerField(source="score.wins")
    draws = serializers.IntegerField(source="score.draws")
    losses = serializers.IntegerField(source="score.losses")
    win_rate = serializers.FloatField(source="score.win_rate", allow_null=True)
    elo_before = serializers.FloatField()
    elo_after = serializers.FloatField(allow_null=True)
    pentanomial = serializers.ListField(
        source="score.pentanomial", child=serializers.IntegerField()
    )
    llr = serializers.SerializerMethodField()
    lower = serializers.FloatField(source="rule.sprt.lower", allow_null=True)
    upper = serializers.FloatField(source="rule.sprt.upper", allow_null=True)
    elo = serializers.FloatField(source="estimate.elo", allow_null=True)
    los = serializers.FloatField(source="estimate.los", allow_null=True)
    ci95 = serializers.SerializerMethodField()
    repeats = serializers.IntegerField(source="score.repeats")
    max_games = serializers.IntegerField(source="games")
    threshold = serializers.SerializerMethodField()
    sprt = SprtSerializer(source="test", allow_null=True)
    status = serializers.ChoiceField(Run.Status.choices, source="run.status")
    reason = serializers.CharField()
    run_id = serializers.IntegerField()
    batch_id = serializers.IntegerField()

    def get_llr(self, gate: Gate) -> float | None:
        return (gate.score.llr or 0.0) if gate.test else None

    @extend_schema_field({"type": ["array", "null"], "items": {"type": ["number", "null"]}})
    def get_ci95(self, gate: Gate) -> list[float | None] | None:
        return [found.low, found.high] if (found := gate.estimate) else None

    def get_threshold(self, gate: Gate) -> float | None:
        return None if gate.test else float(gate.rule.threshold)


class SuggestionQuerySerializer(InputSerializer):
    in_query = True
    declarations: ClassVar = {
        name: one for name, one in declared(GamesRequest).items() if name != "k_factor"
    }
    games = serializers.IntegerField(default=1, min_value=1, max_value=MAX_SUGGESTIONS)


@example(conditions={"nodes": 1000})
class PlaySerializer(InputSerializer):
    conditions = base.ConditionsSerializer(required=False, help_text="They default to the pool's.")


@example(games=4, engine="sf", note="for the GPU host")
class NewBatchSerializer(PlaySerializer):
    declarations = declared(GamesRequest)
    note = text()


@example(games=20, conditions={"nodes": 1000})
class NewRunSerializer(PlaySerializer):
    declarations = declared(GamesRequest)
    batch_size = Integer(required=False, help_text="By default one game for each worker slot.")
    overlap = Flag(required=False)


@example(candidate="sf-weak", against="sf", sprt=[0, 5], conditions={"nodes": 1000})
class NewGateSerializer(PlaySerializer):
    declarations = declared(GateRequest)


@example(recover_running=False)
class ResumeSerializer(InputSerializer):
    recover_running = Flag(required=False)
