"""List filters that always show the value in force, also one that came with a link."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from registry.models import Pool

Choices = Iterable[tuple[str, str]]


def number(text: str) -> int:
    """A row's, or else one that no row has."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0


class Filter(admin.SimpleListFilter):
    """Without choices of its own, it appears only when a link sets it."""

    def offered(self, request: HttpRequest) -> Choices:
        return ()

    def describe(self, value: str) -> str:
        """A value that is not among those offered."""
        return value

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        choices = dict(self.offered(request))
        if (value := self.value()) and value not in choices:
            choices[value] = self.describe(value)
        return list(choices.items())

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return self.narrowed(request, queryset, value) if (value := self.value()) else queryset


class TypedFilter(Filter):
    """It has too many values to list, so one is typed."""

    template = "arena/parts/typed_filter.html"
    suggestions = ""
    """The ID of a datalist on the page."""

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        """One, with the other parameters that its form has to keep."""
        kept = changelist.filter_params.items()
        yield {
            "kept": [(k, v) for k, values in kept if k != self.parameter_name for v in values],
            "query_string": changelist.get_query_string(remove=[self.parameter_name]),
        }


class PoolFilter(Filter):
    title, parameter_name = "pool", "pool__id__exact"

    def offered(self, request: HttpRequest) -> Choices:
        return ((str(pk), name) for pk, name in Pool.objects.values_list("pk", "name"))

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(pool=number(value))
