"""The admin's list and pages of workers and outside controllers."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest
from django.utils.html import format_html_join

from arena.admin import links
from arena.admin.actions import workers as actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.base import ArenaAdmin
from arena.services import alerts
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
    row_actions = (actions.Drain, actions.Undrain, actions.ExcludeGames, Dismiss)
    heading = "Machines"
    empty_hint = "No worker has run."
    ordering = ("stopped", "-id")
    change_list_template = "arena/worker_list.html"
    list_display = (
        "name",
        "state",
        "kind",
        "slots",
        "games",
        "forfeits",
        "voids",
        "version",
        "last_seen",
    )
    list_filter = (StateFilter, "kind", "host", "version")
    search_fields = ("name",)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"any_live": Worker.objects.standing().exists()})

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page: ChangeList = super().get_changelist_instance(request)
        lost = set(alerts.lost_workers().values_list("pk", flat=True))
        for activity in workers.activities(page.result_list):
            worker: Any = activity.worker
            worker.activity, worker.is_lost = activity, worker.pk in lost
        return page

    def state(self, worker: Any) -> str:
        return links.badge("lost" if worker.is_lost else worker.activity.state)

    @admin.display(description="playing")
    def games(self, worker: Any) -> str:
        playing = [[links.link("match", match.pk)] for match in worker.activity.games]
        runs = dict.fromkeys(worker.activity.selfplay_runs)
        playing += ([links.link("run", run, f"run {run}")] for run in runs)
        return format_html_join(", ", "{}", playing)

    def forfeits(self, worker: Any) -> str:
        return links.games(worker.activity.forfeits, worker=worker.name, mark="forfeit")

    def voids(self, worker: Any) -> str:
        return links.games(worker.activity.voids, worker=worker.name, mark="void")

    def details(self, request: HttpRequest, row: Worker) -> dict[str, Any]:
        [activity] = workers.activities([row])
        return {
            "title": f"Worker {row}",
            "activity": activity,
            "live": True,
            "games": activity.games,
        }
