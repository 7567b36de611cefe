"""The outside controller's loop: claim, heartbeat, report or release."""

import csv
import io
from datetime import timedelta
from itertools import chain
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from arena import shapes
from arena.api import access
from arena.api.fields import Body, Flag, Integer, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.models import Batch, Match, Result
from matches.services.ledger import results
from matches.services.queue import claiming, expiry, leases
from matches.services.runs import progress
from registry.errors import InvalidError, TooLargeError
from registry.formats.source import MAX_RECORD_BYTES
from registry.outcomes import SIDES
from registry.services import pools
from registry.text import cell, require_line

MAX_LEASE_SECONDS = 24 * 3600
MAX_METRICS = 100
MAX_METRIC_CELLS = 1_000_000


class ClaimRequest(Body):
    worker = Text(max_length=200, help_text="A name for this controller.")
    pool = text()
    batch = Integer(required=False)
    lease_seconds = Integer(default=30, min_value=1, max_value=MAX_LEASE_SECONDS)


class Lease(Body):
    lease = Text(max_length=200)


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}
)
class Metrics(serializers.Field[Any, Any, Any, Any]):
    """CSV text, or an object for each move. Either is kept as CSV that a spreadsheet may open."""

    def to_internal_value(self, data: Any) -> str:
        rows = [data] if isinstance(data, dict) else data
        out = io.StringIO()
        try:
            if isinstance(rows, str):
                _require_cells(rows.count(",") + max(rows.count("\n"), rows.count("\r")))
                table: Any = csv.reader(io.StringIO(rows, newline=""))
            else:
                _require_cells(len(rows))
                names = list({name: None for row in rows for name in row.keys()})  # noqa: SIM118
                if len(names) > MAX_METRICS:
                    raise serializers.ValidationError(f"At most {MAX_METRICS} columns are kept.")
                _require_cells(len(rows) * len(names))
                table = chain([names], (map(row.get, names) for row in rows))
            csv.writer(out).writerows(map(cell, row) for row in table)
        except (csv.Error, AttributeError, TypeError):
            raise serializers.ValidationError("Give CSV text or a list of objects.") from None
        return out.getvalue()


def _require_cells(cells: int) -> None:
    if cells > MAX_METRIC_CELLS:
        raise TooLargeError(
            f"The metrics have more than the limit of {MAX_METRIC_CELLS:,} cells (rows times "
            "columns). Report the game with fewer, or with none."
        )


class Report(Body):
    result = serializers.ChoiceField(Result.values)
    lease = Text(required=False, max_length=200, help_text="An operator needs none.")
    record = text(max_length=None, trim_whitespace=False, help_text="PGN, 5DPGN or any text.")
    pgn = text(max_length=None, trim_whitespace=False, help_text="Another name for `record`.")
    reason = text()
    summary = text()
    termination = text(max_length=40)
    fault = serializers.ChoiceField(SIDES, required=False, help_text="The side that forfeited.")
    metrics = Metrics(required=False)
    log = text(max_length=None, trim_whitespace=False)
    auto_finalize = Flag(default=True, help_text="False, from an operator, leaves the batch open.")


@endpoint(
    "POST",
    "matches/claim/",
    Role.CONTROLLER,
    ClaimRequest,
    shapes.claim,
    may_be_empty=True,
    idempotent=True,
)
def claim(call: Call) -> Match | None:
    """Lease the next match. 204 means that there is nothing to play now."""
    data = call.data
    claimant = claiming.Claimant(
        require_line(data["worker"], "The worker's name", 200),
        controller=True,
        pools=(pools.resolve(data["pool"]).name,) if data.get("pool") else (),
        batch=Batch.objects.numbered(data["batch"]).pk if "batch" in data else None,
        lease=timedelta(seconds=data["lease_seconds"]),
    )

    def record_key(match: Match) -> None:
        if call.once:
            call.once.record(body=shapes.claim(match))

    # With no worker running, controllers' calls are all that moves the ledger along.
    expiry.expire()
    if match := claiming.claim(claimant, record_key):
        return match
    progress.advance_all()
    return claiming.claim(claimant, record_key)


@endpoint("POST", "matches/<int:id>/heartbeat/", Role.CONTROLLER, Lease, shapes.match)
def heartbeat(call: Call, id: int) -> Match:
    """Renew the lease. 409 means stop: the match was aborted or given to another."""
    leases.renew(id, call.data["lease"])
    return Match.objects.numbered(id)


@endpoint("POST", "matches/<int:id>/release/", Role.CONTROLLER, Lease, shapes.match)
def release(call: Call, id: int) -> Match:
    """Give the match back unplayed."""
    leases.release(id, call.data["lease"])
    return Match.objects.numbered(id)


def _admit_report(request: Request, body: dict[str, Any], id: int) -> None:
    """A report can be large, so its sender's right to make it is looked at first."""
    match = Match.objects.only("status", "lease").numbered(id)
    if "lease" not in body or body.get("auto_finalize") is False:
        access.require(request, Role.OPERATOR, "Reporting with no lease, or holding a batch,")
    if "lease" in body:
        checked = Lease(data={"lease": body["lease"]})
        checked.is_valid(raise_exception=True)
        leases.require_own(match, checked.validated_data["lease"])


@endpoint(
    "POST",
    "matches/<int:id>/report/",
    Role.CONTROLLER,
    Report,
    shapes.match,
    max_body=3 * MAX_RECORD_BYTES,
    admit=_admit_report,
)
def report(call: Call, id: int) -> Match:
    """200, also for a repeat. 409 for another result or a lost lease."""
    data = call.data
    lease, auto_finalize = data.pop("lease", None), data.pop("auto_finalize")
    if "pgn" in data and data.setdefault("record", data["pgn"]) != data.pop("pgn"):
        raise InvalidError("Give the game as `record` or as `pgn`, not both.")
    actor = call.actor if lease is None else None
    results.report(
        id, results.Report(**data), lease=lease, auto_finalize=auto_finalize, actor=actor
    )
    return Match.objects.numbered(id)
