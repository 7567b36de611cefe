"""An action: its role, its form, what it shows first, and how its outcome is told."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.html import format_html, format_html_join
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.safestring import SafeString

from arena.admin import links, uploads
from arena.admin.filters import PoolFilter, number
from arena.admin.wording import Message, linked
from arena.models import Reply
from arena.services import engine_names
from arena.services.idempotency import IdempotencyKey, created
from arena.services.roles import Role, role_of
from registry.errors import ArenaError, Notice
from registry.models import Pool
from registry.services.audit import Actor

Row = TypeVar("Row", bound=models.Model | None)
Made = TypeVar("Made")
Data = dict[str, Any]
MAX_SELECTION = 500
_NO_FIELDS = ("csrfmiddlewaretoken", "apply")


@dataclass(frozen=True)
class Done:
    message: str
    url: str = ""
    """Where to go next; by default back to where the action was chosen."""
    warnings: Sequence[str | Notice] = ()
    secret: str = ""
    """Shown once on a page of its own, and never kept in a session or a cookie."""


@dataclass(frozen=True)
class Confirmation:
    lines: Sequence[Message]
    moves_ratings: bool = False
    heading: str = "What will happen"
    instead: Sequence[tuple[str, str]] = ()
    """The label and the address of each other action that the user may have meant."""


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=2000, help_text="Kept in the audit log.")


class Action(Generic[Row]):
    """`Row` is None for an action that makes something new."""

    name: ClassVar[str]
    label: ClassVar[str]
    role: ClassVar[Role] = Role.OPERATOR
    form: ClassVar[type[forms.Form]] = forms.Form
    submit: ClassVar[str] = ""
    """On the form's own button, where the label would not do."""
    about: ClassVar[str] = ""
    destructive: ClassVar[bool] = False
    at_once: ClassVar[bool] = False
    """It asks nothing and does no harm, so its button carries it out."""
    tucked: ClassVar[bool] = False
    """On a page with many buttons, it is among those under “More”."""
    one_row: ClassVar[bool] = False
    """Its form is about one row, so a larger selection is refused."""
    as_one: ClassVar[bool] = False
    """A selection makes one thing: `run` is called once, and finds the selection in `rows`."""
    previews: ClassVar[bool] = False
    creates: ClassVar[bool] = False
    """It makes something, so the same form sent twice must act once."""
    edits: ClassVar[bool] = False
    """`run` gets only the fields that differ from what the user was shown."""

    do_not_call_in_templates = True

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.rows: Sequence[Row] = ()
        self.idempotency_key = _key_of(request) if self.creates else None
        record_key = self.idempotency_key.record if self.idempotency_key else None
        self.actor = Actor(request.user.get_username(), "admin", record_key)

    @classmethod
    def allowed(cls, request: HttpRequest) -> bool:
        return role_of(request.user) >= cls.role

    def request_from(self, cls: type[Made], values: Data) -> Made:
        return engine_names.request_from(cls, values, role_of(self.request.user), self.registrar)

    @property
    def registrar(self) -> Actor:
        """The same user, for what is done on the way to the one thing that the form makes."""
        return Actor(self.actor.name, "admin")

    @cached_property
    def pool(self) -> Pool | None:
        """The one that the user came from: that of a page, or of a list's filter."""
        name, key = (self.request.GET.get(one, "") for one in ("pool", PoolFilter.parameter_name))
        if key:
            return Pool.objects.filter(pk=number(key)).first()
        return Pool.objects.filter(name=name).first() if name else None

    def offered(self, row: Row) -> bool:
        """Whether a page shows the button. The service has the last word."""
        try:
            self.require(row)
        except ArenaError:
            return False
        return True

    def describe(self, row: Row) -> str:
        return str(row)

    def require(self, row: Row) -> None:
        """Refuse a row for which the form would be of no use."""

    def initial(self, row: Row) -> Data:
        return {}

    def adapt(self, form: forms.Form, row: Row) -> None:
        """Fit the form's choices to the row or the user."""

    def refused(self, form: forms.Form) -> None:
        """Change a form that is about to come back with an error."""

    def notices(self, row: Row) -> Sequence[Message]:
        """What the user should know before filling the form."""
        return ()

    def preview_line(self, row: Row) -> str:
        """What will happen to this row, shown before it does."""
        return ""

    def confirmation(self, rows: Sequence[Row]) -> Confirmation | None:
        """What will happen to the selection as a whole."""
        return None

    def repeated(self, first: Reply) -> Done:
        """The answer to a form that was carried out before."""
        told = f"This form was sent twice. It made {first.subject}, and nothing more."
        return Done(told, links.page_of(created(first)))

    def preview(self, row: Row, data: Data) -> Sequence[str | Notice]:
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
    if url_has_allowed_host_and_scheme(came_from := request.GET.get("next", ""), None):
        back = came_from
    if not 1 <= len(rows) <= (1 if kind.one_row else MAX_SELECTION):
        allowed = "one row" if kind.one_row else f"1 to {MAX_SELECTION} rows"
        messages.error(request, f"“{kind.label}” takes {allowed}.")
        return HttpResponseRedirect(back)
    action = kind(request)
    action.rows = rows
    try:
        action.require(rows[0])
    except ArenaError as error:
        messages.error(request, format_html("“{}” is not possible: {}", kind.label, linked(error)))
        return HttpResponseRedirect(back)
    submitted = request.method == "POST" and bool({"apply", "preview"} & request.POST.keys())
    form = _form(action, rows[0], submitted=submitted)
    context = {
        **admin.site.each_context(request),
        "title": kind.label + (f": {action.describe(rows[0])}" if kind.one_row and rows[0] else ""),
        "action": action,
        "form": form,
        "form_key": secrets.token_hex(16),
        "back": back,
        "notices": action.notices(rows[0]),
    }
    if submitted and form.is_valid():
        try:
            if "preview" in request.POST and kind.previews:
                context["preview"] = action.preview(rows[0], form.cleaned_data)
            elif len(rows) > 1 and not kind.as_one:
                _tell(request, action.run_all(rows, form.cleaned_data))
                return HttpResponseRedirect(back)
            elif (done := _run(action, rows[0], form)).secret:
                return TemplateResponse(request, "arena/secret.html", context | {"done": done})
            else:
                _tell(request, [done])
                return HttpResponseRedirect(done.url or back)
        except ArenaError as error:
            form.add_error(None, linked(error))
            action.refused(form)
    context["kept"] = uploads.keep(request, form) if submitted else []
    context["rows"] = [(row, action.preview_line(row)) for row in rows if row is not None]
    context["named"] = [(action.describe(row), told) for row, told in context["rows"]]
    context["confirmation"] = action.confirmation(rows)
    return TemplateResponse(request, "arena/action.html", context)


