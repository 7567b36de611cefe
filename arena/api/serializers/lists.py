"""Serializers for rating runs and tournaments. The `id` of each is its run's ID."""

from typing import Any

from rest_framework import serializers

from arena.api.serializers.base import example
from arena.api.serializers.runs import PlaySerializer, RunScoreSerializer, RunSerializer
from matches.models import Run
from matches.selectors.games import score_of
from matches.services.runs.rating_runs import RateRequest, TournamentRequest
from registry.inputs.fields import declared


class RatingRunSerializer(RunSerializer):
    """A run that measures ratings.

    If it has an `error`, it plays until the ratings are that exact, and `games` is an estimate.
    """

    engines = serializers.ListField(source="rating_plan.engines", child=serializers.CharField())
    max_games = serializers.IntegerField(source="rating_plan.max_games", allow_null=True)
    error = serializers.FloatField(source="rating_plan.error", allow_null=True)
    worst = serializers.CharField(source="rating_plan.worst", allow_null=True)
    worst_error = serializers.FloatField(
        source="rating_plan.worst_error", allow_null=True, help_text="At the latest fit."
    )
    games_left = serializers.SerializerMethodField()
    unreachable = serializers.BooleanField(
        source="rating_plan.unreachable", help_text="It has given up, and `message` says why."
    )

    def get_games_left(self, run: Run) -> int:
        return 0 if run.status in Run.OVER else run.games - run.played


# A tournament in a list, which leaves out the standings and the crosstable.
class TournamentEntrySerializer(RunSerializer):
    engines = serializers.ListField(source="tournament.engines", child=serializers.CharField())
    gauntlet = serializers.CharField(source="focus_id", allow_null=True)
    rounds = serializers.IntegerField(source="tournament.rounds")


class TournamentSerializer(TournamentEntrySerializer):
    def get_fields(self) -> dict[str, Any]:
        of_score = RunScoreSerializer().get_fields()
        for name, field in of_score.items():
            field.source = f"score.{name}"
        return super().get_fields() | of_score

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.score = score_of(instance)
        return super().to_representation(instance)


@example(error=30, conditions={"nodes": 1000})
class NewRatingRunSerializer(PlaySerializer):
    declarations = declared(RateRequest)


@example(engines=["sf", "sf-weak"], rounds=10, conditions={"nodes": 1000})
class NewTournamentSerializer(PlaySerializer):
    declarations = declared(TournamentRequest)
