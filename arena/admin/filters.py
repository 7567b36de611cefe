"""List filters that always show their current value, even one that only a link can set."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from registry.models import Pool

Choices = Iterable[tuple[str, str]]


def number(text: str) -> int:
    """Return `text` as a row ID, or 0, which matches no row, if it is not a valid number."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0


class Filter(admin.SimpleListFilter):
    """The base of the arena's list filters.

    A subclass implements `narrowed`. A filter that offers no choices is shown only while the URL
    sets it.
    """

    def offered(self, request: HttpRequest) -> Choices:
        """Return the value and the label of each choice in the filter's menu."""
        return ()

    def describe(self, value: str) -> str:
        """Return the label for a `value` that the URL sets but `offered` does not list."""
        return value

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        """Return the queryset `rows` filtered by `value`. Called only if the filter is set."""
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        choices = dict(self.offered(request))
        if (value := self.value()) and value not in choices:
            choices[value] = self.describe(value)
        return list(choices.items())

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return self.narrowed(request, queryset, value) if (value := self.value()) else queryset


class TypedFilter(Filter):
    """A filter with a text box, for values that are too many to list."""

    template = "arena/parts/typed_filter.html"
    suggestions = ""
    """The HTML ID of a `<datalist>` on the page that suggests values, if there is one."""

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        """Yield one entry, with the other query parameters that the filter's form must keep."""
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
