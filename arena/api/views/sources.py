from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.idempotency import KEY
from arena.api.serializers import sources as serializers
from arena.api.serializers.engines import EngineSerializer
from arena.api.views.base import ArenaViewSet
from registry.models import Engine, Source
from registry.services import sources
from registry.services.audit import Actor
from registry.services.store import StoredFile


class SourceViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = Source.objects.select_related("pool")
    serializer_class = serializers.SourceSerializer
    lookup_field, lookup_value_converter = "name", "str"

    def get_object(self) -> Source:
        return Source.objects.named(self.kwargs["name"])

    @extend_schema("add_source", [KEY], serializers.NewSourceSerializer)
    def create(self, request: Request) -> Response:
        """From then on, NAME@REF stands for an engine wherever one is named."""
        data = self.body(serializers.NewSourceSerializer)

        def add(actor: Actor) -> Source:
            files = [StoredFile(**file) for file in data.get("stored", ())]
            return sources.add(self.request_from(sources.SourceSpec, data), files, actor=actor)

        return self.create_once(data, add, serializers.SourceSerializer)

    @extend_schema("remove_source")
    def destroy(self, request: Request, name: str) -> Response:
        """Its engines and their games stay."""
        sources.remove(name, actor=self.actor)
        return Response(status=204)

    @extend_schema("register_commit", request=serializers.RefSerializer, responses=EngineSerializer)
    @action(["post"], detail=True)
    def register(self, request: Request, name: str) -> Response:
        """The engine of the commit that a ref has now. Operators may then test it."""
        named = {"engine": f"{self.get_object()}@{self.body(serializers.RefSerializer)['ref']}"}
        engine = Engine.objects.named(self.with_ids(named, "engine")["engine"])
        return Response(EngineSerializer(engine).data)
