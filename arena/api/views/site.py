"""The routes for workers, the audit log and the recipients of notifications."""

from functools import partial
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.idempotency import KEY
from arena.api.serializers.matches import ExcludedSerializer
from arena.api.serializers.site import (
    DrainSerializer,
    EventSerializer,
    ExcludeGamesSerializer,
    NewRecipientSerializer,
    RecipientSerializer,
    WorkerSerializer,
)
from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from registry.models import Event, Recipient
from registry.services import notifications
from runner.models import Worker
from runner.services import delivery, health, workers


class WorkerViewSet(ListModelMixin, ArenaViewSet):
    queryset = Worker.objects.all()
    serializer_class = WorkerSerializer
    filterset_class = filters.WorkerFilter
    write_role = Role.OPERATOR

    def paginate_queryset(self, queryset: Any) -> Any:
        """Return the page's workers as `Activity` objects, which `WorkerSerializer` reads."""
        return workers.activities(super().paginate_queryset(queryset) or [])

    @extend_schema("drain_worker", request=DrainSerializer)
    @action(["post"], detail=True)
    def drain(self, request: Request, id: int) -> Response:
        """Let the worker finish its games and take no more. `undo` lets it take games again.

        `undo` also resumes a worker that is paused.
        """
        data = self.body(DrainSerializer)
        workers.drain(self.get_object(), **data, actor=self.actor)
        return Response(WorkerSerializer(workers.activities([self.get_object()])[0]).data)

    @extend_schema("exclude_worker", request=ExcludeGamesSerializer, responses=ExcludedSerializer)
    @action(["post"], detail=True)
    def exclude(self, request: Request, id: int) -> Response:
        """Take the worker's finalized games out of the fitted ratings.

        Its results in open batches and tests are aborted.
        """
        data = self.body(ExcludeGamesSerializer)
        games = health.exclude_games(self.get_object(), **data, actor=self.actor)
        return Response(ExcludedSerializer({"games": games}).data)


class EventViewSet(ListModelMixin, ArenaViewSet):
    """The audit log, newest first."""

    queryset = Event.objects.all()
    serializer_class = EventSerializer
    filterset_class = filters.EventFilter


class RecipientViewSet(ListModelMixin, ArenaViewSet):
    """The recipients of notifications.

    They are notified of verdicts, finished and failed runs, new champions and lost workers.
    """

    queryset = Recipient.objects.all()
    serializer_class = RecipientSerializer

    @extend_schema("add_recipient", [KEY], NewRecipientSerializer)
    def create(self, request: Request) -> Response:
        data = self.body(NewRecipientSerializer)
        return self.create_idempotently(
            data, partial(notifications.add, **data), RecipientSerializer
        )

    @extend_schema("remove_recipient")
    def destroy(self, request: Request, id: int) -> Response:
        notifications.remove(id, actor=self.actor)
        return Response(status=204)

    @extend_schema("test_recipient", request=None)
    @action(["post"], detail=True)
    def test(self, request: Request, id: int) -> Response:
        """Send the recipient a test message now. If that fails, a 503 response says why."""
        return Response(RecipientSerializer(delivery.test(id, actor=self.actor)).data)
