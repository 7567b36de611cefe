"""An action: its role, its form, what it shows first, and how its outcome is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse

from arena.roles import Role, role_of
from registry.errors import ArenaError
from registry.services.audit import Actor

Row = TypeVar("Row", bound=models.Model | None)
Data = dict[str, Any]
MAX_SELECTION = 500


@dataclass(frozen=True)
class Done:
    message: str
    url: str = ""
    """Where to go next; by default back to where the action was chosen."""
    warnings: Sequence[str] = ()
    secret: str = ""
    """Shown once on a page of its own, and never kept in a session or a cookie."""


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=2000, help_text="Kept in the audit log.")


class Action(Generic[Row]):
    """`Row` is None for an action that makes something new."""

    name: ClassVar[str]
    label: ClassVar[str]
    role: ClassVar[Role] = Role.OPERATOR
    form: ClassVar[type[forms.Form]] = forms.Form
    about: ClassVar[str] = ""
    destructive: ClassVar[bool] = False
    one_row: ClassVar[bool] = False
    """Its form is about one row, so a larger selection is refused."""
    previews: ClassVar[bool] = False

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.actor = Actor(request.user.get_username(), "admin")

    @classmethod
    def allowed(cls, request: HttpRequest) -> bool:
        return role_of(request.user) >= cls.role

    def offered(self, row: Row) -> bool:
        """Whether the row's page shows the button. The service has the last word."""
        return True

    def initial(self, row: Row) -> Data:
        return {}

    def adapt(self, form: forms.Form, row: Row) -> None:
        """Fit the form's choices to the row or the user."""

    def consequence(self, row: Row) -> str:
        """What will happen to this row, shown before it does."""
        return ""

    def preview(self, row: Row, data: Data) -> list[str]:
        raise NotImplementedError

    def run(self, row: Row, data: Data) -> Done:
        raise NotImplementedError

    def run_all(self, rows: Sequence[Row], data: Data) -> list[Done | ArenaError]:
        """Each row on its own, so that an ineligible one does not hold up the rest."""
        outcomes: list[Done | ArenaError] = []
        for row in rows:
            try:
                outcomes.append(self.run(row, data))
            except ArenaError as error:
                outcomes.append(error)
        return outcomes


def perform(
    kind: type[Action[Any]], request: HttpRequest, rows: Sequence[Any], back: str
) -> HttpResponse:
    """Show the action's page, and carry it out when that page is submitted."""
    if not kind.allowed(request):
        raise PermissionDenied
    if len(rows) > (most := 1 if kind.one_row else MAX_SELECTION) or not rows:
        messages.error(
            request, f"“{kind.label}” takes {'one row' if most == 1 else f'1 to {most} rows'}."
        )
        return HttpResponseRedirect(back)
    action = kind(request)
    submitted = request.method == "POST" and bool({"apply", "preview"} & request.POST.keys())
    data, files = (request.POST, request.FILES) if submitted else (None, None)
    form = kind.form(data, files, initial=action.initial(rows[0]), label_suffix="")
    action.adapt(form, rows[0])
    context = {
        **admin.site.each_context(request),
        "title": kind.label + (f": {rows[0]}" if kind.one_row and rows[0] else ""),
        "action": action,
        "form": form,
        "back": back,
    }
    if submitted and form.is_valid():
        try:
            if "preview" in request.POST and kind.previews:
                context["preview"] = action.preview(rows[0], form.cleaned_data)
            elif len(rows) > 1:
                _tell(request, action.run_all(rows, form.cleaned_data))
                return HttpResponseRedirect(back)
            elif (done := action.run(rows[0], form.cleaned_data)).secret:
                return TemplateResponse(request, "arena/secret.html", context | {"done": done})
            else:
                _tell(request, [done])
                return HttpResponseRedirect(done.url or back)
        except ArenaError as error:
            form.add_error(None, str(error))
    for name, uploads in request.FILES.lists() if submitted else ():
        if name in form.fields:
            names = ", ".join(str(upload.name) for upload in uploads)
            form.add_error(
                name, f"A browser forgets files when a form returns. Choose {names} again."
            )
    context["rows"] = [(row, action.consequence(row)) for row in rows if row is not None]
    return TemplateResponse(request, "arena/action.html", context)


def _tell(request: HttpRequest, outcomes: list[Done | ArenaError]) -> None:
    done = [outcome for outcome in outcomes if isinstance(outcome, Done)]
    refused = [str(outcome) for outcome in outcomes if isinstance(outcome, ArenaError)]
    counted = len(outcomes) > 1
    if done:
        prefix = f"Done for {len(done)} of {len(outcomes)}: " * counted
        messages.success(request, prefix + _some([outcome.message for outcome in done]))
    if warnings := [warning for outcome in done for warning in outcome.warnings]:
        messages.warning(request, _some(warnings))
    if refused:
        messages.error(request, f"Not done for {len(refused)} of {len(outcomes)}: {_some(refused)}")


def _some(sentences: list[str], most: int = 10) -> str:
    more = f" And {len(sentences) - most} more." if len(sentences) > most else ""
    return " ".join(sentences[:most]) + more
