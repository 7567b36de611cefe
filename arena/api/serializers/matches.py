"""Serializers for matches, and for the requests that abort or exclude them."""

from typing import Any

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, ReasonSerializer, example
from arena.api.serializers.fields import Flag, Integer, OptionsField, Text, Time, text
from matches.models import Batch, GameRecord, Match, Result
from matches.pairing import STRATEGIES
from registry.games.outcomes import SIDES

MAX_NAMED = 10_000
_NO_RECORD = GameRecord()


class PlayersSerializer(OutputSerializer):
    id = serializers.IntegerField()
    batch_id = serializers.IntegerField(allow_null=True, help_text="A test or an import has none.")
    ordinal = serializers.IntegerField()
    white_id = serializers.CharField()
    black_id = serializers.CharField()
    white_name = serializers.CharField(source="white.name")
    black_name = serializers.CharField(source="black.name")
    white_command = serializers.CharField()
    black_command = serializers.CharField()
    opening = serializers.CharField()


class PairingSerializer(PlayersSerializer):
    """The pairing of one game. A mere suggestion has null for its IDs and its `ordinal`."""

    id = None  # type: ignore[assignment]
    match_id = serializers.IntegerField(source="pk", allow_null=True)
    ordinal = serializers.IntegerField(allow_null=True)
    white_rating = serializers.FloatField(source="white_rating_before")
    black_rating = serializers.FloatField(source="black_rating_before")


class ScheduledMatchSerializer(PlayersSerializer):
    pool = serializers.CharField(source="pool.name")
    rated = serializers.BooleanField()
    run_id = serializers.IntegerField(allow_null=True)
    white_seed = serializers.IntegerField(source="setup.white.seed", default=0, read_only=True)
    black_seed = serializers.IntegerField(source="setup.black.seed", default=0, read_only=True)
    white_options = OptionsField(read_only=True)
    black_options = OptionsField(read_only=True)


def record_of(match: Match) -> GameRecord:
    """Return the game record of `match`, or an empty record if it has none yet."""
    return getattr(match, "record", _NO_RECORD)


# A text field that is read from the match's game record, and not from the match.
class RecordText(serializers.CharField):
    def get_attribute(self, instance: Match) -> Any:
        return super().get_attribute(record_of(instance))


class MatchSerializer(ScheduledMatchSerializer):
    white_rating_before = serializers.FloatField()
    black_rating_before = serializers.FloatField()
    white_delta = serializers.FloatField(allow_null=True)
    black_delta = serializers.FloatField(allow_null=True)
    status = serializers.ChoiceField(Match.Status.choices)
    result = serializers.ChoiceField(Result.choices, allow_null=True)
    termination = serializers.CharField(allow_null=True)
    fault = serializers.ChoiceField(SIDES, allow_null=True)
    reason = serializers.CharField()
    summary = serializers.CharField()
    pgn = RecordText()
    output_log = RecordText()
    metrics_csv = RecordText()
    worker = serializers.CharField()
    time_factor = serializers.FloatField(allow_null=True, help_text="On its timed limits.")
    scheduled_at = Time()
    started_at = Time(allow_null=True)
    reported_at = Time(allow_null=True)
    completed_at = Time(allow_null=True)
    aborted_at = Time(allow_null=True)
    strategy = serializers.ChoiceField(list(STRATEGIES), source="batch.strategy", allow_null=True)
    batch_status = serializers.ChoiceField(
        Batch.Status.choices,
        source="group_status",
        help_text="Of its batch, or of its test's stage.",
    )
    altered = serializers.BooleanField(help_text="Played with its test's own options or odds.")
    repeat = serializers.BooleanField()
    excluded = serializers.SerializerMethodField()
    diagnostics = serializers.SerializerMethodField()

    def get_excluded(self, match: Match) -> bool:
        return bool(match.exclusion)

    def get_diagnostics(self, match: Match) -> dict[str, Any]:
        # The faulty engine's input is long, so it is served by a route of its own.
        return {key: value for key, value in record_of(match).diagnostics.items() if key != "input"}


class ExcludedSerializer(OutputSerializer):
    games = serializers.IntegerField()


@example(matches=[2, 3], reason="wrong book")
class MatchesAbortSerializer(ReasonSerializer):
    matches = serializers.ListField(child=Integer(), min_length=1, max_length=MAX_NAMED)


@example(matches=[1], reason="the host was overloaded")
class ExcludeSerializer(InputSerializer):
    matches = serializers.ListField(
        child=Integer(), required=False, max_length=MAX_NAMED, source="match_ids"
    )
    worker = Text(required=False)
    undo = Flag(required=False)
    reason = text(required=True)
