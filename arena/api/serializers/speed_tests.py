"""Serializers for speed tests. A speed test's `id` is its run's ID."""

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, example
from arena.api.serializers.fields import IntervalField
from arena.api.serializers.runs import RunSerializer
from matches.models import Run
from matches.services.runs.speed_tests import SpeedRequest
from registry.inputs.fields import declared


class SpeedTestSerializer(RunSerializer):
    new = serializers.CharField(source="speed_test.new_id")
    base = serializers.CharField(source="speed_test.base_id")
    bench = serializers.CharField(source="speed_test.bench", allow_null=True)
    error = serializers.FloatField(source="speed_test.error", help_text="Asked for, in percent.")
    max_rounds = serializers.IntegerField(source="speed_test.max_rounds")
    speedup = serializers.FloatField(
        source="speed_test.estimate.fraction",
        allow_null=True,
        help_text="0.02 means that the new engine is 2% faster.",
    )
    ci95 = IntervalField(source="speed_test.estimate")
    verdict = serializers.CharField(
        source="speed_test.verdict",
        allow_null=True,
        help_text="`faster`, `slower` or `no difference found`, once it has finished.",
    )
    unreachable = serializers.BooleanField(
        source="speed_test.unreachable",
        help_text="Its rounds ran out before its error was reached.",
    )
    rounds = serializers.SerializerMethodField()
    worker = serializers.CharField(source="speed_test.worker", allow_null=True)
    new_nodes = serializers.IntegerField(source="speed_test.new_nodes", allow_null=True)
    base_nodes = serializers.IntegerField(source="speed_test.base_nodes", allow_null=True)
    same_nodes = serializers.BooleanField(
        source="speed_test.same_nodes",
        allow_null=True,
        help_text="If false, speed is not all that has changed.",
    )

    def get_rounds(self, run: Run) -> int:
        return len(run.speed_test.rounds)


@example(new="sf", base="sf-weak", error=0.5)
class NewSpeedTestSerializer(InputSerializer):
    declarations = declared(SpeedRequest)
