"""The base class of the admin site's actions, and the view that shows and runs them.

An action is one thing that a user can do on the site, such as pausing a run. `perform` checks the
user's role, shows the action's form, runs the action and reports the outcome.
"""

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
"""The cleaned or initial values of a form, by field name."""
MAX_SELECTION = 500
"""The most rows that one action accepts."""
_NO_FIELDS = ("csrfmiddlewaretoken", "apply")
"""POST parameters that are not fields of the form, and so are left out of its idempotency key."""


@dataclass(frozen=True)
class Done:
    """The outcome of an action that ran: what to tell the user, and which page to show next."""

    message: str
    url: str = ""
    """The page to redirect to. If empty, the user returns to where the action was chosen."""
    warnings: Sequence[str | Notice] = ()
    secret: str = ""
    """A value such as a new token. It is shown once, and never put in a session or a cookie."""


@dataclass(frozen=True)
class Confirmation:
    """A description of what an action will do, shown above its form before the user submits it."""

    lines: Sequence[Message]
    moves_ratings: bool = False
    """Whether the action will change Elo ratings. If so, the lines are shown as a warning."""
    heading: str = "What will happen"
    instead: Sequence[tuple[str, str]] = ()
    """The label and URL of each other action that the user may have meant."""


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=2000, help_text="Kept in the audit log.")


class Action(Generic[Row]):
    """One thing that a user can do on the admin site, through a button or a list's action menu.

    A subclass sets `name` and `label` and implements `run`. An admin class lists it in
    `row_actions` or `new_actions`. An instance serves one request.

    `Row` is the model that the action applies to. It is None for a button above a list, which
    applies to no row.
    """

    name: ClassVar[str]
    """The action's name in its URL."""
    label: ClassVar[str]
    """The text of the action's button and menu entry, and the title of its page."""
    role: ClassVar[Role] = Role.OPERATOR
    """The lowest role that may use the action."""
    form: ClassVar[type[forms.Form]] = forms.Form
    submit: ClassVar[str] = ""
    """The text of the form's submit button, if it differs from `label`."""
    about: ClassVar[str] = ""
    """An explanation for the user, shown above the form."""
    destructive: ClassVar[bool] = False
    """Whether the action's buttons are styled as dangerous."""
    skips_form: ClassVar[bool] = False
    """Whether the button runs the action without showing a form. Only for harmless actions."""
    in_more_menu: ClassVar[bool] = False
    """Whether the button moves into the “More” menu on a page with many buttons."""
    one_row: ClassVar[bool] = False
    """Whether the action takes exactly one row, and refuses a larger selection."""
    takes_whole_selection: ClassVar[bool] = False
    """Whether `run` is called once for a whole selection, which it finds in `self.rows`."""
    previews: ClassVar[bool] = False
    """Whether the form has a preview button, which calls `preview`."""
    creates: ClassVar[bool] = False
    """Whether the action creates something, so that a form sent twice must act only once."""
    edits: ClassVar[bool] = False
    """Whether `run` gets only the fields that the user changed. With none, it is not called."""

    # Templates read attributes of action classes. Django would otherwise try to instantiate them.
    do_not_call_in_templates = True

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.rows: Sequence[Row] = ()
        self.idempotency_key = _key_of(request) if self.creates else None
        record_key = self.idempotency_key.record if self.idempotency_key else None
        self.actor = Actor(request.user.get_username(), "admin", record_key)

    @classmethod
    def allowed(cls, request: HttpRequest) -> bool:
        """Return whether the user of `request` may use this action."""
        return role_of(request.user) >= cls.role

    def request_from(self, cls: type[Made], values: Data) -> Made:
        """Return an instance of the request dataclass `cls`, built from a form's `values`.

        Engine names become IDs, which registers a new commit that a NAME@REF names. Raise
        `ForbiddenError` if the user's role is too low for that, or for a field that is set.
        """
        return engine_names.request_from(cls, values, role_of(self.request.user), self.registrar)

    @property
    def registrar(self) -> Actor:
        """The user as an actor for side effects, such as registering a commit that a form names.

        Unlike `actor`, it does not record what it creates under the form's idempotency key.
        """
        return Actor(self.actor.name, "admin")

    @cached_property
    def pool(self) -> Pool | None:
        """The pool that the URL names, through `pool` or a list's pool filter, or None."""
        name, key = (
            self.request.GET.get(parameter, "") for parameter in ("pool", PoolFilter.parameter_name)
        )
        if key:
            return Pool.objects.filter(pk=number(key)).first()
        return Pool.objects.filter(name=name).first() if name else None

    def offered(self, row: Row) -> bool:
        """Return whether a page should show this action's button for `row`.

        By default it does unless `require` raises. This only hides buttons: the service that `run`
        calls must still refuse an unsuitable row.
        """
        try:
            self.require(row)
        except ArenaError:
            return False
        return True

    def describe(self, row: Row) -> str:
        """Return the name by which the action's page refers to `row`."""
        return str(row)

    def require(self, row: Row) -> None:
        """Raise an `ArenaError` if the action cannot apply to `row`.

        This is called before the form is shown or run, with the first selected row only.
        """

    def initial(self, row: Row) -> Data:
        """Return the form's initial values for `row`, the first selected row."""
        return {}

    def adapt(self, form: forms.Form, row: Row) -> None:
        """Adjust the fields and choices of `form` to `row` and the user, before it is validated."""

    def refused(self, form: forms.Form) -> None:
        """Adjust `form` before it is shown again, after the action raised an `ArenaError`."""

    def notices(self, row: Row) -> Sequence[Message]:
        """Return the messages to show above the form, before the user fills it in."""
        return ()

    def preview_line(self, row: Row) -> str:
        """Return what will happen to `row`, to show beside its name above the form, or ""."""
        return ""

    def confirmation(self, rows: Sequence[Row]) -> Confirmation | None:
        """Return what will happen to all of `rows` together, to show above the form, or None."""
        return None

    def repeated(self, first: Reply) -> Done:
        """Return the outcome to show when a form is sent again. `first` records its first use."""
        message = f"This form was sent twice. It made {first.subject}, and nothing more."
        return Done(message, links.page_of(created(first)))

    def preview(self, row: Row, data: Data) -> Sequence[str | Notice]:
        """Return the lines to show when the preview button is pressed. Required if `previews`."""
        raise NotImplementedError

    def run(self, row: Row, data: Data) -> Done:
        """Carry out the action on `row` with the valid form's `data`.

        Every action implements it. An `ArenaError` that it raises is shown to the user.
        """
        raise NotImplementedError

    def run_all(self, rows: Sequence[Row], data: Data) -> list[Done | ArenaError]:
        """Carry out the action on each of several `rows`, and return each outcome or error.

        A row that is refused does not stop the others. Unlike for a single row, `data` is not cut
        down to the changed fields, and a form that is sent twice runs twice.
        """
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
    """Serve the action class `kind` for `rows`: show its form, or run it if the form was submitted.

    `rows` is `[None]` for an action without a row. `back` is the URL to return to, unless the
    request has a safe `next` parameter. Raise `PermissionDenied` if the user may not use the
    action.
    """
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
            elif len(rows) > 1 and not kind.takes_whole_selection:
                _show_outcomes(request, action.run_all(rows, form.cleaned_data))
                return HttpResponseRedirect(back)
            elif (done := _run(action, rows[0], form)).secret:
                return TemplateResponse(request, "arena/secret.html", context | {"done": done})
            else:
                _show_outcomes(request, [done])
                return HttpResponseRedirect(done.url or back)
        except ArenaError as error:
            form.add_error(None, linked(error))
            action.refused(form)
    context["kept"] = uploads.keep(request, form) if submitted else []
    context["rows"] = [(row, action.preview_line(row)) for row in rows if row is not None]
    context["named"] = [(action.describe(row), line) for row, line in context["rows"]]
    context["confirmation"] = action.confirmation(rows)
    return TemplateResponse(request, "arena/action.html", context)


