"""Turn errors and notices into HTML for the admin site.

The text is escaped. A remedy, which is a suggested way to fix the problem, becomes a link if the
user may take it.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString

from arena.admin import links
from arena.services import subjects
from arena.wording import remedies
from registry.errors import ArenaError, Notice, Remedy

Message = ArenaError | Notice | str

_request: ContextVar[HttpRequest] = ContextVar("request")


def reader_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Make the current request available to `linked`, since a template filter gets none."""

    def middleware(request: HttpRequest) -> HttpResponse:
        token = _request.set(request)
        try:
            return get_response(request)
        finally:
            _request.reset(token)

    return middleware


def linked(message: Message) -> SafeString:
    """Return `message` as HTML for the current user, with its remedies as links.

    Remedies that do not apply any more are left out. A `SafeString` is returned unchanged. For a
    message with remedies, call this during a request, which `reader_middleware` supplies.
    """
    if isinstance(message, SafeString):
        return message
    if isinstance(message, ArenaError):
        message = message.notice
    if isinstance(message, Notice):
        message = replace(message, remedies=tuple(filter(_is_open, message.remedies)))
    return SafeString(remedies.word(message, "admin", _markup))


def _is_open(remedy: Remedy) -> bool:
    """Return whether `remedy` still applies. A run keeps its remedies even after they are taken."""
    if not (page := _page(remedy)):
        return True
    row = _row(page, remedy)
    if page.kind in remedy.about and not row:
        return False
    return not page.action or bool(_action(page, row)(_request.get()).offered(row))


def _markup(text: str, remedy: Remedy | None) -> str:
    """Return `text` escaped, as a link to the page of `remedy` if it has one.

    If the user's role forbids the remedy's action, name the role that is needed instead of linking.
    """
    if not remedy or not (page := _page(remedy)):
        return conditional_escape(text)
    row = _row(page, remedy)
    if not page.action:
        address = links.page_of(row) if row else links.listing(page.kind)
    elif (action := _action(page, row)).allowed(_request.get()):
        address = links.action(row, page.action) if row else links.new(page.kind, page.action)
    else:
        return format_html("{} (for the {} role)", text, str(action.role))
    return format_html('<a href="{}">{}</a>', address, text)


def _page(remedy: Remedy) -> remedies.Page | None:
    wording = remedies.WORDINGS.get(remedy.action)
    return wording.page if wording else None


def _row(page: remedies.Page, remedy: Remedy) -> models.Model | None:
    """Return the row that `remedy` is about, or None if it names none or the row is gone."""
    if (key := remedy.about.get(page.kind)) is None:
        return None
    subject = f"{page.kind} {key}"
    if (request := _request.get()).method != "GET":
        return subjects.row_named(subject)
    # Many messages on a page name the same row. A GET changes no row, so the row is cached.
    known = vars(request).setdefault("rows_in_messages", {})
    if subject not in known:
        known[subject] = subjects.row_named(subject)
    row: models.Model | None = known[subject]
    return row


def _action(page: remedies.Page, row: models.Model | None) -> Any:
    """Return the class of the action that `page` names: a row action if `row` is given."""
    model_admin: Any = admin.site.get_model_admin(subjects.model(page.kind))
    actions = model_admin.row_actions if row else model_admin.new_actions
    return next(action for action in actions if action.name == page.action)
