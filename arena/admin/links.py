"""URLs of the admin's pages, and small pieces of HTML that its lists and pages share.

A `kind` is a model's name in lower case, such as "engine" or "run".
"""

from urllib.parse import urlencode

from django.contrib.admin.utils import quote
from django.db import models
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from arena.services import subjects
from matches.models import Run


def _route(kind: str, view: str) -> str:
    return f"admin:{subjects.model(kind)._meta.app_label}_{kind}_{view}"


def page(kind: str, key: object) -> str:
    """Return the URL of the page of the row with primary key `key`. `kind` names its model."""
    return reverse(_route(kind, "change"), args=[quote(str(key))])


def page_of(row: models.Model) -> str:
    """Return the URL of the page of `row`. An experiment's page is among the tests."""
    is_test = isinstance(row, Run) and row.is_experiment
    return page("test" if is_test else str(row._meta.model_name), row.pk)


def action(row: models.Model, name: str) -> str:
    """Return the URL of the action `name` on `row`."""
    return f"{page_of(row).removesuffix('change/')}actions/{name}/"


def new(kind: str, name: str) -> str:
    """Return the URL of the action `name` that is a button above the list of the model `kind`."""
    return f"{listing(kind)}actions/{name}/"


def listing(kind: str, /, **filters: object) -> str:
    """Return the URL of the list of the model `kind`, with `filters` as its query string."""
    return with_query(reverse(_route(kind, "changelist")), **filters)


def with_query(address: str, /, **query: object) -> str:
    return f"{address}?{urlencode(query)}" if query else address


def games(number: int, /, **filters: object) -> SafeString:
    """Return `number` as a link to the list of matches with these `filters`. 0 is not linked."""
    if not number:
        return SafeString("0")
    return format_html('<a href="{}">{}</a>', listing("match", **filters), f"{number:,}")


def link(kind: str, key: object, text: object = None) -> SafeString:
    """Return an HTML link to a row's page, or "" if `key` is empty. `text` defaults to `key`."""
    if key in (None, ""):
        return SafeString("")
    return format_html('<a href="{}">{}</a>', page(kind, key), key if text is None else text)


def badge(state: str) -> SafeString:
    """Return `state` as a coloured HTML badge, or "" if it is empty."""
    return format_html('<span class="badge {0}">{0}</span>', state) if state else SafeString("")


def progress(done: int, total: int) -> SafeString:
    """Return an HTML progress bar, followed by "done / total"."""
    return format_html(
        '<span class="meter"><progress value="{0}" max="{1}"></progress> {2}</span>',
        done,
        total,
        f"{done:,} / {total:,}",
    )
