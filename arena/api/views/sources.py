"""The routes for sources (git repositories of engines), their networks, and test presets."""

from collections.abc import Mapping
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.idempotency import KEY
from arena.api.serializers import sources as serializers
from arena.api.serializers.engines import EngineSerializer
from arena.api.views.base import ArenaViewSet
from arena.terminal import stage_flags
from matches.selectors import networks as used_networks
from matches.services.runs import benches
from registry.errors import InvalidError
from registry.models import Engine, Preset, Source
from registry.services import networks, presets, sources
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
        """Add a git repository as a source.

        NAME@REF can then be used wherever an engine is named.
        """
        data = self.body(serializers.NewSourceSerializer)

        def add(actor: Actor) -> Source:
            files = _files(data)
            return sources.add(self.request_from(sources.SourceSpec, data), files, actor=actor)

        return self.create_idempotently(data, add, serializers.SourceSerializer)

    @extend_schema("change_source", request=serializers.SourceChangeSerializer)
    def partial_update(self, request: Request, name: str) -> Response:
        """Change the source's settings. Its existing engines stay as they are.

        If the change affects how a commit is built, that commit becomes a new engine.
        """
        data = self.body(serializers.SourceChangeSerializer)
        changes = {key: value for key, value in data.items() if key != "stored"}
        source = sources.update(name, changes, _files(data), actor=self.actor)
        return Response(serializers.SourceSerializer(source).data)

    @extend_schema("list_networks", responses=serializers.NetworkSerializer(many=True))
    @action(detail=True, pagination_class=None)
    def networks(self, request: Request, name: str) -> Response:
        """List the source's networks, newest first.

        A comparison can name a network in `new_artifacts` or `base_artifacts`.
        """
        found = used_networks.of(self.get_object())
        return Response(serializers.NetworkSerializer(found, many=True).data)

    @extend_schema(
        "add_network",
        request=serializers.NewNetworkSerializer,
        responses={201: serializers.NetworkSerializer},
    )
    @networks.mapping.post
    def add_network(self, request: Request, name: str) -> Response:
        """Add a file that was uploaded to `artifacts/` to the source's networks."""
        source, file = self.get_object(), StoredFile(**self.body(serializers.NewNetworkSerializer))
        added = networks.add(source, file, actor=self.actor)
        [found] = (entry for entry in used_networks.of(source) if entry.network == added)
        return Response(serializers.NetworkSerializer(found).data, status=201)

    @extend_schema(
        "reset_bench", request=serializers.ResetBenchSerializer, responses=EngineSerializer
    )
    @action(["post"], detail=True, url_path="reset-bench")
    def reset_bench(self, request: Request, name: str) -> Response:
        """Forget the node count that an engine's bench must give, or set it to `bench`.

        A count that is forgotten is set again by the commit message, or by the next host that plays
        the engine.
        """
        source = self.get_object()
        data = self.with_ids(self.body(serializers.ResetBenchSerializer), "engine")
        if Source.objects.of(engine := Engine.objects.named(data["engine"])) != source:
            raise InvalidError(f"{engine} is not built from source {source}.")
        benches.reset(engine, data.get("bench"), actor=self.actor)
        return Response(EngineSerializer(Engine.objects.named(engine.pk)).data)

    @extend_schema("remove_source")
    def destroy(self, request: Request, name: str) -> Response:
        """Remove the source and its stored credentials. Its engines and their games stay."""
        sources.remove(name, actor=self.actor)
        return Response(status=204)

    @extend_schema("register_commit", request=serializers.RefSerializer, responses=EngineSerializer)
    @action(["post"], detail=True)
    def register(self, request: Request, name: str) -> Response:
        """Register the commit that `ref` points to now, and return its engine.

        Operators may then test that commit.
        """
        named = {"engine": f"{self.get_object()}@{self.body(serializers.RefSerializer)['ref']}"}
        engine = Engine.objects.named(self.with_ids(named, "engine")["engine"])
        return Response(EngineSerializer(engine).data)


def _files(data: Mapping[str, Any]) -> list[networks.Named]:
    """Return the uploaded files that a validated body lists under `stored`."""
    return networks.as_named(StoredFile(**file) for file in data.get("stored", ()))


class PresetViewSet(ArenaViewSet):
    queryset = Preset.objects.none()
    serializer_class, pagination_class = serializers.PresetSerializer, None
    lookup_field, lookup_value_converter = "name", "str"

    @extend_schema("list_presets")
    def list(self, request: Request) -> Response:
        """List the presets. A test or one of its stages can name a preset as `preset`."""
        return Response(serializers.PresetSerializer(presets.every().values(), many=True).data)

    @extend_schema("add_preset", request=serializers.NewPresetSerializer)
    def create(self, request: Request) -> Response:
        """Store a preset, replacing any preset of the same name."""
        data = self.body(serializers.NewPresetSerializer)
        preset = stage_flags.add_preset(data["name"], data["flags"], actor=self.actor)
        return Response(serializers.PresetSerializer(preset).data, status=201)

    @extend_schema("remove_preset")
    def destroy(self, request: Request, name: str) -> Response:
        """Remove a preset. If it had replaced a built-in preset, the built-in one comes back."""
        presets.remove(name, actor=self.actor)
        return Response(status=204)
