"""The admin's list and pages of notification recipients."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from arena.admin.actions import sources as actions
from arena.admin.base import ArenaAdmin
from registry.models import Recipient


@admin.register(Recipient)
class RecipientAdmin(ArenaAdmin):
    heading = "Notifications"
    row_actions = (actions.TryRecipient, actions.RemoveRecipient)
    new_actions = (actions.AddRecipient,)
    empty_hint = "Add an address to be told of verdicts, failed runs and lost workers."
    list_display = ("__str__", "name", "shown_address", "delivered_at", "error")
    sortable_by = ()

    @admin.display(description="address")
    def shown_address(self, recipient: Recipient) -> str:
        return recipient.masked

    def details(self, request: HttpRequest, row: Recipient) -> dict[str, Any]:
        return {"title": f"{row}: {row.name}", "waiting": row.waiting.all()[:20]}
