from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.engines import StoredArtifactSerializer
from arena.api.serializers.fields import OptionsField, Text, Time
from registry.inputs.fields import declared
from registry.services.sources import SourceSpec


class SourceSerializer(OutputSerializer):
    name = serializers.CharField()
    repo = serializers.CharField(source="shown_repo", help_text="Without any credentials.")
    build = serializers.CharField(source="build_command")
    bench = serializers.CharField(source="bench_command")
    dir = serializers.CharField(source="directory")
    command = serializers.CharField()
    options = OptionsField()
    files = serializers.DictField(child=serializers.CharField(), help_text="Hashes, by name.")
    pool = serializers.CharField(source="pool.name")
    deadline = serializers.FloatField()
    created_at = Time()


@example(name="theirs", repo="/srv/git/engine", build="make -j EXE={out}", bench="{out} bench")
class NewSourceSerializer(InputSerializer):
    declarations = declared(SourceSpec)
    stored = serializers.ListField(child=StoredArtifactSerializer(), required=False, max_length=100)


@example(ref="main")
class RefSerializer(InputSerializer):
    ref = Text(help_text="A branch, a tag or a commit.")
