"""The routes that register, change, probe and remove engines."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.http import HttpRequest
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from arena.api import filters
from arena.api.idempotency import KEY
from arena.api.serializers import engines as serializers
from arena.api.serializers.base import AbortedSerializer, ReasonSerializer
from arena.api.serializers.engines import EngineSerializer, RatingChangeSerializer
from arena.api.views.base import ArenaViewSet, Pagination
from arena.services import probes
from arena.services.roles import Role
from matches.services.runs import aborting, freezing, merging, removal
from registry.errors import InvalidError
from registry.models import Engine
from registry.services import engines, sources
from registry.services.audit import Actor
from registry.services.specs import EngineSpec
from registry.services.store import StoredFile
from runner.services import declines, probing

_CREATES: dict[str, Any] = {"parameters": [KEY], "responses": {201: EngineSerializer}}
_ENGINE_ACTIONS: Any = {"get": "retrieve", "patch": "partial_update", "delete": "destroy"}


def _spec(data: dict[str, Any]) -> EngineSpec:
    """Return the `EngineSpec` for the validated body of a registration or a clone."""
    stored = [StoredFile(**file) for file in data.get("stored", ())]
    return replace(EngineSpec(**data), stored=stored)


def _is_part_of_id(request: HttpRequest, engine_id: str, route: str) -> bool:
    """Return whether `route`, the last part of the URL, belongs to the engine's ID.

    An ID may contain slashes. So `engines/a/ratings/` may mean the engine `a/ratings`, and not the
    action `ratings` of the engine `a`.
    """
    # Django's path is already decoded. Gunicorn's RAW_URI still shows which slashes were escaped.
    sent = request.META.get("RAW_URI", "").partition("?")[0].lower()
    if "%2f" in sent:
        return bool(sent.endswith(f"%2f{route}/"))
    if request.method == "POST" or "page" in request.META.get("QUERY_STRING", ""):
        return False
    return Engine.objects.filter(pk=f"{engine_id}/{route}").exists()


class RatingsPagination(Pagination):
    def get_previous_link(self) -> str | None:
        """Return the previous page's URL, with an explicit `page` even for the first page.

        Without `page`, the URL could mean an engine whose ID ends in `/ratings`.
        """
        link = super().get_previous_link()
        return link and replace_query_param(link, "page", self.page.number - 1)  # type: ignore[union-attr]


class EngineViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = Engine.objects.select_related("pool", "build").prefetch_related("artifacts")
    serializer_class = EngineSerializer
    filterset_class = filters.EngineFilter
    lookup_value_converter = "path"
    roles = dict.fromkeys(("partial_update", "enable", "disable", "abort", "probe"), Role.OPERATOR)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Dispatch the request. If the action's name is part of an ID, serve that engine."""
        if self.detail and "retrieve" not in self.action_map.values():
            route = request.path.split("/")[-2]
            if _is_part_of_id(request, kwargs["id"], route):
                view = EngineViewSet.as_view(_ENGINE_ACTIONS, detail=True)
                return view(request, id=f"{kwargs['id']}/{route}")
        return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Run DRF's checks, and resolve a NAME@REF in the URL to the ID that it last stood for."""
        super().initial(request, *args, **kwargs)
        if "id" in kwargs and self.action != "clone":
            # DRF passes `self.kwargs` to the handler, so the handler gets the resolved ID.
            self.kwargs["id"] = sources.recall(kwargs["id"])

    def get_object(self) -> Engine:
        return Engine.objects.named(self.kwargs["id"])

    @extend_schema("register_engine", request=serializers.NewEngineSerializer, **_CREATES)
    def create(self, request: Request) -> Response:
        """Register an engine. It needs a `command` or an `agent`."""
        data = self.body(serializers.NewEngineSerializer)
        if not data.keys() & {"command", "agent"}:
            raise InvalidError("command: This field is required, unless there is an `agent`.")
        register = partial(engines.register, _spec(data))
        return self.create_idempotently(data, register, EngineSerializer, slow=True)

    @extend_schema("update_engine", request=serializers.EngineUpdateSerializer)
    def partial_update(self, request: Request, id: str) -> Response:
        data = self.body(serializers.EngineUpdateSerializer)
        engine, _ = aborting.update_engine(id, **data, actor=self.actor)
        return Response(EngineSerializer(engine).data)

    @extend_schema("remove_engine")
    def destroy(self, request: Request, id: str) -> Response:
        """Remove an engine that has no valid game, with its tests and its void and unplayed games.

        An imported player that was given a command loses only that command.
        """
        removal.remove(id, actor=self.actor)
        return Response(status=204)

    @extend_schema("rating_history", responses=RatingChangeSerializer(many=True))
    @action(detail=True, filterset_class=None, pagination_class=RatingsPagination)
    def ratings(self, request: Request, id: str) -> Response:
        """List the engine's Elo changes, oldest first.

        IDs may contain slashes, so `engines/a/ratings/` could also mean an engine named
        `a/ratings`. Add `?page=1` to be sure of getting the Elo changes of `a`.
        """
        return self.page(self.get_object().rating_changes.all(), RatingChangeSerializer)

    @extend_schema("clone_engine", request=serializers.CloneSerializer, **_CREATES)
    @action(["post"], detail=True)
    def clone(self, request: Request, id: str) -> Response:
        """Register a new version of the engine, with no games.

        Settings that the body leaves out come from this engine, and `options` change its options.
        Its rating is passed on only with `inherit_rating`.
        """
        data = self.body(serializers.CloneSerializer)
        fields = dict(data)
        inherit = fields.pop("inherit_rating", False)

        def clone(actor: Actor) -> Engine:
            parent = self.with_ids({"parent": id}, "parent")["parent"]
            return engines.clone(parent, _spec(fields), inherit_rating=inherit, actor=actor)

        return self.create_idempotently(data, clone, EngineSerializer, slow=True)

    @extend_schema("freeze_engine", request=serializers.NewIdSerializer, **_CREATES)
    @action(["post"], detail=True)
    def freeze(self, request: Request, id: str) -> Response:
        """Register a fixed copy of a training engine, whose files must be on the site's host."""
        data = self.body(serializers.NewIdSerializer)
        freeze = partial(freezing.freeze, id, data["id"])
        return self.create_idempotently(data, freeze, EngineSerializer, slow=True)

    @extend_schema(
        "probe_engine",
        request=serializers.ProbeRequestSerializer,
        responses=serializers.ProbeSerializer,
    )
    @action(["post"], detail=True)
    def probe(self, request: Request, id: str) -> Response:
        """Start the engine and ask it for one move, or run the strict checks.

        A failed probe also gives 200, with `passed` false.
        """
        engine = self.get_object()
        check = probing.probe_engine(engine, **self.body(serializers.ProbeRequestSerializer))
        probes.keep(engine, check)
        return Response(serializers.ProbeSerializer(check).data)

    @extend_schema("enable_engine", request=ReasonSerializer)
    @action(["post"], detail=True)
    def enable(self, request: Request, id: str) -> Response:
        engine = engines.update(id, enabled=True, **self.body(ReasonSerializer), actor=self.actor)
        return Response(EngineSerializer(engine).data)

    @extend_schema("disable_engine", request=serializers.DisableSerializer)
    @action(["post"], detail=True)
    def disable(self, request: Request, id: str) -> Response:
        """Disable the engine, so that it gets no new matches.

        Its open matches stay playable, unless `abort_open` is true. That aborts them, even those
        with a result, and also aborts the experiments that it is playing in.
        """
        aborting.disable(id, **self.body(serializers.DisableSerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema(
        "abort_engine", request=serializers.EngineAbortSerializer, responses=AbortedSerializer
    )
    @action(["post"], detail=True)
    def abort(self, request: Request, id: str) -> Response:
        """Abort the engine's matches in an open batch, or the whole experiment that it plays in.

        Matches with a result are aborted too. If it plays in several batches or experiments, choose
        one `batch` or give `all_open`. 409 means that you must choose, or that it plays in none.
        """
        data = self.body(serializers.EngineAbortSerializer)
        return Response(AbortedSerializer(aborting.abort_engine(id, **data, actor=self.actor)).data)

    @extend_schema("accept_changes", request=serializers.AcceptChangesSerializer)
    @action(["post"], detail=True, url_path="accept-changes")
    def accept_changes(self, request: Request, id: str) -> Response:
        """Accept the engine's files after they have changed, or differ on one host.

        Use this only if the engine still plays the same.
        """
        data = self.body(serializers.AcceptChangesSerializer)
        engine = declines.accept_changes(id, **data, actor=self.actor)
        return Response(EngineSerializer(engine).data)

    @extend_schema("merge_engine", request=serializers.MergeSerializer)
    @action(["post"], detail=True)
    def merge(self, request: Request, id: str) -> Response:
        """Count the engine's games for the engine `into`.

        The merged engine leaves the rating lists and plays no more. If it is the champion or an
        anchor, `into` takes its place.
        """
        data = self.body(serializers.MergeSerializer)
        merging.merge(id, sources.recall(data.pop("into")), **data, actor=self.actor)
        return self.retrieve(request)

    @extend_schema("unmerge_engine", request=ReasonSerializer)
    @action(["post"], detail=True)
    def unmerge(self, request: Request, id: str) -> Response:
        """Undo a merge, so that the engine's games count for itself again."""
        merging.undo(id, **self.body(ReasonSerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("untrack_files", request=serializers.UntrackSerializer)
    @action(["post"], detail=True)
    def untrack(self, request: Request, id: str) -> Response:
        """Allow the files in `paths`, which the engine names, to change. A log is one example."""
        data = self.body(serializers.UntrackSerializer)
        return Response(EngineSerializer(declines.untrack(id, **data, actor=self.actor)).data)
