"""Gates, comparisons and tunings."""

import heapq
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from arena.admin import charts, links
from arena.admin.actions import runs as actions
from arena.admin.actions.tests import Compare, StartGate, Tune
from arena.admin.base import Actions, NumberSearch, link_column
from arena.admin.runs import activity
from matches.models import Comparison, Gate, Tuning
from matches.selectors import verdicts

CHARTED_PARAMETERS = 24


class VerdictFilter(admin.SimpleListFilter):
    title, parameter_name = "verdict", "verdict__exact"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(word.value, word.label) for word in model_admin.model.VERDICTS]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(verdict=self.value()) if self.value() else queryset


@admin.register(Gate)
class GateAdmin(NumberSearch):
    row_actions = (*actions.ALL, actions.Extend)
    new_actions: ClassVar[Actions] = (StartGate,)
    empty_hint = "A gate decides whether a candidate replaces the champion."
    list_display = ("__str__", "state", "challenger", "against", "score", "elo", "rule", "note")
    list_filter = (VerdictFilter, "run__pool")
    engine_fields = ("candidate", "champion")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Gate]:
        gates: QuerySet[Gate] = self.model.objects.of_its_kind()
        return gates

    @admin.display(description="verdict", ordering="verdict")
    def state(self, gate: Gate) -> str:
        return links.badge(gate.verdict or gate.run.status)

    @admin.display(description="candidate")
    def challenger(self, gate: Gate) -> str:
        return links.link("engine", gate.candidate_id)

    def against(self, gate: Gate) -> str:
        return links.link("engine", gate.champion_id)

    def score(self, gate: Gate) -> str:
        return verdicts.tally(gate.score)

    @admin.display(description="Elo difference")
    def elo(self, gate: Gate) -> str:
        found = gate.estimate
        return f"{found.elo:+.0f} {found.interval(0)}" if found else ""

    def rule(self, gate: Gate) -> str:
        return gate.describe_rule().partition(", alpha")[0]

    def note(self, gate: Gate) -> str:
        return gate.run.description

    def details(self, request: HttpRequest, row: Gate) -> dict[str, Any]:
        return activity(row.run) | {
            "llr_chart": charts.llr_path(row),
            "pairs_chart": charts.pair_counts(row),
            "interval": row.estimate and row.estimate.interval(0),
            "normalized": row.normalized and row.normalized.interval(0),
            "stages": [(stage, verdicts.settings(stage)) for stage in row.stages],
            "for_commit": verdicts.block(row),
            "title": f"{row}: {verdicts.players(row)}",
        }


@admin.register(Comparison)
class ComparisonAdmin(GateAdmin):
    new_actions = (Compare,)
    empty_hint = "A comparison tells whether one engine is stronger than another."


@admin.register(Tuning)
class TuningAdmin(NumberSearch):
    row_actions = actions.ALL
    new_actions = (Tune,)
    empty_hint = "A tuning finds better values for an engine's options, by playing."
    list_display = ("__str__", "state", "its_engine", "size", "progress", "made", "note")
    list_filter = ("run__status", "run__pool")
    list_select_related = ("run",)
    engine_fields = ("engine",)
    its_engine = link_column("engine", "engine_id", "engine")
    made = link_column("engine", "registered_id", "registered")

    @admin.display(description="status")
    def state(self, tuning: Tuning) -> str:
        return links.badge(tuning.run.status)

    @admin.display(description="parameters")
    def size(self, tuning: Tuning) -> int:
        return len(tuning.values)

    @admin.display(description="games")
    def progress(self, tuning: Tuning) -> str:
        return links.progress(tuning.counted, tuning.run.games)

    def note(self, tuning: Tuning) -> str:
        return tuning.run.description

    def details(self, request: HttpRequest, row: Tuning) -> dict[str, Any]:
        points = row.points
        # Those that have moved furthest, in steps of their own size.
        moved = [abs(value - one.start) / one.c_end for one, value in row.standing]
        charted = sorted(heapq.nlargest(CHARTED_PARAMETERS, range(len(moved)), moved.__getitem__))
        return activity(row.run) | {
            "title": f"{row}: {row.engine_id}",
            "paths": [(row.parameters[i].name, charts.parameter_path(points, i)) for i in charted],
        }
