"""The base classes of the arena's ModelAdmins, which change rows through actions."""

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
    """Return a `list_display` method that links to the `kind` of row whose key is in `field`.

    For example, `link_column("run", "run_id", "run")` is a column of links to each row's run.
    """
    return admin.display(lambda _, row: links.link(kind, getattr(row, field)), description=heading)


class ActionsAdmin(BaseDjangoObjectActions, admin.ModelAdmin):  # type: ignore[misc, type-arg]
    """A ModelAdmin that offers `Action` classes as buttons and in the list's action menu."""

    row_actions: ClassVar[Actions] = ()
    """The actions on existing rows: buttons on a row's page, and entries in the list's menu."""
    new_actions: ClassVar[Actions] = ()
    """The actions that need no row, shown as buttons above the list."""
    heading: ClassVar[str] = ""
    """The title of the list. If empty, the model's plural name is used."""
    empty_hint: ClassVar[str] = ""
    """The text that is shown when the list has no rows."""

    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    change_list_template = "arena/list.html"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.change_actions = [self._route(action, on_row=True) for action in self.row_actions]
        self.changelist_actions = [self._route(new, on_row=False) for new in self.new_actions]

    def row_buttons(self, request: HttpRequest, row: Any) -> list[Button]:
        """Return the buttons for the page of `row`: by default, the `row_actions` that apply."""
        return buttons.on_row(request, row, self.row_actions)

    def list_buttons(self, request: HttpRequest) -> list[Button]:
        """Return the buttons above the list: by default, the `new_actions` that apply."""
        return buttons.new(request, str(self.opts.model_name), *self.new_actions)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        allowed = (action for action in self.row_actions if action.allowed(request))
        return {kind.name: (self._menu_entry(kind), kind.name, kind.label) for kind in allowed}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {
            "title": self.heading or str(self.opts.verbose_name_plural).capitalize(),
            "empty_hint": self.empty_hint,
            "buttons": self.list_buttons(request),
        }
        return super().changelist_view(request, context | (extra_context or {}))

    def _route(self, action: type[Action[Any]], *, on_row: bool) -> str:
        """Attach a view for `action` to this admin, and return the view's attribute name.

        The package django-object-actions finds the view by that name. `on_row` says whether it
        takes a row.
        """

        def view(request: HttpRequest, target: Any) -> HttpResponse:
            if isinstance(target, QuerySet) == on_row:
                raise Http404
            back = links.page_of(target) if on_row else links.listing(str(self.opts.model_name))
            return perform(action, request, [target if on_row else None], back)

        setattr(self, action.name, view)
        return action.name

    def _menu_entry(self, action: type[Action[Any]]) -> Callable[..., HttpResponse]:
        """Return a Django admin action that performs `action` on the selected rows."""

        def entry(_admin: Any, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse:
            if request.POST.get("select_across") != "1":
                # The rows are loaded without the list's filters, because a row may have stopped
                # matching them while the user filled in the form.
                ticked = request.POST.getlist("_selected_action")
                # The primary key breaks ties, which the database would return in any order.
                order = (*(self.ordering or self.opts.ordering or ()), "pk")
                chosen = self.get_queryset(request).filter(pk__in=ticked).order_by(*order)
            rows = list(chosen[: MAX_SELECTION + 1])
            return perform(action, request, rows, request.get_full_path())

        return entry


class ArenaAdmin(ActionsAdmin):
    """A ModelAdmin with read-only lists and pages, which every user of the site may view."""

    def details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """Return the extra template context for the page of `row`. Subclasses override this."""
        return {}

    def templates(self, row: Any) -> list[str]:
        """Return the template names for the page of `row`. The first that exists is used."""
        return [f"arena/{self.opts.model_name}.html"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(self.admin_site.has_permission(request))

    has_module_permission = has_view_permission

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Allow only the lookups that `list_filter` offers.

        Django allows any lookup on a model's own fields, so a user could find out a secret letter
        by letter with `?address__contains=`.
        """
        names = [getattr(entry, "parameter_name", entry) for entry in self.list_filter]
        is_offered = any(f"{lookup}__".startswith(f"{name}__") for name in names)
        return is_offered and super().lookup_allowed(lookup, value, request)

    def get_urls(self) -> list[URLPattern]:
        """Return the URLs, with the route of a row's page first.

        Otherwise `actions/change/` would be taken for an action, and a row whose key is `actions`
        would have no page.
        """
        return sorted(super().get_urls(), key=lambda url: not str(url.name).endswith("_change"))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> tuple[()]:
        return ()

    def render_change_form(self, request: HttpRequest, context: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        row = kwargs["obj"]
        context.update(title=str(row), subtitle=None, row=row)
        context.update(self.details(request, row), buttons=self.row_buttons(request, row))
        return TemplateResponse(request, self.templates(row), context)


class NumberSearch(ArenaAdmin):
    """An admin for a very large table, searched only by row number or by part of an engine's ID.

    Both searches use an index.
    """

    search_fields = ("id",)
    search_help_text = "A number, or part of an ID"
    engine_fields: ClassVar[tuple[str, ...]] = ()
    """The model's foreign keys to `Engine` that a search looks at."""

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if not (term := search_term.strip()):
            return queryset, False
        engines = list(Engine.objects.filter(pk__icontains=term).values_list("pk", flat=True))
        found = Q(pk=number(term))
        if not term.isdecimal() or term in engines:
            for field in self.engine_fields:
                found |= Q(**{f"{field}__in": engines})
        return queryset.filter(found), False
