"""Workers and the audit log."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.serializers.site import DrainSerializer, EventSerializer, WorkerSerializer
from arena.api.views.base import ArenaViewSet
from arena.roles import Role
from registry.models import Event
from runner.models import Worker
from runner.services import workers


class WorkerViewSet(ListModelMixin, ArenaViewSet):
    queryset = Worker.objects.all()
    serializer_class = WorkerSerializer
    filterset_class = filters.WorkerFilter
    write_role = Role.OPERATOR

    def paginate_queryset(self, queryset: Any) -> Any:
        return workers.activities(super().paginate_queryset(queryset) or [])

    @extend_schema("drain_worker", request=DrainSerializer)
    @action(["post"], detail=True)
    def drain(self, request: Request, id: int) -> Response:
        """Let it finish its games and take no more."""
        data = self.body(DrainSerializer)
        workers.drain(self.get_object(), **data, actor=self.actor)
        return Response(WorkerSerializer(workers.activities([self.get_object()])[0]).data)


class EventViewSet(ListModelMixin, ArenaViewSet):
    """The audit log, newest first."""

    queryset = Event.objects.all()
    serializer_class = EventSerializer
    filterset_class = filters.EventFilter
