"""The routes for rating runs and tournaments. `runs/` pauses, stops and prioritizes them."""

from typing import Any, ClassVar

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.idempotency import KEY
from arena.api.serializers import lists as serializers
from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from matches.models import Run
from matches.services.runs import rating_runs
from registry.services.audit import Actor
from runner.services import starting


class _ListRunViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    filterset_class = filters.RunFilter
    write_role = Role.OPERATOR
    request_class: ClassVar[type[rating_runs.Request]]
    input: ClassVar[Any]
    """The serializer class for the body of `create`."""

    def create(self, request: Request) -> Response:
        data = self.body(self.input)

        def start(actor: Actor) -> Run:
            asked: rating_runs.Request = self.request_from(self.request_class, data)
            return starting.start_list(asked, data.get("conditions", {}), actor=actor)

        return self.create_idempotently(data, start, self.serializer_class)


@extend_schema_view(
    create=extend_schema("rate", [KEY], serializers.NewRatingRunSerializer),
    list=extend_schema("list_rating_runs"),
    retrieve=extend_schema("read_rating_run"),
)
class RatingRunViewSet(_ListRunViewSet):
    """Rating runs, which play the rated pairs that say most about the engines' ratings."""

    queryset = Run.objects.filter(kind=Run.Kind.RATE).select_related("pool", "rating_plan")
    serializer_class = serializers.RatingRunSerializer
    request_class, input = rating_runs.RateRequest, serializers.NewRatingRunSerializer


@extend_schema_view(
    create=extend_schema("start_tournament", [KEY], serializers.NewTournamentSerializer)
)
class TournamentViewSet(_ListRunViewSet):
    """Round robins and gauntlets. The list route omits their standings and crosstables."""

    queryset = Run.objects.filter(kind=Run.Kind.TOURNAMENT).select_related("pool", "tournament")
    serializer_class = serializers.TournamentSerializer
    request_class, input = rating_runs.TournamentRequest, serializers.NewTournamentSerializer

    def get_serializer_class(self) -> Any:
        return (
            serializers.TournamentEntrySerializer
            if self.action == "list"
            else self.serializer_class
        )
