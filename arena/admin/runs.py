from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena.admin import links, ranking
from arena.admin.actions import runs as actions
from arena.admin.actions.lists import Rate, StartTournament
from arena.admin.actions.starting import StartRun
from arena.admin.base import NumberSearch
from matches.models import Match, Run
from matches.selectors import games
from matches.services.runs import kinds, lifecycle
from runner.services import workers

SHOWN = 12
LIVE_SCORE_GAMES = 50_000


def activity(run: Run) -> dict[str, Any]:
    """What a run's page and a test's have in common."""
    waves = list(run.batches.order_by("-id")[:SHOWN])
    matches = Match.objects.filter(batch__in=waves)
    running = list(Match.objects.leased().filter(batch__run=run, status=Match.Status.RUNNING))
    waiting = [lifecycle.waiting_for(run), *workers.unserved(run)] if run.is_active else []
    return {
        "run": run,
        "live": run.is_active or bool(running),
        "waiting": [sentence for sentence in waiting if sentence],
        "waves": waves,
        "games": running + list(matches.exclude(result="").order_by("-id")[:SHOWN]),
    }


def _crosstable(run: Run, score: games.RunScore | None) -> dict[str, Any]:
    if not score or run.kind != Run.Kind.TOURNAMENT:
        return {}
    ids = [record.engine for record in score.standings]
    return ranking.crosstable(score.crosstable, ids, run=run.pk)


@admin.register(Run)
class RunAdmin(NumberSearch):
    row_actions = (*actions.ALL, actions.Extend)
    new_actions = (Rate, StartTournament, StartRun)
    empty_hint = "A run plays games until it has as many as you ask for."
    list_display = (
        "__str__",
        "state",
        "progress",
        "pool",
        "engine",
        "kind",
        "rated",
        "priority",
        "started_by",
        "created_at",
    )
    list_filter = ("status", "pool", "kind", "rated")
    list_select_related = ("pool",)
    engine_fields = ("focus",)

    @admin.display(description="status", ordering="status")
    def state(self, run: Run) -> str:
        return links.badge(run.status)

    @admin.display(description="games")
    def progress(self, run: Run) -> str:
        return links.progress(run.played, run.goal)

    def engine(self, run: Run) -> str:
        return links.link("engine", run.focus_id)

    def details(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        summary = kinds.of(row).summary()
        # Its games are counted for each look, so a long run's are left until it is over.
        counts = summary.subject == row and (row.played <= LIVE_SCORE_GAMES or not row.is_active)
        score = games.score_of(row) if counts else None
        return activity(row) | {"summary": summary, "score": score} | _crosstable(row, score)
