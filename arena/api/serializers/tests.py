"""Gates, comparisons and tunings."""

from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from arena.api.serializers import base
from arena.api.serializers.base import OutputSerializer, example
from arena.api.serializers.fields import IntervalField, OptionsField, Text, Worded
from arena.api.serializers.runs import PlaySerializer
from matches.models import Comparison, Gate, Run, Stage
from matches.rating.gate import FixedRule
from matches.rating.sprt import MODELS
from matches.services.runs.gate_requests import CompareRequest, GateRequest, PairsRequest
from matches.services.runs.tunings import TuneRequest
from registry.formats.parameters import MAX_BYTES
from registry.inputs.fields import Field, declared


class ForfeitsSerializer(OutputSerializer):
    candidate = serializers.IntegerField()
    champion = serializers.IntegerField()


class SprtSerializer(OutputSerializer):
    elo0 = serializers.FloatField()
    elo1 = serializers.FloatField()
    model = serializers.ChoiceField(MODELS)
    alpha = serializers.FloatField()
    beta = serializers.FloatField()


class _ScoreSerializer(OutputSerializer):
    """What a stage has, and a test of its latest one."""

    forfeits = ForfeitsSerializer(help_text="For a test, in all of its stages.")
    games = serializers.IntegerField(source="score.games")
    wins = serializers.IntegerField(source="score.wins")
    draws = serializers.IntegerField(source="score.draws")
    losses = serializers.IntegerField(source="score.losses")
    win_rate = serializers.FloatField(
        source="score.win_rate", allow_null=True, help_text="Of the games that are not repeats."
    )
    pentanomial = serializers.ListField(
        source="score.pentanomial", child=serializers.IntegerField()
    )
    llr = serializers.SerializerMethodField()
    lower = serializers.FloatField(source="rule.sprt.lower", allow_null=True)
    upper = serializers.FloatField(source="rule.sprt.upper", allow_null=True)
    elo = serializers.FloatField(source="estimate.elo", allow_null=True)
    los = serializers.FloatField(source="estimate.los", allow_null=True)
    ci95 = IntervalField(source="estimate", allow_null=True)
    nelo = serializers.FloatField(source="normalized.elo", allow_null=True)
    nelo_ci95 = IntervalField(source="normalized", allow_null=True)
    repeats = serializers.IntegerField(source="score.repeats")
    max_games = serializers.IntegerField(source="rule.games")
    threshold = serializers.SerializerMethodField()
    sprt = SprtSerializer(source="rule.sprt", allow_null=True)
    new_options = OptionsField(source="alteration.new_options", default=list, read_only=True)
    base_options = OptionsField(source="alteration.base_options", default=list, read_only=True)
    odds = serializers.FloatField(source="alteration.odds", allow_null=True)

    def get_llr(self, of: Gate | Stage) -> float | None:
        return (of.score.llr or 0.0) if of.rule.sprt else None

    def get_threshold(self, of: Gate | Stage) -> float | None:
        return float(of.rule.threshold) if isinstance(of.rule, FixedRule) else None


class StageSerializer(_ScoreSerializer):
    verdict = serializers.ChoiceField(Gate.Verdict.choices, allow_null=True)
    conditions = base.StoredConditionsSerializer()


class _OfRunSerializer(OutputSerializer):
    id = serializers.IntegerField()
    status = serializers.ChoiceField(Run.Status.choices, source="run.status")
    message = Worded(source="run.notice", help_text="Why its run has stopped, or waits.")
    note = serializers.CharField(source="run.description")
    notes = serializers.ListField(source="run.notes", child=Worded())
    priority = serializers.IntegerField(source="run.priority")
    run_id = serializers.IntegerField()


class GateSerializer(_OfRunSerializer, _ScoreSerializer):
    candidate = serializers.CharField(source="candidate_id")
    champion = serializers.CharField(source="champion_id")
    verdict = serializers.ChoiceField([v.value for v in Gate.VERDICTS], allow_null=True)
    reason = serializers.CharField()
    crowned = serializers.BooleanField(help_text="It made the candidate the champion.")
    allow_forfeits = serializers.BooleanField()
    rating_run_id = serializers.IntegerField(
        allow_null=True, help_text="The run that rates a gate's winner with fresh games."
    )
    elo_before = serializers.FloatField()
    elo_after = serializers.FloatField(allow_null=True)
    games_needed = serializers.IntegerField(allow_null=True, help_text="Likely, for this stage.")
    stage = serializers.IntegerField(source="stage_number", help_text="The latest one, from 1.")
    stages = StageSerializer(many=True)
    batch_id = serializers.IntegerField()


class ComparisonSerializer(GateSerializer):
    """`candidate` is the new engine, and `champion` the base."""

    verdict = serializers.ChoiceField([v.value for v in Comparison.VERDICTS], allow_null=True)


@extend_schema_field(float)
class ExactNumberField(serializers.Field[Any, Any, Any, Any]):
    """An integer stays one, so that it can go into an option as it is."""

    def to_representation(self, value: float) -> float:
        return value


class ValueSerializer(OutputSerializer):
    name = serializers.CharField()
    value = ExactNumberField()


class PathSerializer(OutputSerializer):
    games = serializers.IntegerField()
    values = serializers.ListField(child=serializers.FloatField())


class TuningSerializer(_OfRunSerializer):
    engine = serializers.CharField(source="engine_id")
    games = serializers.IntegerField(source="counted")
    max_games = serializers.IntegerField(source="run.games")
    parameters = ValueSerializer(many=True, source="settings", help_text="Integers are rounded.")
    text = serializers.CharField(help_text="The same in the form of the parameters' file.")
    path = PathSerializer(many=True, source="points", help_text="In the order of `parameters`.")
    registered = serializers.CharField(source="registered_id", allow_null=True)


def _of_stage(cls: type[PairsRequest]) -> dict[str, Field]:
    return {name: field for name, field in declared(cls).items() if name in cls.OF_STAGE}


class GateStageSerializer(PlaySerializer):
    """A stage that follows a pass. What it leaves out is as in the stage before."""

    declarations: ClassVar = _of_stage(GateRequest)


class ComparisonStageSerializer(PlaySerializer):
    """A stage that follows a pass. What it leaves out is as in the stage before."""

    declarations: ClassVar = _of_stage(CompareRequest)


@example(candidate="sf-weak", against="sf", sprt=[0, 5], conditions={"nodes": 1000})
class NewGateSerializer(PlaySerializer):
    declarations = declared(GateRequest)
    then = serializers.ListField(child=GateStageSerializer(), required=False, max_length=100)


@example(
    new="sf-weak",
    base="sf",
    sprt=[0, 5],
    conditions={"tc": "8+0.08"},
    then=[{"conditions": {"tc": "40+0.4"}}],
)
class NewComparisonSerializer(PlaySerializer):
    declarations = declared(CompareRequest)
    then = serializers.ListField(child=ComparisonStageSerializer(), required=False, max_length=100)


@example(engine="a", games=1000, parameters="Skill Level, int, 6, 0, 20, 2, 0.02")
class NewTuningSerializer(PlaySerializer):
    declarations = declared(TuneRequest)
    parameters = Text(max_length=MAX_BYTES, trim_whitespace=False, help_text="The file's text.")
