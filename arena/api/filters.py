"""The query parameters by which the API's list routes can be filtered."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django_filters import CharFilter, ChoiceFilter, Filter, FilterSet, TypedChoiceFilter
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema_field

from arena.api.serializers.fields import MAX_INTEGER
from arena.api.serializers.tests import COMPARISON_VERDICTS, GATE_VERDICTS
from matches.models import Batch, Match, Result, Run
from matches.models.events import ROUTINE_EVENTS
from matches.models.match import MatchQuerySet
from matches.models.run import kind_choices
from matches.selectors import events, games
from registry.errors import InvalidError
from registry.models import Engine, Event
from registry.services import sources


class StrictFilterBackend(DjangoFilterBackend):  # type: ignore[misc]
    """A filter backend that refuses an unknown query parameter instead of ignoring it."""

    def filter_queryset(self, request: Any, queryset: Any, view: Any) -> Any:
        known = sorted([*getattr(view.filterset_class, "base_filters", ()), "page", "page_size"])
        if unknown := request.query_params.keys() - known:
            raise InvalidError(f"There is no filter {min(unknown)}. Use {', '.join(known)}.")
        return super().filter_queryset(request, queryset, view)


# A filter by a numeric ID, which refuses numbers that are too large for the database.
@extend_schema_field(int)
class IdFilter(Filter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def __init__(self, field_name: str, lookup_expr: str = "exact") -> None:
        super().__init__(field_name, lookup_expr, min_value=0, max_value=MAX_INTEGER)


# A boolean filter that accepts only `true` and `false`.
@extend_schema_field(bool)
class FlagFilter(TypedChoiceFilter):  # type: ignore[misc]
    def __init__(self, field_name: str | None = None, **options: Any) -> None:
        choices = [(word, word) for word in ("true", "false")]
        super().__init__(field_name, choices=choices, coerce=lambda word: word == "true", **options)


# A filter by an engine, given as an ID or as a NAME@REF that has been used before.
class EngineNameFilter(CharFilter):  # type: ignore[misc]
    def filter(self, rows: Any, value: str) -> Any:
        return super().filter(rows, value and sources.recall(value))


class InPoolFilter(FilterSet):  # type: ignore[misc]
    pool = CharFilter("pool__name")


class EngineFilter(InPoolFilter):
    parent = EngineNameFilter("parent_id")
    series = CharFilter()
    enabled = FlagFilter()
    training = FlagFilter()
    sort = ChoiceFilter(
        choices=[("step", "Those with a step, the highest first")], method="by_step"
    )

    def by_step(self, engines: QuerySet[Engine], _name: str, _sort: str) -> QuerySet[Engine]:
        """Keep the engines that have a step, and order them from the highest step down."""
        return engines.exclude(step=None).order_by("-step", "-created_at", "pk")


class BatchFilter(InPoolFilter):
    status = ChoiceFilter(choices=Batch.Status.choices)
    kind = ChoiceFilter(choices=Batch.Kind.choices)
    rated = FlagFilter()
    run = IdFilter("run_id")


class MatchFilter(InPoolFilter):
    status = ChoiceFilter(choices=Match.Status.choices)
    result = ChoiceFilter(
        choices=[*Result.choices, ("win", "`engine` wins"), ("loss", "`engine` loses")],
        method="with_result",
    )
    termination = CharFilter()
    engine = CharFilter(method="involving")
    against = CharFilter(method="involving")
    opponent = CharFilter(method="involving", label="The same as `against`.")
    worker = CharFilter()
    batch = IdFilter("batch_id")
    run = IdFilter("run_id")
    before = IdFilter("id", "lt")
    after = IdFilter("id", "gt")

    def involving(self, matches: MatchQuerySet, _name: str, engine_id: str) -> MatchQuerySet:
        """Keep the matches of the engine `engine_id` and of the engines merged into it."""
        return matches.involving(*Engine.objects.with_merged(sources.recall(engine_id)))

    def with_result(self, matches: MatchQuerySet, _name: str, result: str) -> MatchQuerySet:
        """Keep the matches whose `result` is white, black, draw or void, or else win or loss.

        A win or a loss is that of the engine in `?engine=`, and raises InvalidError without it.
        """
        if result in Result.values:
            return matches.filter(result=result)
        return games.with_result(matches, sources.recall(self.data.get("engine", "")), result)


class RunFilter(InPoolFilter):
    status = ChoiceFilter(choices=Run.Status.choices)
    kind = ChoiceFilter(choices=kind_choices())
    series = CharFilter("focus__series")
    engine = EngineNameFilter("focus_id")


class GateFilter(InPoolFilter):
    series = CharFilter("gate__new__series", label="The candidate's.")
    candidate = EngineNameFilter("gate__new")
    champion = EngineNameFilter("gate__base")
    verdict = ChoiceFilter(choices=[(word, word) for word in GATE_VERDICTS])


class ComparisonFilter(GateFilter):
    verdict = ChoiceFilter(choices=[(word, word) for word in COMPARISON_VERDICTS])


class ExperimentFilter(InPoolFilter):
    engine = EngineNameFilter("focus_id")


class WorkerFilter(FilterSet):  # type: ignore[misc]
    host = CharFilter()
    stopped = FlagFilter()


class EventFilter(FilterSet):  # type: ignore[misc]
    actor = CharFilter()
    door = CharFilter("interface")
    action = CharFilter()
    subject = CharFilter(method="about")
    search = CharFilter(method="searched", label="Words, or a title as the site shows it.")
    routine = FlagFilter(
        method="filter_routine", label="The end of a batch, which every wave logs."
    )
    after = IdFilter("id", "gt")

    def about(self, rows: QuerySet[Event], _name: str, subject: str) -> QuerySet[Event]:
        """Keep the events about `subject` under any of its names, such as `run 7` or `gate 7`."""
        return rows.filter(subject__in=events.other_names(subject))

    def searched(self, rows: QuerySet[Event], _name: str, text: str) -> QuerySet[Event]:
        return events.search(rows, text)

    def filter_routine(self, rows: QuerySet[Event], _name: str, wanted: bool) -> QuerySet[Event]:
        """Keep only the routine events if `wanted` is true, and otherwise only the others."""
        routine = Q(action__in=ROUTINE_EVENTS)
        return rows.filter(routine if wanted else ~routine)
