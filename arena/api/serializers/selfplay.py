"""Serializers for self-play runs and their shards, which are the stored groups of games."""

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.fields import Integer, Time
from arena.api.serializers.runs import PlaySerializer, RunSerializer
from matches.models import Run
from matches.services.runs.kinds.selfplay import SelfPlayRun
from matches.services.runs.selfplay import SelfPlayRequest
from registry.inputs.fields import declared


class SelfPlaySerializer(RunSerializer):
    game = serializers.CharField(source="pool.game", allow_null=True)
    follow_champion = serializers.BooleanField(source="selfplay.follow_champion")
    random_plies = serializers.IntegerField(source="selfplay.random_plies", allow_null=True)
    genfens = serializers.BooleanField(source="selfplay.genfens")
    genfens_args = serializers.CharField(source="selfplay.genfens_args")
    asked_before = serializers.BooleanField(
        help_text="In the answer to a request: it is an unfinished run of the same request."
    )
    complete = serializers.BooleanField(
        source="selfplay.is_complete", help_text="No further shard will come."
    )
    shards = serializers.IntegerField(
        source="selfplay.last_shard", help_text="The number of the latest shard."
    )
    positions = serializers.IntegerField(source="selfplay.positions")
    positions_per_second = serializers.FloatField(
        source="selfplay.positions_per_second", allow_null=True
    )
    size = serializers.IntegerField(
        source="selfplay.size", help_text="The bytes of the shards that are not deleted."
    )
    duplicate_share = serializers.FloatField(
        source="selfplay.duplicate_share",
        allow_null=True,
        help_text="The share of its games that repeat another.",
    )
    forfeits = serializers.IntegerField(source="selfplay.forfeits", help_text="They are left out.")
    voids = serializers.IntegerField(source="selfplay.voids", help_text="They are left out.")
    causes = serializers.ListField(
        child=serializers.CharField(),
        source="selfplay.causes",
        help_text="Why the first games were left out.",
    )
    warnings = serializers.SerializerMethodField()

    def get_warnings(self, run: Run) -> list[str]:
        return SelfPlayRun(run).warnings()


@example(engine="sf", games=100, conditions={"nodes": 1000})
class NewSelfPlaySerializer(PlaySerializer):
    declarations = declared(SelfPlayRequest)


class ShardSerializer(OutputSerializer):
    number = serializers.IntegerField()
    engine = serializers.CharField(source="engine_id")
    worker = serializers.CharField()
    games = serializers.IntegerField()
    positions = serializers.IntegerField()
    size = serializers.IntegerField(help_text="In bytes.")
    sha256 = serializers.CharField()
    deleted = serializers.BooleanField()
    created_at = Time()


class ShardQuerySerializer(InputSerializer):
    page = serializers.CharField(required=False)
    page_size = serializers.CharField(required=False)
    after = serializers.IntegerField(
        required=False,
        min_value=0,
        max_value=2**31 - 1,
        help_text="Only the shards with a higher number.",
    )


@example(through=3)
class DeleteShardsSerializer(InputSerializer):
    through = Integer(required=False, help_text="The last shard to delete. By default all go.")


class DeletedShardsSerializer(OutputSerializer):
    deleted = serializers.IntegerField(help_text="How many shards were deleted.")
