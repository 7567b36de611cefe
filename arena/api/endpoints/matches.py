from django.http import HttpResponse, StreamingHttpResponse
from rest_framework import serializers

from arena import shapes
from arena.api import filters
from arena.api.fields import Body, Flag, Integer, Reason, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.models import GameRecord, Match
from matches.models.match import MatchQuerySet
from matches.services.ledger import exclusion
from matches.services.queue import leases
from matches.services.runs import aborting
from matches.services.runs.effects import Effects
from matches.transfer import exporting
from registry.services import pools

TEXT = "text/plain"
MAX_NAMED = 10_000


class MatchAbort(Reason):
    matches = serializers.ListField(child=Integer(), min_length=1, max_length=MAX_NAMED)


class Exclusion(Body):
    matches = serializers.ListField(
        child=Integer(), required=False, max_length=MAX_NAMED, source="match_ids"
    )
    worker = Text(required=False)
    undo = Flag(required=False)
    reason = text(required=True)


class ExportQuery(Body):
    format = serializers.ChoiceField(exporting.FORMATS, default="pgn")
    pool = text()
    engine = Text(required=False)
    batch = serializers.IntegerField(required=False)
    run = serializers.IntegerField(required=False)


@endpoint("GET", "matches/", returns=shapes.match, filters=filters.Matches)
def list_matches(_call: Call) -> MatchQuerySet:
    """Newest first."""
    return shapes.with_match_details(Match.objects.order_by("-id"))


@endpoint("GET", "matches/<int:id>/", returns=shapes.match)
def read_match(_call: Call, id: int) -> Match:
    return Match.objects.numbered(id)


@endpoint("GET", "matches/<int:id>/log/", returns=TEXT)
def read_log(_call: Call, id: int) -> HttpResponse:
    return HttpResponse(_record(id).log, content_type=f"{TEXT}; charset=utf-8")


@endpoint("GET", "matches/<int:id>/metrics/", returns=TEXT)
def read_metrics(_call: Call, id: int) -> HttpResponse:
    """CSV, with a row for each move."""
    return HttpResponse(_record(id).metrics, content_type=f"{TEXT}; charset=utf-8")


def _record(match_id: int) -> GameRecord:
    return getattr(Match.objects.numbered(match_id), "record", None) or GameRecord()


@endpoint("POST", "matches/<int:id>/abort/", Role.OPERATOR, Reason, shapes.aborted)
def abort_match(call: Call, id: int) -> Effects:
    return aborting.abort_matches([id], **call.data, actor=call.actor)


@endpoint("POST", "matches/abort/", Role.OPERATOR, MatchAbort, shapes.aborted)
def abort_matches(call: Call) -> Effects:
    """All of them or none."""
    return aborting.abort_matches(call.data.pop("matches"), **call.data, actor=call.actor)


@endpoint("POST", "matches/<int:id>/reset/", Role.OPERATOR, Reason, shapes.match)
def reset_running(call: Call, id: int) -> Match:
    """Take a running match from whoever plays it, and schedule it again."""
    leases.reset_running(id, **call.data, actor=call.actor)
    return Match.objects.numbered(id)


@endpoint("POST", "matches/exclude/", Role.OPERATOR, Exclusion, shapes.excluded)
def exclude(call: Call) -> int:
    """Take finalized games out of the fitted ratings, or put them back."""
    return exclusion.exclude(**call.data, actor=call.actor)


@endpoint("GET", "export/", takes=ExportQuery, returns=TEXT)
def export(call: Call) -> StreamingHttpResponse:
    """PGN or CSV, streamed."""
    format, named = call.data.pop("format"), call.data.pop("pool", None)
    narrowed = not named and bool(call.data)
    matches = exporting.select(None if narrowed else pools.resolve(named), **call.data)
    return StreamingHttpResponse(
        exporting.export(matches, format),
        content_type=f"{TEXT}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="games.{format}"'},
    )
