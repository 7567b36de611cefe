"""The routes that read, abort, correct, exclude and export matches."""

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.serializers import matches as serializers
from arena.api.serializers.base import AbortedSerializer, ReasonSerializer
from arena.api.serializers.controller import CorrectionSerializer
from arena.api.serializers.files import ExportQuerySerializer
from arena.api.serializers.matches import ExcludeSerializer, MatchesAbortSerializer, record_of
from arena.api.views.base import GIVES_TEXT, TEXT, ArenaViewSet
from arena.api.views.pools import take_conditions
from arena.services.roles import Role
from matches.models import GameRecord, Match
from matches.selectors import games
from matches.services.ledger import exclusion
from matches.services.queue import leases
from matches.services.runs import aborting, corrections
from matches.transfer import exporting
from registry.formats import move_comments
from registry.formats.source import MAX_RECORD_BYTES
from registry.services import pools


class MatchViewSet(RetrieveModelMixin, ArenaViewSet):
    queryset = Match.objects.order_by("-id")
    serializer_class = serializers.MatchSerializer
    filterset_class = filters.MatchFilter
    write_role = Role.OPERATOR

    def list(self, request: Request) -> Response:
        """List the matches, newest first."""
        return self.page(self.queryset.with_details(), self.serializer_class)

    @extend_schema("read_log", responses=GIVES_TEXT)
    @action(detail=True)
    def log(self, request: Request, id: int) -> HttpResponse:
        return HttpResponse(record_of(self.get_object()).log, content_type=TEXT)

    @extend_schema("read_metrics", responses=GIVES_TEXT)
    @action(detail=True)
    def metrics(self, request: Request, id: int) -> HttpResponse:
        """Return the match's metrics as CSV, with a row for each move."""
        return HttpResponse(record_of(self.get_object()).metrics, content_type=TEXT)

    @extend_schema("read_input", responses=GIVES_TEXT)
    @action(detail=True)
    def input(self, request: Request, id: int) -> HttpResponse:
        """Return all that the faulty engine was sent since it started.

        404 means that the match has no such input. If the middle of the input was cut, the match's
        `diagnostics` have `input_lines_left_out`.
        """
        return HttpResponse(GameRecord.objects.of(self.get_object()).input, content_type=TEXT)

    @extend_schema("abort_match", request=ReasonSerializer, responses=AbortedSerializer)
    @action(["post"], detail=True)
    def abort(self, request: Request, id: int) -> Response:
        effects = aborting.abort_matches([id], **self.body(ReasonSerializer), actor=self.actor)
        return Response(AbortedSerializer(effects).data)

    @extend_schema("abort_matches", request=MatchesAbortSerializer, responses=AbortedSerializer)
    @action(["post"], detail=False, url_path="abort")
    def abort_many(self, request: Request) -> Response:
        """Abort the listed matches, and erase their results. If any cannot be aborted, none is.

        A batch that has nothing left to play is then finalized or cancelled, which can change Elo.
        """
        data = self.body(MatchesAbortSerializer)
        effects = aborting.abort_matches(data.pop("matches"), **data, actor=self.actor)
        return Response(AbortedSerializer(effects).data)

    @extend_schema("correct_match", request=CorrectionSerializer)
    @action(["post"], detail=True, max_body=3 * MAX_RECORD_BYTES)
    def correct(self, request: Request, id: int) -> Response:
        """Change the match's result, its record or both, while its batch or test is open."""
        corrections.correct(id, **self.body(CorrectionSerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("reset_running", request=ReasonSerializer)
    @action(["post"], detail=True)
    def reset(self, request: Request, id: int) -> Response:
        """Take a running match away from whoever plays it, and schedule it again."""
        leases.reset_running(id, **self.body(ReasonSerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("exclude", request=ExcludeSerializer, responses=serializers.ExcludedSerializer)
    @action(["post"], detail=False)
    def exclude(self, request: Request) -> Response:
        """Take finalized games out of the fitted ratings, or with `undo` put them back.

        The games stay stored, and the Elo changes that they caused stay too.
        """
        changed = exclusion.exclude(**self.body(ExcludeSerializer), actor=self.actor)
        return Response(serializers.ExcludedSerializer({"games": changed}).data)


class ExportViewSet(ArenaViewSet):
    @extend_schema("export", [ExportQuerySerializer], responses=GIVES_TEXT)
    def list(self, request: Request) -> StreamingHttpResponse:
        """Stream the selected games as PGN or CSV.

        PGN has only the games with a valid result. Both formats leave out excluded games, unless
        `include_excluded` is true.
        """
        query = self.query(ExportQuerySerializer)
        format, named = query.pop("format"), query.pop("pool", None)
        include_excluded, fitted = query.pop("include_excluded"), query.pop("fitted")
        comments = move_comments.parse(query.pop("comments", ""))
        conditions = take_conditions(query)
        wanted = self.request_from(games.Selection, query)
        narrowed = not named and bool(query)
        matches = games.select(None if narrowed else pools.resolve(named), wanted)
        if fitted := fitted or bool(conditions):
            matches = exporting.fitted(matches, conditions)
        texts = exporting.export(
            matches, format, include_excluded=include_excluded, by_id=fitted, comments=comments
        )
        headers = {"Content-Disposition": f'attachment; filename="games.{format}"'}
        return StreamingHttpResponse(texts, TEXT, headers=headers)
