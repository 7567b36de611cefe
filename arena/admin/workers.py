from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest
from django.utils.html import format_html_join

from arena.admin import links
from arena.admin.actions import setup
from arena.admin.base import ArenaAdmin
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
    empty_hint = "Workers appear here when `serve`, `qcluster` or `run` starts them."
    list_display = (
        "name",
        "state",
        "slots",
        "playing",
        "forfeits",
        "voids",
        "version",
        "last_seen",
    )
    list_filter = (StateFilter, "host", "version")
    search_fields = ("name",)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page: ChangeList = super().get_changelist_instance(request)
        for activity in workers.activities(page.result_list):
            vars(activity.worker)["activity"] = activity
        return page

    def state(self, worker: Worker) -> str:
        return links.badge(vars(worker)["activity"].state)

    def playing(self, worker: Worker) -> str:
        games = vars(worker)["activity"].games
        return format_html_join(", ", "{}", ([links.link("match", match.pk)] for match in games))

    def forfeits(self, worker: Worker) -> int:
        return int(vars(worker)["activity"].forfeits)

    def voids(self, worker: Worker) -> int:
        return int(vars(worker)["activity"].voids)

    def details(self, request: HttpRequest, row: Worker) -> dict[str, Any]:
        [activity] = workers.activities([row])
        return {
            "title": f"Worker {row}",
            "activity": activity,
            "live": activity.state != "gone",
            "games": activity.games,
            "declines": row.declines.all(),
        }
