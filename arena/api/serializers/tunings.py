"""Serializers for tunings. A tuning's `id` is its run's ID."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from arena.api.serializers import tests
from arena.api.serializers.base import OutputSerializer, example
from arena.api.serializers.fields import BoundsField, Text
from matches.experiments.tuning import Finding
from matches.experiments.tuning_request import METHODS, TuneRequest
from matches.models import Run
from matches.selectors import tunings
from registry.formats.parameters import MAX_BYTES

_NOT_MEASURED = "In Elo. It is the model's own estimate, and no measurement. SPSA has none."


@extend_schema_field(float)
class ExactNumberField(serializers.Field[Any, Any, Any, Any]):
    """A number that keeps an integer as an integer, so it can be used as an option's value."""

    def to_representation(self, value: float) -> float:
        return value


# What a tuning has found for one parameter.
class ValueSerializer(OutputSerializer):
    name = serializers.CharField(source="found.parameter.name")
    value = ExactNumberField(source="found.played")
    start = ExactNumberField(source="found.start")
    min = ExactNumberField()
    max = ExactNumberField()
    narrowed = serializers.BooleanField(
        source="found.is_narrowed", help_text="The engine failed beyond `min` or `max`."
    )
    ci95 = BoundsField(source="found.interval", allow_null=True, help_text="Of the best value.")
    estimated_gain = serializers.FloatField(
        source="found.gain", allow_null=True, help_text=_NOT_MEASURED
    )
    determined = serializers.BooleanField(
        source="found.is_determined", allow_null=True, help_text="The games told something of it."
    )

    def to_representation(self, instance: Finding) -> dict[str, Any]:
        low, high = map(instance.parameter.rounded, instance.bounds)
        return super().to_representation({"found": instance, "min": low, "max": high})


# One point in a tuning's history: all the values after some number of games.
class PathSerializer(OutputSerializer):
    games = serializers.IntegerField()
    values = serializers.ListField(child=serializers.FloatField())
    lows = serializers.ListField(child=serializers.FloatField(), help_text="Of the intervals.")
    highs = serializers.ListField(child=serializers.FloatField(), help_text="Of the intervals.")


class TuningSerializer(tests.OfRunSerializer):
    engine = serializers.CharField(source="run.focus_id")
    method = serializers.ChoiceField(list(METHODS), source="tuning.method")
    games = serializers.IntegerField(source="tuning.counted", help_text="Without the test's.")
    max_games = serializers.IntegerField(source="tuning.games")
    parameters = ValueSerializer(many=True, help_text="Integers are rounded.")
    estimated_gain = serializers.FloatField(allow_null=True, help_text=_NOT_MEASURED)
    text = serializers.CharField(
        source="run.tuner.text", help_text="The values in the form of the parameters' file."
    )
    path = PathSerializer(many=True, help_text="In the order of `parameters`.")
    registered = serializers.CharField(source="run.tuning.registered_id", allow_null=True)
    verdict = serializers.ChoiceField(
        tests.COMPARISON_VERDICTS, source="run.verdict", allow_null=True, help_text="Of the test."
    )
    reason = serializers.CharField(source="run.reason")
    test = tests.ComparisonSerializer(allow_null=True, help_text="Of the values, on fresh games.")

    def more(self, run: Run) -> dict[str, Any]:
        findings = run.tuner.findings()
        return {
            "tuning": run.stages[0],
            "parameters": findings,
            "estimated_gain": tunings.estimated_gain(findings),
            "path": tunings.path(run),
            "test": run if run.stage.number > 1 else None,
        }


NewTuningSerializer = example(
    engine="a", games=1000, parameters="Skill Level, int, 6, 0, 20", then=[{"sprt": [0, 5]}]
)(
    tests.for_request(
        TuneRequest,
        parameters=Text(max_length=MAX_BYTES, trim_whitespace=False, help_text="The file's text."),
    )
)
