"""The admin's list and pages of the audit log."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena.admin import links
from arena.admin.base import ArenaAdmin
from arena.admin.filters import Choices, Filter
from arena.services.subjects import row_named
from arena.wording import remedies
from matches.models.events import ROUTINE_EVENTS
from matches.selectors import events
from registry.models import Event
from registry.services.audit import ARENA, INTERFACES


class ActorFilter(Filter):
    title = parameter_name = "actor"

    def offered(self, request: HttpRequest) -> Choices:
        actors = Event.objects.order_by("actor").values_list("actor", flat=True).distinct()
        return ((actor, actor) for actor in actors)

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(actor=value)


class InterfaceFilter(Filter):
    """Filters events by interface. Django's own filter would scan the whole log for its choices."""

    title = parameter_name = "interface"

    def offered(self, request: HttpRequest) -> Choices:
        return ((name, name) for name in INTERFACES)

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(interface=value)


class RoutineFilter(Filter):
    """Hides the routine events that every wave logs when its batch ends.

    They are shown if this filter is set, or if the user searches or filters by action.
    """

    title, parameter_name = "ends of batches", "routine"

    def offered(self, request: HttpRequest) -> Choices:
        return [("shown", "shown")]

    def choices(self, changelist: Any) -> Iterator[Any]:
        default, *others = super().choices(changelist)
        return iter([default | {"display": "only when searched for"}, *others])

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if self.value() or request.GET.get("q", "").strip() or request.GET.get("action"):
            return queryset
        return queryset.exclude(action__in=ROUTINE_EVENTS)


@admin.register(Event)
class EventAdmin(ArenaAdmin):
    heading = "Audit log"
    empty_hint = "Every change that somebody makes is listed here."
    list_display = ("what", "at", "actor", "interface", "change", "why")
    list_filter = (ActorFilter, "action", InterfaceFilter, "at", RoutineFilter)
    search_fields = ("subject",)
    search_help_text = "Words, or run 7"
    sortable_by = ()

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return events.search(queryset, search_term), False

    def what(self, event: Event) -> str:
        return events.title(event)

    @admin.display(description="detail")
    def change(self, event: Event) -> str:
        return event.detail[:300]

    @admin.display(description="reason")
    def why(self, event: Event) -> str:
        return _reason(event)[:300]

    def details(self, request: HttpRequest, row: Event) -> dict[str, Any]:
        subject = row_named(row.subject)
        readable = subject and self.admin_site.get_model_admin(type(subject)).has_view_permission(
            request
        )
        return {
            "title": self.what(row),
            "reason": _reason(row),
            "subject_url": links.page_of(subject) if subject and readable else "",
        }


def _reason(event: Event) -> str:
    """Return the event's reason for display.

    A reason that the arena wrote is worded for the admin site. A user's is shown as it was typed.
    """
    is_message = event.interface == ARENA.interface
    return remedies.word(event.reason, "admin") if is_message else event.reason
