from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena.admin.actions import sources as actions
from arena.admin.base import ArenaAdmin
from registry.models import Engine, Source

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
        built = Engine.objects.filter(build__source=row.name).select_related("build")
        return {
            "title": f"Source {row}",
            "engines": [
                (engine, [ref for ref, id in row.refs.items() if id == engine.pk])
                for engine in built.order_by("-created_at")[:SHOWN]
            ],
        }
