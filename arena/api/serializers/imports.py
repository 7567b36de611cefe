"""Serializers for PGN imports, and for the aliases of imported players."""

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.fields import Text, Worded, text
from arena.api.serializers.pools import PoolQuerySerializer


class ImportQuerySerializer(PoolQuerySerializer):
    name = text(max_length=200, help_text="The file's name, which describes the run.")
    one_list = serializers.BooleanField(
        required=False, help_text="Count all games in the pool's own list, whatever their clock."
    )


class ImportedSerializer(OutputSerializer):
    run_id = serializers.IntegerField(
        source="run.pk", allow_null=True, help_text="Null if no game was new."
    )
    games = serializers.IntegerField()
    notes = serializers.ListField(source="summary", child=Worded())


class AliasesSerializer(OutputSerializer):
    aliases = serializers.DictField(child=serializers.CharField())


@example(aliases={"Alder v1": "Alder 1.0"})
class AliasChangeSerializer(InputSerializer):
    aliases = serializers.DictField(
        child=Text(), required=False, help_text="To add: for each name, what it counts as."
    )
    forget = serializers.ListField(child=Text(), required=False, max_length=10_000)
