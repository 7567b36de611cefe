"""Serializers for sources (git repositories of engines), their networks, and test presets."""

from dataclasses import replace

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.engines import SHA256, StoredArtifactSerializer
from arena.api.serializers.fields import Integer, OptionsField, Text, Time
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
    main_branch = serializers.CharField(allow_null=True, help_text="Null: git is asked.")
    preset = serializers.CharField(allow_null=True)
    require_bench = serializers.BooleanField()
    deadline = serializers.FloatField()
    created_at = Time()


@example(name="theirs", repo="/srv/git/engine", build="make -j EXE={out}", bench="{out} bench")
class NewSourceSerializer(InputSerializer):
    declarations = declared(SourceSpec)
    stored = serializers.ListField(child=StoredArtifactSerializer(), required=False, max_length=100)


@example(preset="stc")
class SourceChangeSerializer(InputSerializer):
    """Changes to a source. A key that is left out keeps its value.

    A file in `stored` replaces the source's file of the same name.
    """

    declarations = {  # noqa: RUF012
        name: replace(field, required=False)
        for name, field in declared(SourceSpec).items()
        if name != "name"
    }
    stored = serializers.ListField(child=StoredArtifactSerializer(), required=False, max_length=100)


class NetworkSerializer(OutputSerializer):
    name = serializers.CharField(source="network.name")
    sha256 = serializers.CharField(source="network.sha256", help_text="For `artifacts/SHA256/`.")
    default_for = serializers.CharField(allow_null=True, help_text="The source's file that it is.")
    tests = serializers.ListField(child=serializers.IntegerField(), help_text="Their runs' IDs.")
    added_by = serializers.CharField(source="network.added_by")
    created_at = Time(source="network.created_at")


@example(name="new.nnue", sha256="0" * 64)
class NewNetworkSerializer(InputSerializer):
    name = Text(help_text="The file's name, by which a test can ask for it.")
    sha256 = serializers.RegexField(SHA256, help_text="As `artifacts/` gave it.")


@example(engine="mine@main", bench=1234567)
class ResetBenchSerializer(InputSerializer):
    engine = Text(help_text="An ID, or NAME@REF.")
    bench = Integer(required=False, help_text="The right count, if it is known.")


class PresetSerializer(OutputSerializer):
    name = serializers.CharField()
    flags = serializers.CharField()
    built_in = serializers.BooleanField(source="is_built_in")


@example(name="quick", flags="--tc 2+0.02 --sprt 0 10")
class NewPresetSerializer(InputSerializer):
    name = Text()
    flags = Text(help_text="Those of `compare`, as they would be typed.")


@example(ref="main")
class RefSerializer(InputSerializer):
    ref = Text(help_text="A branch, a tag or a commit.")
