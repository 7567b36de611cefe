"""The base of the arena's admin classes: read-only lists and pages, changed only by actions."""

from collections.abc import Callable
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django_object_actions import DjangoObjectActions
from django_object_actions import action as button

from arena.admin import links
from arena.admin.actions.base import MAX_SELECTION, Action, perform
from registry.models import Engine

Actions = tuple[type[Action[Any]], ...]


def link_column(kind: str, field: str, heading: str) -> Callable[[Any, Any], str]:
    """A method for `list_display`: a link to the `kind` whose key is the row's `field`."""
    return admin.display(lambda _, row: links.link(kind, getattr(row, field)), description=heading)


class ArenaAdmin(DjangoObjectActions, admin.ModelAdmin):  # type: ignore[misc, type-arg]
    row_actions: ClassVar[Actions] = ()
    """Buttons on a row's page, and entries in the list's action menu."""
    new_actions: ClassVar[Actions] = ()
    """Buttons above the list."""
    heading: ClassVar[str] = ""
    empty_hint: ClassVar[str] = ""
    linked_filters: ClassVar[tuple[str, ...]] = ()
    """Fields that other pages' links filter the list by, beside those of `list_filter`."""

    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    change_list_template = "arena/list.html"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.change_actions = [self._button(action, on_row=True) for action in self.row_actions]
        self.changelist_actions = [self._button(new, on_row=False) for new in self.new_actions]

    def details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """What the row's page shows beside the row."""
        return {}

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(self.admin_site.has_permission(request))

    has_module_permission = has_view_permission

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Django allows a row's own fields, and `?address__contains=` spells out a secret."""
        filters = (*self.list_filter, *self.linked_filters)
        names = [getattr(one, "parameter_name", one) for one in filters]
        is_offered = any(f"{lookup}__".startswith(f"{name}__") for name in names)
        return is_offered and super().lookup_allowed(lookup, value, request)

    def get_urls(self) -> list[URLPattern]:
        """Rows' pages come first, or `actions/change/` would not be that of the row `actions`."""
        return sorted(super().get_urls(), key=lambda url: not str(url.name).endswith("_change"))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[()]:
        return ()

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        allowed = (action for action in self.row_actions if action.allowed(request))
        return {one.name: (self._menu_entry(one), one.name, one.label) for one in allowed}

    def get_changelist_actions(self, request: HttpRequest) -> list[str]:
        return [action.name for action in self.new_actions if action.allowed(request)]

    def get_change_actions(self, request: HttpRequest, object_id: str, _form_url: str) -> list[str]:
        row = self.get_object(request, object_id)
        allowed = (action for action in self.row_actions if row and action.allowed(request))
        return [action.name for action in allowed if action(request).offered(row)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        title = self.heading or str(self.opts.verbose_name_plural).capitalize()
        context = {"title": title, "empty_hint": self.empty_hint, **(extra_context or {})}
        return super().changelist_view(request, context)

    def render_change_form(self, request: HttpRequest, context: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        row = kwargs["obj"]
        context.update(title=str(row), subtitle=None, row=row)
        context.update(self.details(request, row))
        return TemplateResponse(request, f"arena/{self.opts.model_name}.html", context)

    def _button(self, action: type[Action[Any]], *, on_row: bool) -> str:
        @button(label=action.label, attrs={"class": "danger" if action.destructive else ""})  # type: ignore[untyped-decorator]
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
                chosen = self.get_queryset(request).filter(pk__in=ticked)
            rows = list(chosen[: MAX_SELECTION + 1])
            return perform(action, request, rows, request.get_full_path())

        return entry


class NumberSearch(ArenaAdmin):
    """For lists that grow without bound: a search finds a number or an engine, by index."""

    search_fields = ("id",)
    search_help_text = "A number, or part of an engine's ID."
    engine_fields: ClassVar[tuple[str, ...]] = ()

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if not (term := search_term.strip()):
            return queryset, False
        engines = list(Engine.objects.filter(pk__icontains=term).values_list("pk", flat=True))
        found = Q(pk=int(term)) if term.isdecimal() and len(term) < 19 else Q(pk__in=[])
        if not term.isdecimal() or term in engines:
            for field in self.engine_fields:
                found |= Q(**{f"{field}__in": engines})
        return queryset.filter(found), False
