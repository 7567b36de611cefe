from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest
from django.utils.html import format_html_join

from arena import remedies
from arena.admin import links
from arena.admin.actions import setup
from arena.admin.base import ArenaAdmin
from registry.errors import Notice, Remedy
from runner.models import Worker
from runner.services import workers


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("live", "live"), ("gone", "gone")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        live = Worker.objects.live().values("pk")
        chosen = {"live": queryset.filter(pk__in=live), "gone": queryset.exclude(pk__in=live)}
        return chosen.get(self.value() or "", queryset)


@admin.register(Worker)
class WorkerAdmin(ArenaAdmin):
    row_actions = (setup.Drain, setup.Undrain)
    empty_hint = remedies.word(Notice("", (Remedy("start a worker", "start_worker"),)), "admin")
    list_display = ("name", "state", "slots", "games", "forfeits", "voids", "version", "last_seen")
    list_filter = (StateFilter, "host", "version")
    search_fields = ("name",)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page: ChangeList = super().get_changelist_instance(request)
        for activity in workers.activities(page.result_list):
            worker: Any = activity.worker
            worker.activity = activity
        return page

    def state(self, worker: Any) -> str:
        return links.badge(worker.activity.state)

    @admin.display(description="playing")
    def games(self, worker: Any) -> str:
        playing = ([links.link("match", match.pk)] for match in worker.activity.games)
        return format_html_join(", ", "{}", playing)

    def forfeits(self, worker: Any) -> int:
        return int(worker.activity.forfeits)

    def voids(self, worker: Any) -> int:
        return int(worker.activity.voids)

    def details(self, request: HttpRequest, row: Worker) -> dict[str, Any]:
        [activity] = workers.activities([row])
        return {
            "title": f"Worker {row}",
            "activity": activity,
            "live": activity.state != "gone",
            "games": activity.games,
            "declines": row.declines.all(),
        }
