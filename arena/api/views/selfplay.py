"""The routes for self-play runs and their shards. `runs/` pauses, stops and prioritizes them."""

from django.http import FileResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.idempotency import KEY
from arena.api.serializers import selfplay as serializers
from arena.api.serializers.selfplay import SelfPlaySerializer, ShardSerializer
from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from matches.models import Run
from matches.services.runs import shards
from matches.services.runs.selfplay import SelfPlayRequest
from registry.services.audit import Actor
from runner.services import starting

GZIP = "application/gzip"


@extend_schema_view(
    create=extend_schema("start_selfplay", [KEY], serializers.NewSelfPlaySerializer),
    list=extend_schema("list_selfplay_runs"),
    retrieve=extend_schema("read_selfplay_run"),
)
class SelfPlayViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    """Start and read self-play runs, and download or delete their games.

    In such a run, one engine plays itself to make training data. It does not affect any rating.
    Repeating the request of an unfinished run returns that run and resumes it, unless `again` is
    true.
    """

    queryset = (
        Run.objects.filter(kind=Run.Kind.SELFPLAY)
        .select_related("pool", "selfplay")
        .defer("selfplay__fingerprints")
    )
    serializer_class = SelfPlaySerializer
    filterset_class = filters.RunFilter
    write_role = Role.OPERATOR

    def create(self, request: Request) -> Response:
        data = self.body(serializers.NewSelfPlaySerializer)

        def start(actor: Actor) -> Run:
            asked, given = self.request_from(SelfPlayRequest, data), data.get("conditions", {})
            return starting.start_selfplay(asked, given, actor=actor)

        return self.create_idempotently(data, start, SelfPlaySerializer)

    @extend_schema(
        "list_shards", [serializers.ShardQuerySerializer], responses=ShardSerializer(many=True)
    )
    @action(detail=True, filter_backends=())
    def shards(self, request: Request, id: int) -> Response:
        """List the run's shards in the order of their arrival. Use `after` to find the new ones."""
        after = self.query(serializers.ShardQuerySerializer).get("after", 0)
        listed = self.get_object().shards.listed().filter(number__gt=after)
        return self.page(listed, ShardSerializer)

    @extend_schema("download_shard", responses={(200, GZIP): bytes})
    @action(detail=True, url_path="shards/<int:number>", filter_backends=())
    def shard(self, request: Request, id: int, number: int) -> FileResponse:
        """Download a shard as a gzip file of JSON lines, with one game on each line."""
        name, content = shards.file_of(self.get_object().pk, number)
        return FileResponse(content, as_attachment=True, filename=name, content_type=GZIP)

    @extend_schema(
        "delete_shards",
        request=serializers.DeleteShardsSerializer,
        responses=serializers.DeletedShardsSerializer,
    )
    @action(["post"], detail=True, url_path="delete-shards")
    def delete_shards(self, request: Request, id: int) -> Response:
        """Delete the games in the run's shards permanently. The run keeps its counts."""
        which = self.body(serializers.DeleteShardsSerializer)
        return Response({"deleted": shards.delete(self.get_object().pk, **which, actor=self.actor)})
