"""The bases of the arena's admin classes, whose rows are changed by actions."""

from collections.abc import Callable
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django_object_actions import BaseDjangoObjectActions

from arena.admin import buttons, links
from arena.admin.actions.base import MAX_SELECTION, Action, perform
from arena.admin.buttons import Button
from arena.admin.filters import number
from registry.models import Engine

Actions = tuple[type[Action[Any]], ...]


def link_column(kind: str, field: str, heading: str) -> Callable[[Any, Any], str]:
    """A method for `list_display`: a link to the `kind` whose key is the row's `field`."""
    return admin.display(lambda _, row: links.link(kind, getattr(row, field)), description=heading)


class ActionsAdmin(BaseDjangoObjectActions, admin.ModelAdmin):  # type: ignore[misc, type-arg]
    row_actions: ClassVar[Actions] = ()
    """Buttons on a row's page, and entries in the list's action menu."""
    new_actions: ClassVar[Actions] = ()
    """Buttons above the list."""
    heading: ClassVar[str] = ""
    empty_hint: ClassVar[str] = ""

    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    change_list_template = "arena/list.html"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.change_actions = [self._route(action, on_row=True) for action in self.row_actions]
        self.changelist_actions = [self._route(new, on_row=False) for new in self.new_actions]

    def row_buttons(self, request: HttpRequest, row: Any) -> list[Button]:
        return buttons.on_row(request, row, self.row_actions)

    def list_buttons(self, request: HttpRequest) -> list[Button]:
        return buttons.new(request, str(self.opts.model_name), *self.new_actions)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        allowed = (action for action in self.row_actions if action.allowed(request))
        return {one.name: (self._menu_entry(one), one.name, one.label) for one in allowed}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {
            "title": self.heading or str(self.opts.verbose_name_plural).capitalize(),
            "empty_hint": self.empty_hint,
            "buttons": self.list_buttons(request),
        }
        return super().changelist_view(request, context | (extra_context or {}))

    def _route(self, action: type[Action[Any]], *, on_row: bool) -> str:
        def view(request: HttpRequest, target: Any) -> HttpResponse:
            if isinstance(target, QuerySet) == on_row:
                raise Http404
            back = links.page_of(target) if on_row else links.listing(str(self.opts.model_name))
            return perform(action, request, [target if on_row else None], back)

        setattr(self, action.name, view)
        return action.name

    def _menu_entry(self, action: type[Action[Any]]) -> Callable[..., HttpResponse]:
        def entry(_admin: Any, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
            if request.POST.get("select_across") != "1":
                # A row may have left the list's filter while the reason was being typed.
                ticked = request.POST.getlist("_selected_action")
                # The key settles ties, which the database would return in any order.
                order = (*(self.ordering or self.opts.ordering or ()), "pk")
                chosen = self.get_queryset(request).filter(pk__in=ticked).order_by(*order)
            rows = list(chosen[: MAX_SELECTION + 1])
            return perform(action, request, rows, request.get_full_path())

        return entry


class ArenaAdmin(ActionsAdmin):
    """Read-only lists and pages."""

    def details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """What the row's page shows beside the row."""
        return {}

    def templates(self, row: Any) -> list[str]:
        """Return the names of the templates for the row's page. The first that exists is used."""
        return [f"arena/{self.opts.model_name}.html"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(self.admin_site.has_permission(request))

    has_module_permission = has_view_permission

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Django allows a row's own fields, and `?address__contains=` spells out a secret."""
        names = [getattr(one, "parameter_name", one) for one in self.list_filter]
        is_offered = any(f"{lookup}__".startswith(f"{name}__") for name in names)
        return is_offered and super().lookup_allowed(lookup, value, request)

    def get_urls(self) -> list[URLPattern]:
        """Rows' pages come first, or `actions/change/` would not be that of the row `actions`."""
        return sorted(super().get_urls(), key=lambda url: not str(url.name).endswith("_change"))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[()]:
        return ()

    def render_change_form(self, request: HttpRequest, context: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        row = kwargs["obj"]
        context.update(title=str(row), subtitle=None, row=row)
        context.update(self.details(request, row), buttons=self.row_buttons(request, row))
        return TemplateResponse(request, self.templates(row), context)


class NumberSearch(ArenaAdmin):
    """For lists that grow without bound: a search finds a number or an engine, by index."""

    search_fields = ("id",)
    search_help_text = "A number, or part of an ID"
    engine_fields: ClassVar[tuple[str, ...]] = ()

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if not (term := search_term.strip()):
            return queryset, False
        engines = list(Engine.objects.filter(pk__icontains=term).values_list("pk", flat=True))
        found = Q(pk=number(term))
        if not term.isdecimal() or term in engines:
            for field in self.engine_fields:
                found |= Q(**{f"{field}__in": engines})
        return queryset.filter(found), False
