"""Gates, comparisons and tunings."""

import heapq
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseRedirect

from arena.admin import buttons, charts, links, run_rows
from arena.admin.actions import runs as actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.actions.tests import NewTest, RunAgain, StartGate, Tune, TuneAgain
from arena.admin.actions.tunings import CompareTuned, RegisterTuned
from arena.admin.base import Actions, ArenaAdmin
from arena.admin.buttons import Button
from arena.admin.filters import Choices, Filter, PoolFilter, number
from arena.admin.runs import activity
from arena.models import Test
from matches.models import Comparison, Gate, Run, Stage, Tuning
from matches.selectors import verdicts

CHARTED_PARAMETERS = 24


class KindFilter(Filter):
    title = parameter_name = "kind"

    def offered(self, request: HttpRequest) -> Choices:
        return run_rows.TEST_KINDS.items()

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(kind=value)


class VerdictFilter(Filter):
    title, parameter_name = "verdict", "verdict__exact"

    def offered(self, request: HttpRequest) -> Choices:
        words = [*Gate.Verdict.values, "overtaken"]
        return [("open", "none yet"), *((word, word) for word in words)]

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        if value == "open":
            return rows.filter(~Q(status__in=Run.OVER))
        # These are the words of `Gate.outcome`.
        without_title = Q(gate__verdict=Gate.Verdict.PROMOTED, gate__crowned=False)
        outcomes = {
            "promoted": Q(gate__crowned=True),
            "overtaken": Q(gate__overtaken=True),
            "passed": Q(gate__verdict=value) | (without_title & Q(gate__overtaken=False)),
        }
        return rows.filter(outcomes.get(value, Q(gate__verdict=value)))


@admin.register(Test)
class TestAdmin(ArenaAdmin):
    """Only a list. Each of its rows leads to the page of a gate, a comparison or a tuning."""

    change_list_template = "arena/test_list.html"
    empty_hint = "A test tells whether one engine is stronger than another."
    list_filter = (KindFilter, VerdictFilter, PoolFilter, "started_by")
    search_fields = ("focus__id", "gate__champion__id", "description", "started_by")
    search_help_text = "A number, an engine, a note or a user"
    sortable_by = ()

    def get_urls(self) -> list[Any]:
        return [url for url in super().get_urls() if str(url.name).endswith("_changelist")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return run_rows.with_tests(Test.objects.filter(kind__in=run_rows.TEST_KINDS))

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if wanted := number(search_term.strip()):
            found |= queryset.filter(Q(gate__pk=wanted) | Q(tuning__pk=wanted))
        return found, may_repeat

    def list_buttons(self, request: HttpRequest) -> list[Button]:
        return [*buttons.new(request, "comparison", NewTest), *buttons.new(request, "tuning", Tune)]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page: Any = super().get_changelist_instance(request)
        page.rows = run_rows.of(page.result_list)
        return page


class _OneKindAdmin(ArenaAdmin):
    """Pages and actions. Its list is a part of the list of tests."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        [kind] = (key for key, name in run_rows.TEST_KINDS.items() if name == self.opts.model_name)
        query = request.GET.dict() | {"kind": kind}
        if "run__pool__id__exact" in query:
            query[PoolFilter.parameter_name] = query.pop("run__pool__id__exact")
        return HttpResponseRedirect(links.listing("test", **query))


def _uncounted(gate: Gate) -> int:
    """Count the results of a paused or broken test that wait behind an unfinished pair."""
    if gate.run.is_active or gate.run.status in Run.OVER:
        return 0
    return gate.batch.matches.valid().filter(slot__gte=gate.score.games).count()


def _settings(gate: Gate, stage: Stage) -> str:
    return ", ".join([run_rows.limits_of(gate, stage), *verdicts.alterations(stage)])


@admin.register(Gate)
class GateAdmin(_OneKindAdmin):
    row_actions = (RunAgain, *actions.ALL, actions.Extend, Dismiss)
    new_actions: ClassVar[Actions] = (StartGate,)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Gate]:
        gates: QuerySet[Gate] = self.model.objects.of_its_kind()
        return gates

    def details(self, request: HttpRequest, row: Gate) -> dict[str, Any]:
        return activity(row.run) | {
            "llr_chart": charts.llr_path(row),
            "pairs_chart": charts.pair_counts(row),
            "gauge": run_rows.Row(row.run).gauge,
            "uncounted": _uncounted(row),
            "is_doubtful": run_rows.Row(row.run).is_doubtful,
            "stages": [(stage, _settings(row, stage)) for stage in row.stages],
            "for_commit": verdicts.block(row),
            "title": f"{row}: {verdicts.players(row)}",
        }


@admin.register(Comparison)
class ComparisonAdmin(GateAdmin):
    new_actions = (NewTest,)


@admin.register(Tuning)
class TuningAdmin(_OneKindAdmin):
    row_actions = (RegisterTuned, CompareTuned, TuneAgain, *actions.ALL, Dismiss)
    new_actions = (Tune,)

    def details(self, request: HttpRequest, row: Tuning) -> dict[str, Any]:
        points = row.points
        # Those that have moved furthest, in steps of their own size.
        moved = [abs(value - one.start) / one.c_end for one, value in row.standing]
        charted = sorted(heapq.nlargest(CHARTED_PARAMETERS, range(len(moved)), moved.__getitem__))
        return activity(row.run) | {
            "title": f"{row}: {row.engine_id}",
            "paths": [(row.parameters[i].name, charts.parameter_path(points, i)) for i in charted],
        }
