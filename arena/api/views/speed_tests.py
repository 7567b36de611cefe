"""The routes for speed tests. `runs/` pauses, stops and prioritizes them."""

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.idempotency import KEY
from arena.api.serializers.speed_tests import NewSpeedTestSerializer, SpeedTestSerializer
from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from matches.models import Run
from matches.services.runs import speed_tests
from matches.services.runs.lifecycle import RunOwner
from registry.services.audit import Actor


@extend_schema_view(
    create=extend_schema("start_speed_test", [KEY], NewSpeedTestSerializer),
    list=extend_schema("list_speed_tests"),
    retrieve=extend_schema("read_speed_test"),
)
class SpeedTestViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    """Speed tests, in which one worker runs two engines' benches in turn to compare speeds."""

    queryset = Run.objects.filter(kind=Run.Kind.SPEED).select_related("pool", "speed_test")
    serializer_class = SpeedTestSerializer
    filterset_class = filters.RunFilter
    write_role = Role.OPERATOR

    def create(self, request: Request) -> Response:
        data = self.body(NewSpeedTestSerializer)

        def start(actor: Actor) -> Run:
            asked = self.request_from(speed_tests.SpeedRequest, data)
            return speed_tests.start(asked, RunOwner(), actor=actor)

        return self.create_idempotently(data, start, SpeedTestSerializer)
