"""Serializers for engines, their files, their rating changes and their probes."""

from typing import Any, ClassVar

from rest_framework import serializers

from arena.api.serializers.base import (
    InputSerializer,
    LimitSerializer,
    OutputSerializer,
    ReasonSerializer,
    example,
)
from arena.api.serializers.fields import Flag, Integer, OptionsField, Text, Time, text
from arena.wording import remedies
from registry.models import Engine
from registry.services import named_files
from registry.services.specs import ENGINE_FIELDS
from runner.services.probing import ProbeResult
from runner.worker import compliance

SHA256 = r"^[0-9a-f]{64}\Z"


class BuildSerializer(OutputSerializer):
    source = serializers.CharField()  # type: ignore[assignment]
    commit = serializers.CharField()
    subject = serializers.CharField()
    author = serializers.CharField()
    bench = serializers.IntegerField(allow_null=True)
    files = serializers.DictField(child=serializers.CharField(), help_text="Hashes, by name.")


class ArtifactSerializer(OutputSerializer):
    name = serializers.CharField()
    path = serializers.CharField()
    sha256 = serializers.CharField()
    stored = serializers.BooleanField()
    directory = serializers.BooleanField()


class EngineSerializer(OutputSerializer):
    id = serializers.CharField()
    name = serializers.CharField()
    family = serializers.CharField()
    merged_into = serializers.CharField(source="merged_into_id", allow_null=True)
    command = serializers.CharField()
    protocol = serializers.CharField(allow_null=True, help_text="If it was stated.")
    white_pov = serializers.BooleanField()
    agent = serializers.CharField(allow_null=True)
    rating = serializers.FloatField()
    initial_rating = serializers.FloatField()
    enabled = serializers.BooleanField()
    training = serializers.BooleanField()
    stateful = serializers.BooleanField()
    max_parallel = serializers.IntegerField()
    parent_id = serializers.CharField(allow_null=True)
    pool = serializers.CharField(source="pool.name")
    options = OptionsField()
    limit = LimitSerializer(help_text="Its own, which wins over a run's. Empty for none.")
    build = BuildSerializer(allow_null=True)
    step = serializers.IntegerField(allow_null=True)
    series = serializers.CharField(allow_null=True)
    meta = serializers.DictField()
    workdir = serializers.CharField()
    untracked = serializers.ListField(child=serializers.CharField())
    program_found = serializers.SerializerMethodField()
    artifacts = ArtifactSerializer(many=True)
    created_at = Time()

    def get_program_found(self, engine: Engine) -> bool:
        return not named_files.lacks_program(engine)


class RatingChangeSerializer(OutputSerializer):
    engine = serializers.CharField(source="engine_id")
    batch_id = serializers.IntegerField(allow_null=True)
    gate_id = serializers.IntegerField(allow_null=True, help_text="The gate whose verdict it is.")
    delta = serializers.FloatField()
    rating_after = serializers.FloatField()
    at = Time()


class StoredArtifactSerializer(InputSerializer):
    name = Text(help_text="The NAME of its {artifact:NAME}.")
    sha256 = serializers.RegexField(SHA256, help_text="As `artifacts/` gave it.")
    directory = Flag(required=False, help_text="The upload is a directory's plain tar file.")


def _paths(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=Text(), max_length=1000, **options)


@example(id="net-v2")
class NewIdSerializer(InputSerializer):
    id = Text(trim_whitespace=False)


@example(id="stockfish", command="/usr/games/stockfish", options=[["Hash", "64"]])
class NewEngineSerializer(NewIdSerializer):
    declarations = ENGINE_FIELDS
    opposites: ClassVar = {"disabled": "enabled"}
    imports = _paths(required=False, help_text="Those of `stored` that are the agent's own code.")
    pool = text()
    options = OptionsField(required=False, max_length=1000)
    limit = LimitSerializer(required=False, help_text="Its own, which wins over a run's.")
    meta = serializers.DictField(required=False, help_text="Notes of your own, as JSON values.")
    artifacts = _paths(required=False, help_text="Paths on the site's host.")
    stored = serializers.ListField(
        child=StoredArtifactSerializer(), required=False, max_length=1000
    )
    store = Flag(required=False, help_text="Store `artifacts`, or else the files that it names.")
    untracked = _paths(required=False, help_text="Named files that may change.")
    enabled = Flag(required=False)


@example(id="sf-skill-5", options=[["Skill Level", "5"]])
class CloneSerializer(NewEngineSerializer):
    inherit_rating = Flag(required=False)


@example(name="Stockfish", max_parallel=4)
class EngineUpdateSerializer(ReasonSerializer):
    name = text()
    family = text(help_text="Empty to guess it from the name.")
    series = text(help_text="Empty for none.")
    enabled = Flag(required=False)
    max_parallel = Integer(required=False)


@example(reason="rebuilt from the same source")
class AcceptChangesSerializer(InputSerializer):
    reason = text(required=True)
    host = text(help_text="Whose copy, as a worker's decline names it. By default the site's.")


@example(paths=["engine.log"])
class UntrackSerializer(ReasonSerializer):
    paths = _paths(min_length=1)


@example(abort_open=True, reason="it crashes")
class DisableSerializer(ReasonSerializer):
    abort_open = Flag(required=False)


@example(all_open=True)
class EngineAbortSerializer(ReasonSerializer):
    batch = Integer(required=False, source="batch_id")
    all_open = Flag(required=False)


@example(into="sf", reason="two spellings")
class MergeSerializer(ReasonSerializer):
    into = Text(help_text="The engine that its games count for from now on.")


@example(strict=True)
class ProbeRequestSerializer(InputSerializer):
    strict = Flag(required=False, help_text="Check that it keeps to UCI, and that PVs are legal.")


class StrictCheckSerializer(OutputSerializer):
    name = serializers.CharField()
    status = serializers.CharField(help_text=f"One of {', '.join(compliance.STATUSES)}.")
    problem = serializers.CharField(allow_null=True)
    sent = serializers.ListField(child=serializers.CharField(), help_text="What led to a failure.")
    line = serializers.CharField(allow_null=True, help_text="The engine's offending line.")


class ProbeSerializer(OutputSerializer):
    passed = serializers.SerializerMethodField()
    problem = serializers.SerializerMethodField()
    host = serializers.CharField()
    name = serializers.CharField(source="engine_info.name", allow_null=True)
    options = serializers.DictField(source="engine_info.options", child=serializers.CharField())
    stderr = serializers.ListField(child=serializers.CharField())
    checks = StrictCheckSerializer(source="verdicts", many=True)

    def get_passed(self, check: ProbeResult) -> bool:
        return not check.problem

    def get_problem(self, check: ProbeResult) -> str | None:
        return remedies.word(check.problem, "api") if check.problem else None
