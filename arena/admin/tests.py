"""The admin's list and pages of gates, comparisons, tunings and any other experiment."""

import heapq
import re
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from arena.admin import buttons, charts, run_rows
from arena.admin.actions import runs, tests
from arena.admin.actions import tunings as tuning_actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.base import ArenaAdmin
from arena.admin.buttons import Button
from arena.admin.filters import Choices, Filter, PoolFilter, number
from arena.admin.runs import activity
from arena.models import Test
from matches import experiments
from matches.experiments.base import title
from matches.experiments.strength import StrengthTest
from matches.experiments.tuning import Finding, scale_of
from matches.models import Run
from matches.selectors import machines, screens, tunings, verdicts
from registry.services import git_hosts

CHARTED_PARAMETERS = 24
"""The most parameters that get a chart on a tuning's page."""
_OTHER_KINDS = tuple(tests.for_other_kinds())


class KindFilter(Filter):
    title = parameter_name = "kind"

    def offered(self, request: HttpRequest) -> Choices:
        return sorted(
            (kind, request_class.NOUN) for kind, request_class in experiments.requests().items()
        )

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(kind=value)


class VerdictFilter(Filter):
    title, parameter_name = "verdict", "verdict__exact"

    def offered(self, request: HttpRequest) -> Choices:
        words = [*Run.Verdict.values, "overtaken"]
        return [("open", "none yet"), *((word, word) for word in words)]

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        if value == "open":
            return rows.filter(~Q(status__in=Run.OVER))
        # These conditions must agree with the words that `Run.outcome` returns.
        without_title = Q(verdict=Run.Verdict.PROMOTED, gate__crowned=False)
        outcomes = {
            "promoted": Q(gate__crowned=True),
            "overtaken": Q(gate__overtaken=True),
            "passed": Q(verdict=value) | (without_title & Q(gate__overtaken=False)),
        }
        return rows.filter(outcomes.get(value, Q(verdict=value)))


@admin.register(Test)
class TestAdmin(ArenaAdmin):
    row_actions = (
        tests.RunAgain,
        tuning_actions.RegisterTuned,
        tuning_actions.CompareTuned,
        tuning_actions.TuneAgain,
        *runs.ALL,
        Dismiss,
    )
    new_actions = (tests.NewTest, tests.StartScreen, tests.Tune, tests.StartGate, *_OTHER_KINDS)
    change_list_template = "arena/test_list.html"
    empty_hint = "A test tells whether one engine is stronger than another."
    list_filter = (KindFilter, VerdictFilter, PoolFilter, "started_by")
    search_fields = (
        "focus__id",
        "gate__base__id",
        "focus__build__subject",
        "description",
        "started_by",
    )
    search_help_text = "A number, an engine, a commit's subject, a note or a user"
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return run_rows.with_tests(Test.objects.experiments())

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        """Search as Django does, and also find a test by its number, as in "7" or "gate 7"."""
        if named := re.fullmatch(r"([a-z]+) ([0-9]+)", search_term.strip().lower()):
            noun, digits = named.groups()
            if kinds := [
                kind
                for kind, request_class in experiments.requests().items()
                if noun == request_class.NOUN
            ]:
                # The upgrade to release 0.3 put each stored test's old name into its note.
                formerly = Q(description__endswith=f"(formerly {named[0]})")
                return queryset.filter(Q(pk=number(digits)) | formerly, kind__in=kinds), False
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if wanted := number(search_term.strip()):
            found |= queryset.filter(pk=wanted)
        return found, may_repeat

    def list_buttons(self, request: HttpRequest) -> list[Button]:
        return buttons.new(
            request, "test", tests.NewTest, tests.StartScreen, tests.Tune, *_OTHER_KINDS
        )

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page: Any = super().get_changelist_instance(request)
        page.rows = run_rows.of(page.result_list)
        return page

    def templates(self, row: Run) -> list[str]:
        return [f"arena/{experiments.requests()[row.kind].NOUN}.html", "arena/test.html"]

    def details(self, request: HttpRequest, row: Run) -> dict[str, Any]:
        experiment = row.stage.experiment
        summary = experiment.summary()
        shown = {"title": f"{row}: {summary.headline}", "summary": summary, "stage": row.stage}
        if isinstance(experiment, StrengthTest):
            shown |= _of_test(row, experiment)
        if row.kind == Run.Kind.TUNE:
            shown |= _of_tuning(row)
        if row.kind == Run.Kind.SCREEN:
            shown |= _of_screen(row)
        return activity(request, row) | shown


def _of_test(run: Run, test: StrengthTest) -> dict[str, Any]:
    """Return the template context that only the page of a gate or a comparison needs."""
    stages = [
        (stage, ", ".join([run_rows.limits_of(stage), *verdicts.alterations(stage)]))
        for stage in run.test_stages
    ]
    return {
        "test": test,
        "line": run_rows.Row(run),
        "machines": machines.of(run.stage),
        "diff_url": git_hosts.diff_url(run.gate.new.build, run.gate.base.build),
        "games_needed": verdicts.games_needed(run),
        "llr_chart": charts.llr_path(run.stage),
        "pairs_chart": charts.pair_counts(test.state.pentanomial),
        "uncounted": _uncounted(run),
        "stages": stages,
        "for_commit": verdicts.commit_text(run),
    }


def _uncounted(run: Run) -> int:
    """Return how many results of a paused or broken test are not in its score yet.

    Pairs are counted in order, so these results wait behind an unfinished pair.
    """
    if run.is_active or run.status in Run.OVER:
        return 0
    return run.stage.matches.decided().filter(slot__gte=run.stage.counted).count()


def _of_tuning(run: Run) -> dict[str, Any]:
    """Return the template context that only a tuning's page needs."""
    findings, path = run.tuner.findings(), tunings.path(run)

    def interest(place: int) -> tuple[bool, float, float]:
        """Return the sort key that decides which parameters get a chart. Higher goes first."""
        finding: Finding = findings[place]
        moved = abs(finding.value - finding.start) / scale_of(finding.parameter)
        return bool(finding.is_determined), finding.gain or 0, moved

    charted = heapq.nlargest(CHARTED_PARAMETERS, range(len(findings)), interest)
    return {
        "title": f"{run}: {title(run.tuner.engine, run.tuner.typed)}",
        "tuning_stage": run.stages[0],
        "findings": [(finding, tunings.marks(finding)) for finding in findings],
        "remarks": tunings.remarks(run, findings),
        "paths": [
            (parameter.name, charts.parameter_path(path, place, scale_of(parameter)))
            for place, parameter in enumerate(run.tuner.parameters)
            if place in charted
        ],
    }


def _of_screen(run: Run) -> dict[str, Any]:
    """Return the template context that only a screen's page needs."""
    screen = run.screen
    bounds = screen.sprt.lower, screen.sprt.upper
    return {
        "title": f"{run}: {screen.summary().headline}",
        "screen": screen,
        "notes_apart": True,
        "patches": [
            (patch, run_rows.Gauge(patch.test.llr, *bounds)) for patch in screens.lines(run)
        ],
        "meaning": "" if screen.is_single else screens.MEANING,
        "patches_chart": charts.patch_paths(run.stages[0], screen),
        "blocks": screens.commit_texts(run),
        "merged": screens.merged_engine(run),
        "git_command": screens.git_command(run),
    }
