"""What each list can be filtered by."""

from django import forms
from django_filters import CharFilter, ChoiceFilter, Filter, FilterSet, TypedChoiceFilter

from arena.api.fields import MAX_INTEGER
from matches.models import Batch, Gate, Match, Result, Run
from matches.models.match import MatchQuerySet


class IdFilter(Filter):  # type: ignore[misc]
    field_class, kind = forms.IntegerField, int

    def __init__(self, field_name: str, lookup_expr: str = "exact") -> None:
        super().__init__(field_name, lookup_expr, min_value=0, max_value=MAX_INTEGER)


class FlagFilter(TypedChoiceFilter):  # type: ignore[misc]
    def __init__(self, field_name: str | None = None) -> None:
        choices = [(word, word) for word in ("true", "false")]
        super().__init__(field_name, choices=choices, coerce="true".__eq__)


class Unfiltered(FilterSet):  # type: ignore[misc]
    pass


class InPool(Unfiltered):
    pool = CharFilter("pool__name")


class Engines(InPool):
    parent = CharFilter("parent_id")
    enabled = FlagFilter()
    training = FlagFilter()


class Batches(InPool):
    status = ChoiceFilter(choices=Batch.Status.choices)
    kind = ChoiceFilter(choices=Batch.Kind.choices)
    rated = FlagFilter()
    run = IdFilter("run_id")


class Matches(InPool):
    status = ChoiceFilter(choices=Match.Status.choices)
    result = ChoiceFilter(choices=Result.choices)
    termination = CharFilter()
    engine = CharFilter(method="involving")
    opponent = CharFilter(method="involving")
    worker = CharFilter()
    batch = IdFilter("batch_id")
    run = IdFilter("batch__run_id")
    before = IdFilter("id", "lt")
    after = IdFilter("id", "gt")

    def involving(self, matches: MatchQuerySet, _name: str, engine_id: str) -> MatchQuerySet:
        return matches.involving(engine_id)


class Runs(InPool):
    status = ChoiceFilter(choices=Run.Status.choices)
    kind = ChoiceFilter(choices=Run.Kind.choices)
    engine = CharFilter("focus_id")


class Gates(Unfiltered):
    pool = CharFilter("run__pool__name")
    candidate = CharFilter("candidate_id")
    champion = CharFilter("champion_id")
    verdict = ChoiceFilter(choices=Gate.Verdict.choices)


class Workers(Unfiltered):
    host = CharFilter()
    stopped = FlagFilter()


class Events(Unfiltered):
    actor = CharFilter()
    door = CharFilter("interface")
    action = CharFilter()
    subject = CharFilter()
    after = IdFilter("id", "gt")
