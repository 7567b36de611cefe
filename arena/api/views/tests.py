"""Gates, comparisons and tunings. Their runs pause, stop, extend and prioritize them."""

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
from arena.api.views.base import GIVES_TEXT, TEXT, ArenaViewSet
from arena.services import engine_names
from arena.services.roles import Role
from matches.models import Comparison, Gate, Tuning
from matches.selectors import verdicts
from matches.services.runs import aborting, gates, tunings
from matches.services.runs.gate_requests import CompareRequest, GateRequest, PairsRequest
from matches.services.runs.stages import Then
from registry.services.audit import Actor
from runner.services import probing, tuning, workers


class _PairsViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    write_role = Role.OPERATOR
    request_class: ClassVar[type[PairsRequest]]
    input: ClassVar[Any]

    def create(self, request: Request) -> Response:
        """Read it until `status` is no longer active. `verdict` is set after its last stage."""
        data = self.body(self.input)

        def start(actor: Actor) -> Gate:
            then = []
            for stage in map(dict, data.get("then", ())):
                engine_names.require_role(self.request_class, stage, access.role(request))
                conditions = stage.pop("conditions", {})
                then.append(Then(stage, conditions))
            asked, given = self.request_from(self.request_class, data), data.get("conditions", {})
            owner = workers.standing_owner(gates.pool_of(asked))
            return probing.start_test(asked, given, owner, then, actor=actor)

        return self.create_once(data, start, self.serializer_class)

    @action(["post"], detail=True)
    def abort(self, request: Request, id: int) -> Response:
        """Its stage's games are discarded. Stopping its run keeps them."""
        data = self.body(ReasonSerializer)
        effects = aborting.abort_run(self.get_object().run_id, **data, actor=self.actor)
        return Response(AbortedSerializer(effects).data)

    @action(detail=True, filterset_class=None)
    def summary(self, request: Request, id: int) -> HttpResponse:
        """The block to paste into a commit message."""
        return HttpResponse(verdicts.block(self.get_object()), content_type=TEXT)


def _described(name: str, new: Any) -> Any:
    return extend_schema_view(
        create=extend_schema(f"start_{name}", [KEY], new),
        abort=extend_schema(f"abort_{name}", request=ReasonSerializer, responses=AbortedSerializer),
        summary=extend_schema(f"summarize_{name}", responses=GIVES_TEXT),
    )


@_described("gate", serializers.NewGateSerializer)
class GateViewSet(_PairsViewSet):
    queryset = Gate.objects.of_its_kind()
    serializer_class = serializers.GateSerializer
    filterset_class = filters.GateFilter
    request_class, input = GateRequest, serializers.NewGateSerializer


@_described("comparison", serializers.NewComparisonSerializer)
class ComparisonViewSet(_PairsViewSet):
    queryset = Comparison.objects.of_its_kind()
    serializer_class = serializers.ComparisonSerializer
    filterset_class = filters.ComparisonFilter
    request_class, input = CompareRequest, serializers.NewComparisonSerializer


class TuningViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = Tuning.objects.select_related("run")
    serializer_class = serializers.TuningSerializer
    filterset_class = filters.TuningFilter

    @extend_schema("start_tuning", [KEY], serializers.NewTuningSerializer)
    def create(self, request: Request) -> Response:
        """An engine that is not on the site's host is checked by a worker, before any game."""
        data = self.body(serializers.NewTuningSerializer)

        def start(actor: Actor) -> Tuning:
            tuned, given = tunings.read(data["parameters"]), data.get("conditions", {})
            asked = self.request_from(tunings.TuneRequest, data)
            return tuning.start(asked, tuned, given, actor=actor)

        return self.create_once(data, start, serializers.TuningSerializer)
