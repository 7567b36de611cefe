"""The admin's list and pages of runs. The pages of experiments are in `arena.admin.tests`."""

import heapq
from itertools import chain
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponseRedirect
from django.urls import URLPattern, path

from arena.admin import links, ranking, run_rows
from arena.admin.actions import runs as actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.actions.lists import Rate, StartTournament
from arena.admin.actions.selfplay import DeleteShards, StartSelfPlay
from arena.admin.actions.speed_tests import MeasureSpeed
from arena.admin.actions.starting import StartRun
from arena.admin.base import NumberSearch
from arena.admin.batches import by_hand
from arena.admin.filters import Filter, PoolFilter
from arena.services import alerts
from matches.models import Match, Run, SpeedTest
from matches.selectors import games, run_results, standings, summaries
from matches.services.runs import kinds, lifecycle, shards
from matches.services.runs.kinds.selfplay import SelfPlayRun
from registry.errors import ArenaError, Notice, Remedy
from registry.inputs.text import count
from runner.services import workers

SHOWN = 12
"""The most results, scheduled games, rounds or shards that a run's page lists."""
WAVES_SHOWN = 6


def activity(request: HttpRequest, run: Run) -> dict[str, Any]:
    """Return the template context that the pages of runs and tests share.

    It holds the run's state, its current and latest games, and what it is waiting for.
    """
    running = list(run.matches.in_play())
    waiting = [lifecycle.waiting_for(run), *workers.unserved(run)] if run.is_active else []
    games: list[Any] = [*running, *_latest_results(run)]
    if run.manual and run.status not in Run.OVER:
        scheduled = run.matches.filter(status=Match.Status.SCHEDULED).order_by("id")
        games = [*scheduled[:SHOWN], *games]
        for match in games:
            match.run, match.buttons = run, by_hand(request, match)
        if run.is_active:
            waiting.append(_manual_wait(scheduled.count(), len(running), run))
    return {
        "run": run,
        "conditions": run_rows.played_under(run),
        "state": run_rows.Row(run, len(running)).state,
        "live": run.status not in Run.OVER or bool(running),
        "waiting": [sentence for sentence in waiting if sentence],
        "games": games,
        "causes": summaries.causes(run.matches.faulty().exclude(result="")),
    }


def _latest_results(run: Run) -> list[Match]:
    """Return the run's latest games with a result, newest first.

    Each status has its own query, so that the index gives the order and the database does not sort.
    """
    latest = run.matches.order_by("-id")
    found = (latest.filter(status=status)[:SHOWN] for status in (*Match.VALID, Match.Status.VOID))
    return heapq.nlargest(SHOWN, chain(*found), key=lambda match: match.pk)


def _manual_wait(unclaimed: int, claimed: int, run: Run) -> Notice | str:
    """Return a notice of what a manual run is waiting for, or "" if it has no open games."""
    waits = [f"to claim {count(unclaimed, 'scheduled game')} over the API"] if unclaimed else []
    if claimed:
        waits.append(f"to report {count(claimed, 'claimed game')}")
    if not waits:
        return ""
    return Notice(
        f"It is manual, so no worker plays it. It waits for a controller {' and '.join(waits)}.",
        (
            Remedy("report them by hand", "report"),
            Remedy("hand them over", "hand_over", run=run.pk),
        ),
    )


def _results(run: Run) -> dict[str, Any]:
    """Return the template context for the run's scores and crosstable.

    The games are counted on each request, so a long run shows no scores until it is over. An import
    never shows any.
    """
    if run.kind == Run.Kind.IMPORT:
        return {}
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


def _speeds(test: SpeedTest) -> dict[str, Any]:
    """Return the template context for a speed test's latest rounds and its estimated speedup."""
    rounds = [
        (number, new, base, f"{new / base - 1:+z.2%}")
        for number, (new, base) in enumerate(test.rounds, 1)
    ]
    shown = {"test": test, "rounds": rounds[::-1][:SHOWN]}
    if found := test.estimate:
        shown["speedup"] = f"{found.fraction:+z.2%}"
        shown["interval"] = f"{found.low:+z.2%} to {found.high:+z.2%}"
    return shown


def _download_shard(_request: HttpRequest, run_id: int, number: int) -> FileResponse:
    try:
        name, content = shards.file_of(run_id, number)
    except ArenaError as error:
        raise Http404(str(error)) from None
    return FileResponse(content, as_attachment=True, filename=name)


class StoppedFilter(Filter):
    """Selects the failed and interrupted runs that nobody has dismissed, for a dashboard link."""

    title, parameter_name = "only", "stopped"

    def describe(self, value: str) -> str:
        return "those that need attention"

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(pk__in=alerts.stopped_runs().values("pk"))


@admin.register(Run)
class RunAdmin(NumberSearch):
    row_actions = (*actions.ALL, DeleteShards, Dismiss)
    new_actions = (StartRun, Rate, StartTournament, MeasureSpeed, StartSelfPlay)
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

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(_download_shard)
        download = path("<int:run_id>/shards/<int:number>/", view, name="shard_file")
        return [download, *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return run_rows.with_tests(super().get_queryset(request))

    @admin.display(description="status", ordering="status")
    def state(self, run: Run) -> str:
        return links.badge(run.listed_status)

    @admin.display(description="games")
    def progress(self, run: Run) -> str:
        return run_rows.Row(run).progress

    def what(self, run: Run) -> str:
        return run_rows.Row(run).title

    def render_change_form(self, request: HttpRequest, context: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        if kwargs["obj"].is_experiment:
            return HttpResponseRedirect(links.page_of(kwargs["obj"]))
        return super().render_change_form(request, context, **kwargs)

    def templates(self, row: Run) -> list[str]:
        if row.is_selfplay:
            return ["arena/selfplay.html"]
        return ["arena/speed_test.html"] if row.is_speed_test else super().templates(row)

    def details(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        own: dict[str, Any] = {"summary": kinds.of(row).summary()}
        own["progress"] = run_rows.Row(row).progress
        if row.is_speed_test:
            return activity(request, row) | own | _speeds(row.speed_test)
        if row.is_selfplay:
            own["shards"] = row.shards.listed().reverse()[:SHOWN]
            own |= {"plan": row.selfplay, "warnings": SelfPlayRun(row).warnings()}
            return activity(request, row) | own
        waves = row.batches.order_by("-id")[:WAVES_SHOWN]
        return activity(request, row) | _results(row) | own | {"waves": waves}
