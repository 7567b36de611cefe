"""Serializers for workers, the audit log and the recipients of notifications."""

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, ReasonSerializer, example
from arena.api.serializers.fields import Flag, Text, Time, Worded, text
from registry.services.audit import INTERFACES
from runner.models import Worker
from runner.services.workers import Activity


class DeclineSerializer(OutputSerializer):
    engine = serializers.CharField(source="engine_id")
    host = serializers.CharField(source="worker.pin_host", help_text="As accept-changes takes it.")
    reason = Worded(source="notice")


class WorkerSerializer(OutputSerializer):
    id = serializers.IntegerField(source="worker.id")
    slots = serializers.IntegerField(source="worker.slots")
    name = serializers.CharField(source="worker.name")
    kind = serializers.ChoiceField(Worker.Kind.choices, source="worker.kind")
    host = serializers.CharField(source="worker.host")
    version = serializers.CharField(source="worker.version")
    pools = serializers.ListField(source="worker.pools", child=serializers.CharField())
    run_id = serializers.IntegerField(source="worker.run_id", allow_null=True)
    state = serializers.ChoiceField(("live", "draining", "paused", "gone"))
    paused = serializers.CharField(source="worker.paused", allow_null=True, help_text="Why.")
    last_seen = Time(source="worker.last_seen")
    matches = serializers.SerializerMethodField()
    selfplay_runs = serializers.ListField(
        child=serializers.IntegerField(), help_text="One for each slot that plays self-play games."
    )
    forfeits = serializers.IntegerField()
    voids = serializers.IntegerField()
    declines = DeclineSerializer(source="obstacles", many=True)

    def get_matches(self, activity: Activity) -> list[int]:
        return [match.pk for match in activity.games]


class EventSerializer(OutputSerializer):
    id = serializers.IntegerField()
    at = Time()
    door = serializers.ChoiceField(INTERFACES, source="interface")
    actor = serializers.CharField()
    action = serializers.CharField()
    subject = serializers.CharField()
    detail = serializers.CharField()
    reason = serializers.CharField()


@example(reason="kernel update")
class DrainSerializer(ReasonSerializer):
    undo = Flag(required=False)


@example(reason="its memory was faulty")
class ExcludeGamesSerializer(InputSerializer):
    reason = text(required=True)


class RecipientSerializer(OutputSerializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    address = serializers.CharField(source="masked", help_text="Masked.")
    error = serializers.CharField(help_text="Why the latest attempt failed, if it did.")
    delivered_at = Time(allow_null=True)


@example(address="jsons://example.com/hook", name="the team's chat")
class NewRecipientSerializer(InputSerializer):
    address = Text(help_text="An apprise URL.")
    name = text()
