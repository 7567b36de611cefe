"""Serializers for outside controllers: programs that claim matches and report their results."""

import csv
import io
from functools import cache
from itertools import chain
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from arena.api.serializers.base import (
    InputSerializer,
    LimitSerializer,
    StoredConditionsSerializer,
    example,
)
from arena.api.serializers.fields import Flag, Integer, Text, text
from arena.api.serializers.matches import ScheduledMatchSerializer
from matches.models import Result
from registry.errors import InvalidError, TooLargeError
from registry.games.outcomes import SIDES
from registry.inputs.text import cell

MAX_LEASE_SECONDS = 24 * 3600
MAX_METRICS = 100
MAX_METRIC_CELLS = 1_000_000
OWN_LIMIT = "That side's own search limit, which wins over the one in `conditions`."


class HashesField(serializers.DictField):
    child = serializers.CharField()


# The response to a claim: the leased match, with all that is needed to play it.
class ClaimSerializer(ScheduledMatchSerializer):
    lease = serializers.CharField()
    lease_seconds = serializers.SerializerMethodField()
    game = serializers.CharField(source="pool.game", allow_null=True)
    white_workdir = serializers.CharField(source="white.workdir")
    black_workdir = serializers.CharField(source="black.workdir")
    white_limit = LimitSerializer(
        source="setup.white.limit", default=dict, read_only=True, help_text=OWN_LIMIT
    )
    black_limit = LimitSerializer(
        source="setup.black.limit", default=dict, read_only=True, help_text=OWN_LIMIT
    )
    white_artifacts = HashesField(source="setup.white.artifacts", default=dict, read_only=True)
    black_artifacts = HashesField(source="setup.black.artifacts", default=dict, read_only=True)
    seed = serializers.IntegerField(source="controller_seed")
    conditions = StoredConditionsSerializer()

    def get_lease_seconds(self, match: Any) -> float:
        return float(match.lease_length.total_seconds())


# The body of a claim.
@example(worker="gpu-1", lease_seconds=60)
class ClaimantSerializer(InputSerializer):
    worker = Text(max_length=200, help_text="A name for this controller.")
    pool = text()
    batch = Integer(required=False, allow_null=True)
    run = Integer(required=False, help_text="Only games of this run, such as a manual gate.")
    lease_seconds = Integer(default=30, min_value=1, max_value=MAX_LEASE_SECONDS)


@example(lease="the-lease-of-the-claim")
class LeaseSerializer(InputSerializer):
    lease = Text(max_length=200)


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}
)
class MetricsField(serializers.Field[Any, Any, Any, Any]):
    """A game's per-move metrics, as CSV text or as a list with an object for each move.

    Either form is stored as CSV that is safe to open in a spreadsheet.
    """

    def to_internal_value(self, data: Any) -> str:
        rows = [data] if isinstance(data, dict) else data
        out, safe = io.StringIO(), cell
        try:
            if isinstance(rows, str):
                _require_cells(rows.count(",") + max(rows.count("\n"), rows.count("\r")))
                table: Any = csv.reader(io.StringIO(rows, newline=""))
                # Most cells of a game repeat an earlier cell, so caching pays.
                safe = cache(cell)
            else:
                _require_cells(len(rows))
                names = list({name: None for row in rows for name in row.keys()})  # noqa: SIM118
                if len(names) > MAX_METRICS:
                    raise serializers.ValidationError(f"At most {MAX_METRICS} columns are kept.")
                _require_cells(len(rows) * len(names))
                table = chain([names], (map(row.get, names) for row in rows))
            csv.writer(out).writerows(map(safe, row) for row in table)
        except (csv.Error, AttributeError, TypeError):
            raise serializers.ValidationError("Give CSV text or a list of objects.") from None
        return out.getvalue()


def _require_cells(cells: int) -> None:
    """Raise TooLargeError if a metrics table of this many `cells` is over the limit."""
    if cells > MAX_METRIC_CELLS:
        raise TooLargeError(
            f"The metrics have more than the limit of {MAX_METRIC_CELLS:,} cells (rows times "
            "columns). Report the game with fewer, or with none."
        )


class _WithRecordSerializer(InputSerializer):
    record = text(max_length=None, trim_whitespace=False, help_text="PGN, 5DPGN or any text.")
    pgn = text(max_length=None, trim_whitespace=False, help_text="Another name for `record`.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "pgn" in attrs and attrs.setdefault("record", attrs["pgn"]) != attrs.pop("pgn"):
            raise InvalidError("Give the game as `record` or as `pgn`, not both.")
        return attrs


@example(lease="the-lease-of-the-claim", result="black", record="1. f3 e5 2. g4 Qh4# 0-1")
class ReportSerializer(_WithRecordSerializer):
    result = serializers.ChoiceField(Result.choices)
    lease = Text(required=False, max_length=200, help_text="An operator needs none.")
    reason = text()
    summary = text()
    termination = text(max_length=40)
    fault = serializers.ChoiceField(SIDES, required=False, help_text="The side that forfeited.")
    metrics = MetricsField(
        required=False, help_text="CSV text, or a list of objects with at most 100 different keys."
    )
    log = text(max_length=None, trim_whitespace=False)
    auto_finalize = Flag(default=True, help_text="False, from an operator, leaves the batch open.")


@example(result="black", record="1. f3 e5 2. g4 Qh4# 0-1", reason="the wrong file was sent")
class CorrectionSerializer(_WithRecordSerializer):
    result = serializers.ChoiceField(
        Result.choices, required=False, help_text="By default it stays."
    )
    drop_record = Flag(required=False, help_text="Leave the match without a record.")
    reason = text(required=True)
