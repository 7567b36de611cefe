"""What `arena worker` sends. Both ends are of one release, so the schema leaves it out."""

from typing import Any

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer
from arena.api.serializers.controller import MetricsField
from arena.api.serializers.fields import Flag, Integer, Number, Text
from matches.models import Result
from registry.errors import ConflictError
from registry.games import GAMES
from registry.games.outcomes import SIDES, Termination
from registry.inputs.text import require_line, storable
from runner.job import Answer
from runner.services.detect_game import MAX_GREETED
from runner.services.workers import MAX_JOBS
from runner.sources import http


class VersionMismatchError(ConflictError):
    code = "version_mismatch"


class Line(Text):
    def to_internal_value(self, data: Any) -> str:
        return require_line(super().to_internal_value(data), "A name", 200)


class LongText(serializers.Field[Any, Any, Any, Any]):
    """DRF's own checks of a text go through it letter by letter, and a game's log is long."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError("Not a valid string.")
        return storable(data)


class WorkerCallSerializer(InputSerializer):
    worker = Line()


class VersionedSerializer(WorkerCallSerializer):
    """For calls that lead to new games. Those in play are settled whatever the version."""

    version = Text()

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(theirs := data.get("version"), str) and theirs != http.version():
            raise VersionMismatchError(
                f"The worker is Engine Arena {theirs[:80]}, and the site is {http.version()}. "
                "Install the site's release on the worker's machine, and start it again."
            )
        return super().to_internal_value(data)


class SignOnSerializer(VersionedSerializer):
    host = Line()
    slots = Integer(min_value=1, max_value=MAX_JOBS)
    pools = serializers.ListField(child=Line(), max_length=1000)


class DeathSerializer(WorkerCallSerializer):
    pid = Integer()
    cause = LongText()


class TurnSerializer(InputSerializer):
    run = Integer(required=False, allow_null=True)
    batch = Integer(required=False, allow_null=True)
    slot = Integer(required=False, allow_null=True, min_value=0, max_value=2**31 - 2)
    games = Integer(required=False)
    since = Number(required=False)


class ClaimSerializer(VersionedSerializer):
    token = Text(min_length=32, max_length=64)
    turn = TurnSerializer()


class LeaseSerializer(WorkerCallSerializer):
    match = Integer()
    token = Text(max_length=64)


class RenewalSerializer(LeaseSerializer):
    position = LongText()


class FailureSerializer(LeaseSerializer):
    cause = LongText()


class DeclineSerializer(FailureSerializer):
    build_log = serializers.ListField(child=LongText(), default=list)
    side = serializers.ChoiceField(SIDES, allow_blank=True)


class OvertimeSerializer(InputSerializer):
    seconds = Number()
    allowed = Number()


class BothOvertimesSerializer(InputSerializer):
    white = OvertimeSerializer(required=False)
    black = OvertimeSerializer(required=False)


class DiagnosticsSerializer(InputSerializer):
    exit_code = Integer(required=False, allow_null=True)
    signal = Integer(required=False, allow_null=True)
    stderr = serializers.ListField(child=LongText(), required=False)
    protocol = serializers.ListField(child=LongText(), required=False)
    overtime = BothOvertimesSerializer(required=False)
    unread_options = serializers.DictField(
        child=serializers.ListField(child=LongText()), required=False
    )


class BoardField(serializers.Field[Any, Any, Any, Any]):
    """A 5D board: its timeline, its turn, whether Black moves, and its text."""

    def to_internal_value(self, data: Any) -> list[Any]:
        kinds: list[Any] = [Integer(), Integer(), serializers.BooleanField(), LongText()]
        if not isinstance(data, list) or len(data) != len(kinds):
            raise serializers.ValidationError("A board has four parts.")
        return [kind.run_validation(part) for kind, part in zip(kinds, data, strict=True)]


class PlayedSerializer(InputSerializer):
    result = serializers.ChoiceField(Result.choices)
    termination = serializers.ChoiceField([one.value for one in Termination])
    fault = serializers.ChoiceField(SIDES, allow_blank=True)
    reason = LongText()
    record = LongText()
    boards = serializers.ListField(child=BoardField())
    log = LongText()
    metrics = MetricsField()
    diagnostics = DiagnosticsSerializer()
    time_factor = Number(allow_null=True, min_value=0)


class ReportSerializer(LeaseSerializer):
    report = PlayedSerializer()


class AnswerSerializer(InputSerializer):
    engine = Line()
    game = serializers.ChoiceField(
        [game.name for game in GAMES.values() if game.protocols], allow_blank=True
    )
    failure = serializers.ChoiceField(
        (Answer.MISSING, Answer.UNBUILT, Answer.SILENT), allow_blank=True
    )
    problem = LongText()


class AnswersSerializer(WorkerCallSerializer):
    run = Integer()
    answers = serializers.ListField(child=AnswerSerializer(), max_length=MAX_GREETED)


class FindingSerializer(WorkerCallSerializer):
    engine = Line()


class PinnedFileSerializer(InputSerializer):
    path = LongText()
    sha256 = Text()
    signature = LongText()


class PinSerializer(FindingSerializer):
    files = serializers.DictField(child=PinnedFileSerializer())
    anew = Flag(default=False)

    def validate_files(self, files: dict[str, Any]) -> dict[str, Any]:
        return {require_line(name, "A file's name", 10_000): file for name, file in files.items()}


class NodeLimitSerializer(FindingSerializer):
    honoured = Flag()


class BenchSerializer(FindingSerializer):
    nodes = Integer(min_value=0)
