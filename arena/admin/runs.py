from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from arena.admin import links, ranking, run_rows
from arena.admin.actions import runs as actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.actions.lists import Rate, StartTournament
from arena.admin.actions.starting import StartRun
from arena.admin.base import NumberSearch
from arena.admin.filters import Filter, PoolFilter
from arena.services import alerts
from matches.models import Match, Run
from matches.selectors import games, run_results, standings, summaries
from matches.services.runs import kinds, lifecycle
from registry.errors import Notice, Remedy
from registry.inputs.text import count
from runner.services import workers

SHOWN = 12


def activity(run: Run) -> dict[str, Any]:
    """What a run's page and a test's have in common."""
    waves = list(run.batches.order_by("-id")[:SHOWN])
    matches = Match.objects.filter(batch__in=waves)
    running = list(Match.objects.leased().filter(batch__run=run, status=Match.Status.RUNNING))
    waiting = [lifecycle.waiting_for(run), *workers.unserved(run)] if run.is_active else []
    if run.is_active and run.manual:
        waiting.append(_manual_wait(run, len(running)))
    return {
        "run": run,
        "conditions": run_rows.played_under(run, run.conditions),
        "state": run_rows.Row(run, len(running)).state,
        "live": run.status not in Run.OVER or bool(running),
        "waiting": [sentence for sentence in waiting if sentence],
        "waves": waves,
        "games": running + list(matches.exclude(result="").order_by("-id")[:SHOWN]),
        "causes": summaries.causes(
            Match.objects.filter(batch__run=run).faulty().exclude(result="")
        ),
    }


def _manual_wait(run: Run, claimed: int) -> Notice | str:
    if not (batch := run.batches.live().first()):
        return ""
    unclaimed = batch.matches.filter(status=Match.Status.SCHEDULED).count()
    waits = [f"to claim {count(unclaimed, 'scheduled game')} over the API"] if unclaimed else []
    if claimed:
        waits.append(f"to report {count(claimed, 'claimed game')}")
    if not waits:
        return ""
    return Notice(
        f"It is manual, so no worker plays it. It waits for a controller {' and '.join(waits)}.",
        (
            Remedy("report them by hand", "show_batch", batch=batch.pk),
            Remedy("hand them over", "hand_over", run=run.pk),
        ),
    )


def _results(run: Run) -> dict[str, Any]:
    """Its games are counted for each look, so a long run's are left until it is over."""
    if run.kind in run_rows.TEST_KINDS:
        return {"test": run_rows.of([run])}
    if run.status not in Run.OVER and run.played > run_rows.SCORED_GAMES:
        return {"too_long": True}
    score = games.score_of(run)
    ids = [record.engine for record in score.standings]
    fit = standings.after(run).fit if run.is_fitted and ids else None
    fitted = fit.ratings if fit else {}
    return {
        "leaders": score.leaders,
        "score_notes": score.notes,
        "updating": fit and fit.updating,
        "lines": [(line, fitted.get(line.record.engine)) for line in run_results.lines(run, score)],
        **ranking.crosstable(score.crosstable, ids, run=run.pk, counted="scored"),
    }


class StoppedFilter(Filter):
    title, parameter_name = "only", "stopped"

    def describe(self, value: str) -> str:
        return "those that need attention"

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(pk__in=alerts.stopped_runs().values("pk"))


@admin.register(Run)
class RunAdmin(NumberSearch):
    row_actions = (*actions.ALL, actions.Extend, Dismiss)
    new_actions = (StartRun, Rate, StartTournament)
    empty_hint = "A run plays games until it has as many as you ask for."
    list_display = (
        "__str__",
        "state",
        "what",
        "progress",
        "pool",
        "priority",
        "started_by",
        "created_at",
    )
    list_filter = ("status", PoolFilter, "kind", "rated", StoppedFilter)
    engine_fields = ("focus",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return run_rows.with_tests(super().get_queryset(request))

    @admin.display(description="status", ordering="status")
    def state(self, run: Run) -> str:
        return links.badge(run.listed_status)

    @admin.display(description="games")
    def progress(self, run: Run) -> str:
        return run_rows.Row(run).progress

    def what(self, run: Run) -> str:
        row = run_rows.Row(run)
        text = " against ".join(row.sides) if row.sides else row.title
        if row.label == str(run):
            return text
        return format_html('<a href="{}">{}</a>: {}', row.url, row.label, text)

    def details(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        own = {"summary": kinds.of(row).summary(), "progress": run_rows.Row(row).progress}
        return activity(row) | _results(row) | own
