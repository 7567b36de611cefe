from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena.admin.actions import sources as actions
from arena.admin.base import ArenaAdmin
from matches.models import Match
from registry.models import Engine, Source
from registry.models.sources import COMMIT_MESSAGE
from runner.services import jobs

SHOWN = 50


@admin.register(Source)
class SourceAdmin(ArenaAdmin):
    row_actions = (actions.RegisterCommit, actions.RemoveSource)
    new_actions = (actions.AddSource,)
    empty_hint = "Add a git repository, and test its branches without building them yourself."
    list_display = ("name", "repository", "pool", "build_command", "bench_command")
    list_select_related = ("pool",)
    search_fields = ("name",)

    def repository(self, source: Source) -> str:
        return source.shown_repo

    def details(self, request: HttpRequest, row: Source) -> dict[str, Any]:
        engines = Engine.objects.filter(build__source=row.name).select_related("build")
        return {
            "title": f"Source {row}",
            "engines": [
                (engine, [ref for ref, id in row.refs.items() if id == engine.pk], _state(engine))
                for engine in engines.order_by("-created_at")[:SHOWN]
            ],
        }


def _state(engine: Engine) -> str:
    """Return `built` if any host has made the engine's build, `failed` if all that tried failed."""
    build = engine.build
    assert build
    counted_by_a_host = build.bench is not None and build.bench_origin != COMMIT_MESSAGE
    games = (Match.objects.involving(one.pk).decided() for one in build.engines.all())
    if counted_by_a_host or any(one.exists() for one in games) or not jobs.needs_building(engine):
        return "built"
    return "failed" if build.failure else ""