def _form(action: Action[Any], row: Any, *, submitted: bool) -> forms.Form:
    """Return the action's form for `row`. If `submitted`, bind it and restore its kept uploads."""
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
    """Run `action` on one row with the valid `form`, and return the outcome.

    An action that `creates` is not run again for a form that is sent twice. One that `edits` is not
    run if no field changed. If the action is refused, the engines that it registered are removed
    again, unless they are in use.
    """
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
    """Return the idempotency key of a submitted form, or None if it has no `form_key`.

    Each rendering of a form has its own `form_key`. The values are hashed too, so a user who goes
    back and changes a field makes a new request.
    """
    if not request.POST.get("form_key"):
        return None
    fields = [item for item in request.POST.lists() if item[0] not in _NO_FIELDS]
    files = [(file.name, file.size) for _, sent in request.FILES.lists() for file in sent]
    digest = hashlib.sha256(json.dumps([request.path, sorted(fields), files]).encode())
    return IdempotencyKey(request.user.pk or 0, f"form {digest.hexdigest()}")


def _show_outcomes(request: HttpRequest, outcomes: list[Done | ArenaError]) -> None:
    """Add the successes, warnings and errors among `outcomes` to Django's messages."""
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


def some(items: Iterable[Message], most: int = 10) -> SafeString:
    """Join `items` into one HTML message, without duplicates and with remedies as links.

    Messages beyond the first `most` are only counted.
    """
    sentences = list(dict.fromkeys(linked(item) for item in items if item))
    more = [f"And {len(sentences) - most} more."] if len(sentences) > most else []
    return format_html_join(" ", "{}", ([item] for item in [*sentences[:most], *more]))


def refusal(error: ArenaError) -> Confirmation:
    """Return a confirmation that warns that the action will be refused with `error`."""
    return Confirmation([some(["It will be refused.", error])])
