from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena import remedies
from arena.admin import links
from arena.admin.base import ArenaAdmin
from arena.once import row_named
from registry.models import Event
from registry.services.audit import ARENA


@admin.register(Event)
class EventAdmin(ArenaAdmin):
    heading = "Audit log"
    empty_hint = "Every change that somebody makes is listed here."
    list_display = ("what", "at", "actor", "interface", "change", "why")
    list_filter = ("interface", "action", "at")
    search_fields = ("action", "actor", "subject", "detail", "reason")
    sortable_by = ()

    def what(self, event: Event) -> str:
        return f"{event.action.capitalize()}: {event.subject}"[:200]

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
    """The arena's own are messages. A person's stay as they were typed."""
    is_message = event.interface == ARENA.interface
    return remedies.word(event.reason, "admin") if is_message else event.reason
