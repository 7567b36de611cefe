"""The template tags and filters of the admin's pages, loaded with `{% load arena %}`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django import template
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from arena.admin import links, wording
from arena.admin.buttons import Button
from arena.web import chart_script
from arena.wording import condition_words
from matches.rating.sprt import Estimate
from matches.selectors import tunings
from matches.services.ledger.lists import RatingList
from registry import conditions as rules
from registry.conditions import Given
from registry.inputs.text import without_colours
from registry.models import Book

MOST_BUTTONS = 5
"""The most buttons that a page shows without a “More” menu."""

register = template.Library()
register.simple_tag(links.link)
register.simple_tag(links.listing)
register.simple_tag(links.games)
register.simple_tag(links.progress)
register.simple_tag(chart_script.address, name="chart_script")
register.filter(links.badge)
register.filter(condition_words.phrase)
register.filter(without_colours)
register.filter(tunings.number)
register.filter("worded", wording.linked)


@register.inclusion_tag("arena/parts/buttons.html", takes_context=True)
def buttons(context: Any, offered: Sequence[Button]) -> dict[str, Any]:
    """Render the `offered` buttons. If there are many, the less used ones go into a menu."""
    in_more_menu = [
        button for button in offered if button.action.in_more_menu and len(offered) > MOST_BUTTONS
    ]
    shown = [button for button in offered if button not in in_more_menu]
    return {"shown": shown, "in_more_menu": in_more_menu, "csrf_token": context.get("csrf_token")}


@register.filter
def notable(conditions: Given) -> list[tuple[str, str]]:
    """Return the label and the value of each condition that differs from its default.

    A book's value is a link to the book.
    """
    found = {name: condition_words.value(name, v) for name, v in rules.notable(conditions).items()}
    if "book" in found and (book := Book.objects.filter(pk=conditions["book"]).first()):
        found["book"] = links.link("book", book.pk, book.label)
    return [(condition_words.label(name), value) for name, value in found.items()]


@register.filter
def words(name: str) -> str:
    """Return `name` with spaces in place of underscores."""
    return name.replace("_", " ")


@register.filter
def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def interval(estimate: Estimate) -> str:
    """Return the 95% interval of an Elo `estimate` as text, without decimals if it is wide."""
    return estimate.interval(0 if (estimate.error95 or 99) > 20 else 1).replace("inf", "∞")


@register.filter
def lean(estimate: Estimate) -> str:
    """Return the CSS class "gain" or "loss" if the whole interval is above or below 0, else ""."""
    if estimate.low is not None and estimate.low > 0:
        return "gain"
    return "loss" if estimate.high is not None and estimate.high < 0 else ""


@register.filter
def when(moment: datetime | None) -> SafeString:
    """Return `moment` as a `<time>` element in local time. The current year is left out."""
    if not moment:
        return SafeString("")
    local = timezone.localtime(moment)
    day = "M j" if local.year == timezone.localdate().year else "M j, Y"
    shown = dateformat.format(local, f"{day}, H:i")
    return format_html('<time datetime="{}">{}</time>', local.isoformat(), shown)


@register.filter
def in_words(rating_list: RatingList) -> str:
    """Return the conditions of `rating_list` as a phrase, or else the list's name."""
    return condition_words.phrase(rating_list.conditions) or str(rating_list)


@register.filter
def chosen(choices: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """Return the selected choice of a list filter, or None if that is the first one, "All"."""
    return next((choice for choice in choices[1:] if choice["selected"]), None)
