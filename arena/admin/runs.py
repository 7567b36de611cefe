from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena.admin import charts, links
from arena.admin.actions import ledger
from arena.admin.actions.starting import StartGate, StartRun
from arena.admin.base import NumberSearch
from matches.models import Gate, Match, Run
from matches.services.runs import kinds, lifecycle
from runner.services import workers

SHOWN = 12


def _activity(run: Run) -> dict[str, Any]:
    """What a run's page and a gate's have in common."""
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


@admin.register(Run)
class RunAdmin(NumberSearch):
    row_actions = (ledger.Pause, ledger.Resume, ledger.AbortRun)
    new_actions = (StartRun,)
    empty_hint = "A run plays games until it has as many as you ask for."
    list_display = (
        "__str__",
        "state",
        "progress",
        "pool",
        "engine",
        "kind",
        "rated",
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
        return _activity(row) | {"summary": kinds.of(row).summary()}


@admin.register(Gate)
class GateAdmin(NumberSearch):
    row_actions = (ledger.Pause, ledger.Resume, ledger.AbortRun)
    new_actions = (StartGate,)
    empty_hint = "A gate decides whether a candidate replaces the champion."
    list_display = ("__str__", "state", "challenger", "against", "score", "elo", "rule")
    list_filter = ("verdict", "run__pool")
    list_select_related = ("run",)
    engine_fields = ("candidate", "champion")

    @admin.display(description="verdict", ordering="verdict")
    def state(self, gate: Gate) -> str:
        return links.badge(gate.verdict or gate.run.status)

    @admin.display(description="candidate")
    def challenger(self, gate: Gate) -> str:
        return links.link("engine", gate.candidate_id)

    def against(self, gate: Gate) -> str:
        return links.link("engine", gate.champion_id)

    def score(self, gate: Gate) -> str:
        return f"+{gate.score.wins} ={gate.score.draws} -{gate.score.losses}"

    @admin.display(description="Elo difference")
    def elo(self, gate: Gate) -> str:
        found = gate.estimate
        return f"{found.elo:+.0f} {found.interval(0)}" if found else ""

    def rule(self, gate: Gate) -> str:
        return gate.describe_rule().partition(", alpha")[0]

    def details(self, request: HttpRequest, row: Gate) -> dict[str, Any]:
        return _activity(row.run) | {
            "llr_chart": charts.llr_path(row),
            "pairs_chart": charts.pair_counts(row),
            "interval": row.estimate and row.estimate.interval(0),
            "title": f"{row}: {row.candidate_id} against {row.champion_id}",
        }
