"""Serializers for screens, which test many patches at once. A screen's `id` is its run's ID."""

from typing import Any

from rest_framework import serializers

from arena.api.serializers import tests
from arena.api.serializers.base import OutputSerializer, example
from arena.api.serializers.fields import BoundsField
from matches.experiments.screen_request import ScreenRequest
from matches.models import Run
from matches.selectors import screens

PATCH_VERDICTS = [*tests.COMPARISON_VERDICTS, "skipped"]


class PatchSerializer(OutputSerializer):
    name = serializers.CharField(source="line.patch.name")
    commit = serializers.CharField(source="line.patch.commit", allow_null=True)
    verdict = serializers.ChoiceField(PATCH_VERDICTS, source="line.verdict", allow_null=True)
    reason = serializers.CharField(source="line.reason")
    games = serializers.IntegerField()
    llr = serializers.FloatField()
    elo = serializers.FloatField(allow_null=True, help_text=screens.MEANING)
    ci95 = BoundsField(allow_null=True)
    pentanomial = serializers.ListField(child=serializers.IntegerField())
    merged = serializers.BooleanField(source="line.is_merged")

    def to_representation(self, instance: screens.Line) -> dict[str, Any]:
        return super().to_representation({**instance.test.summary().figures, "line": instance})


class ScreenSerializer(tests.OfRunSerializer):
    base = serializers.CharField(source="run.screen.base")
    sprt = tests.SprtSerializer(source="run.screen.sprt")
    verdict = serializers.ChoiceField(
        tests.COMPARISON_VERDICTS, source="run.verdict", allow_null=True
    )
    reason = serializers.CharField(source="run.reason")
    games = serializers.IntegerField(source="run.played", help_text="All that were played.")
    patches = PatchSerializer(many=True)
    engine = serializers.CharField(allow_null=True, help_text="The merge of those that passed.")
    git_command = serializers.CharField(allow_null=True, help_text="It makes the same merge.")
    confirmation = tests.ComparisonSerializer(allow_null=True)

    def more(self, run: Run) -> dict[str, Any]:
        engine = screens.merged_engine(run)
        return {
            "patches": screens.lines(run),
            "engine": engine,
            "git_command": screens.git_command(run),
            "confirmation": run if engine else None,
        }


NewScreenSerializer = example(
    base="sf",
    tries=[["Skill Level", "10"], ["Move Overhead", "5"]],
    sprt=[0, 5],
    conditions={"nodes": 1000},
)(tests.for_request(ScreenRequest))
