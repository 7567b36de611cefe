from django import template

from arena import remedies
from arena.admin import links
from matches.services.ledger.lists import RatingList
from registry import conditions as rules
from registry.conditions import Given
from registry.errors import Notice

register = template.Library()
register.simple_tag(links.link)
register.simple_tag(links.listing)
register.simple_tag(links.progress)
register.filter(links.badge)


@register.filter
def notable(conditions: Given) -> list[tuple[str, object]]:
    changed = rules.notable(conditions).items()
    return [(name, "yes" if value is True else value) for name, value in changed]


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


@register.filter
def in_words(rating_list: RatingList) -> str:
    """`tc 60+0.6, max actions 200`"""
    named = (
        words(name) if value is True else f"{words(name)} {value}"
        for name, value in rating_list.conditions.items()
    )
    return ", ".join(named) or str(rating_list)


@register.filter
def worded(told: Notice | str) -> str:
    return remedies.word(told, "admin")
