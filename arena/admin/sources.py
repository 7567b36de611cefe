"""The admin's lists and pages of git sources and presets."""

from typing import Any

from django.contrib import admin
from django.http import FileResponse, Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path

from arena.admin.actions import sources as actions
from arena.admin.base import ArenaAdmin
from arena.admin.filters import number
from matches.models import Match
from matches.selectors import networks
from registry.errors import NotFoundError
from registry.models import Engine, Network, Preset, Source
from registry.models.sources import STATED
from registry.services import presets, store
from runner.services import jobs

SHOWN = 50
"""The most engines that a source's page lists."""


@admin.register(Source)
class SourceAdmin(ArenaAdmin):
    row_actions = (
        actions.RegisterCommit,
        actions.AddNetworks,
        actions.EditSource,
        actions.RemoveSource,
    )
    new_actions = (actions.AddSource,)
    empty_hint = "Add a git repository, and test its branches without building them yourself."
    list_display = ("name", "repository", "pool", "build_command", "bench_command")
    list_select_related = ("pool",)
    search_fields = ("name",)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(_download)
        return [
            path("networks/<int:network_id>/file/", view, name="network_file"),
            *super().get_urls(),
        ]

    def repository(self, source: Source) -> str:
        return source.shown_repo

    def details(self, request: HttpRequest, row: Source) -> dict[str, Any]:
        engines = Engine.objects.filter(build__source=row.name).select_related("build")
        return {
            "title": f"Source {row}",
            "networks": networks.of(row),
            "engines": [
                (engine, [ref for ref, id in row.refs.items() if id == engine.pk], _state(engine))
                for engine in engines.order_by("-created_at")[:SHOWN]
            ],
        }


@admin.register(Preset)
class PresetAdmin(ArenaAdmin):
    row_actions, new_actions = (actions.RemovePreset,), (actions.AddPreset,)
    change_list_template = "arena/preset_list.html"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"presets": presets.every().values()})


def _download(_request: HttpRequest, network_id: int) -> FileResponse:
    network = get_object_or_404(Network, pk=number(str(network_id)))
    try:
        return FileResponse(
            store.open_stored(network.sha256), as_attachment=True, filename=network.name
        )
    except NotFoundError as error:
        raise Http404(str(error)) from None


def _state(engine: Engine) -> str:
    """Return "built" if any host has built the engine, "failed" if builds only failed, else ""."""
    build = engine.build
    assert build
    counted_by_a_host = build.bench is not None and build.bench_origin not in STATED
    games = (Match.objects.involving(built.pk).decided() for built in build.engines.all())
    if (
        counted_by_a_host
        or any(found.exists() for found in games)
        or not jobs.needs_building(engine)
    ):
        return "built"
    return "failed" if build.failure else ""
