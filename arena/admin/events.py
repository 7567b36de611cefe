from django.contrib import admin

from arena.admin.base import ArenaAdmin
from registry.models import Event


@admin.register(Event)
class EventAdmin(ArenaAdmin):
    heading = "Audit log"
    empty_hint = "Every change that somebody makes is listed here."
    list_display = ("at", "actor", "interface", "action", "subject", "detail", "reason")
    list_display_links = None
    list_filter = ("interface", "action", "at")
    search_fields = ("actor", "subject", "detail", "reason")
    sortable_by = ()
