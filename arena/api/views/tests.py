"""The routes for gates, comparisons, screens, tunings and any other kind of experiment.

`runs/` pauses, stops and extends them.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import access, filters
from arena.api.idempotency import KEY
from arena.api.serializers import tests as serializers
from arena.api.serializers.base import AbortedSerializer, ReasonSerializer
from arena.api.serializers.screens import NewScreenSerializer, ScreenSerializer
from arena.api.serializers.tunings import NewTuningSerializer, TuningSerializer
from arena.api.views.base import GIVES_TEXT, TEXT, ArenaViewSet
from arena.services import engine_names
from arena.services.roles import Role
from matches import experiments
from matches.experiments.requests import ExperimentRequest
from matches.models import Run
from matches.selectors import screens, verdicts
from matches.services.runs import aborting
from matches.services.runs.driver import LaterStage
from registry.errors import NotFoundError, Remedy
from registry.services.audit import Actor
from runner.services import starting


# `viewsets` makes a subclass of this for each kind of experiment.
class ExperimentViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    serializer_class: Any = serializers.ExperimentSerializer
    filterset_class: Any = filters.ExperimentFilter
    write_role = Role.OPERATOR
    request_class: ClassVar[type[ExperimentRequest]]
    input: ClassVar[Any] = None
    """The serializer class for the body of `create`. None derives it from `request_class`."""

    def get_object(self) -> Run:
        number = self.kwargs["id"]
        found: Run | None = self.get_queryset().filter(pk=number).first()
        if not found:
            listed = Remedy("see what there is", "list_runs")
            raise NotFoundError(f"There is no {self.request_class.NOUN} {number}.", listed)
        return found

    def create(self, request: Request) -> Response:
        """Start the experiment.

        Poll it for as long as its `status` is `active`. The verdict is set after its last stage.

        Asking for a gate that is already running or decided returns that gate, unless `again` is
        true.
        """
        data = self.body(self.input)

        def start(actor: Actor) -> Run:
            then = []
            for stage in map(dict, data.get("then", ())):
                engine_names.require_role(self.request_class, stage, access.role(request))
                conditions = stage.pop("conditions", {})
                then.append(LaterStage(stage, conditions))
            asked, given = self.request_from(self.request_class, data), data.get("conditions", {})
            return starting.start_experiment(asked, given, then, actor=actor)

        return self.create_idempotently(data, start, self.serializer_class)


class GateViewSet(ExperimentViewSet):
    serializer_class, input = serializers.GateSerializer, serializers.NewGateSerializer
    filterset_class = filters.GateFilter

    @action(["post"], detail=True)
    def abort(self, request: Request, id: int) -> Response:
        """Abort the test and discard the games of its present stage. To keep them, stop its run."""
        data = self.body(ReasonSerializer)
        effects = aborting.abort_run(self.get_object().pk, **data, actor=self.actor)
        return Response(AbortedSerializer(effects).data)

    @action(detail=True, filterset_class=None)
    def summary(self, request: Request, id: int) -> HttpResponse:
        """Return the test's result as a block of text to paste into a commit message.

        The text is empty if the test was aborted, or has counted no games yet.
        """
        return HttpResponse(verdicts.commit_text(self.get_object()), content_type=TEXT)


class ComparisonViewSet(GateViewSet):
    serializer_class, input = serializers.ComparisonSerializer, serializers.NewComparisonSerializer
    filterset_class = filters.ComparisonFilter


class TuningViewSet(ExperimentViewSet):
    serializer_class, input = TuningSerializer, NewTuningSerializer
    write_role = Role.MAINTAINER


class ScreenViewSet(ExperimentViewSet):
    serializer_class, input = ScreenSerializer, NewScreenSerializer
    # A screen needs a maintainer: its merges are new code for workers to build, and an option can
    # make an engine run code.
    write_role = Role.MAINTAINER

    @extend_schema("summarize_screen", responses=GIVES_TEXT)
    @action(detail=True, filterset_class=None)
    def summary(self, request: Request, id: int) -> HttpResponse:
        """Return text for commit messages: a block for each passed patch, then their merge's."""
        return HttpResponse(screens.commit_text(self.get_object()), content_type=TEXT)


_SPECIAL_VIEWSETS = {
    "gate": GateViewSet,
    "compare": ComparisonViewSet,
    "tune": TuningViewSet,
    "screen": ScreenViewSet,
}


def viewsets() -> Iterator[tuple[str, Any]]:
    """Yield the noun, such as `gate`, and a viewset class for each kind of experiment."""
    for kind, request_class in experiments.requests().items():
        base, noun = _SPECIAL_VIEWSETS.get(kind, ExperimentViewSet), request_class.NOUN
        new = base.input or serializers.for_request(request_class)
        described = {"create": extend_schema(f"start_{noun}", [KEY], new)}
        if issubclass(base, GateViewSet):
            described["abort"] = extend_schema(
                f"abort_{noun}", request=ReasonSerializer, responses=AbortedSerializer
            )
            described["summary"] = extend_schema(f"summarize_{noun}", responses=GIVES_TEXT)
        queryset = Run.objects.filter(kind=kind).with_stages()
        members = {"queryset": queryset, "request_class": request_class, "input": new}
        yield noun, extend_schema_view(**described)(type(base.__name__, (base,), members))