def _form(action: Action[Any], row: Any, *, submitted: bool) -> forms.Form:
    data, files = (action.request.POST, action.request.FILES) if submitted else (None, None)
    origin = {"pool": action.pool.name} if action.pool else {}
    form = action.form(data, files, initial=origin | action.initial(row), label_suffix="")
    gone = uploads.restore(action.request, form) if submitted else []
    action.adapt(form, row)
    if action.edits:
        for field in form.fields.values():
            field.show_hidden_initial = True
    for file in gone:
        form.add_error(file.field, f"The site no longer has the upload. Choose {file.name} again.")
    return form


def _run(action: Action[Any], row: Any, form: forms.Form) -> Done:
    data = form.cleaned_data
    if action.edits:
        if not form.has_changed():
            return Done("Nothing was changed.")
        values = data | data.get("conditions", {})
        data = {name: values.get(name) for name in form.changed_data}
    with engine_names.undone_if_refused(Actor(action.actor.name, action.actor.interface)):
        if not action.idempotency_key:
            return action.run(row, data)
        outcome = action.idempotency_key.attempt(lambda: action.run(row, data))
    return action.repeated(outcome) if isinstance(outcome, Reply) else outcome


def _key_of(request: HttpRequest) -> IdempotencyKey | None:
    """Each showing of a form has its own key. Going back and changing a field makes another."""
    if not request.POST.get("form_key"):
        return None
    fields = [item for item in request.POST.lists() if item[0] not in _NO_FIELDS]
    files = [(file.name, file.size) for _, sent in request.FILES.lists() for file in sent]
    digest = hashlib.sha256(json.dumps([request.path, sorted(fields), files]).encode())
    return IdempotencyKey(request.user.pk or 0, f"form {digest.hexdigest()}")


def _tell(request: HttpRequest, outcomes: list[Done | ArenaError]) -> None:
    done = [outcome for outcome in outcomes if isinstance(outcome, Done)]
    refused = [outcome for outcome in outcomes if isinstance(outcome, ArenaError)]
    if any(outcome.message for outcome in done):
        prefix = f"Done for {len(done)} of {len(outcomes)}:" if len(outcomes) > 1 else ""
        messages.success(request, some([prefix, *(outcome.message for outcome in done)]))
    if warnings := [warning for outcome in done for warning in outcome.warnings]:
        messages.warning(request, some(warnings))
    if refused:
        messages.error(
            request, some([f"Not done for {len(refused)} of {len(outcomes)}:", *refused])
        )


def some(told: Iterable[Message], most: int = 10) -> SafeString:
    """In the site's words, and each once."""
    sentences = list(dict.fromkeys(linked(one) for one in told if one))
    more = [f"And {len(sentences) - most} more."] if len(sentences) > most else []
    return format_html_join(" ", "{}", ([one] for one in [*sentences[:most], *more]))


def refusal(error: ArenaError) -> Confirmation:
    return Confirmation([some(["It will be refused.", error])])
