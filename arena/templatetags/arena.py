from django import template

from arena.site import links
from registry.conditions import Conditions, Given

register = template.Library()
register.simple_tag(links.link)
register.simple_tag(links.listing)
register.simple_tag(links.progress)
register.filter(links.badge)


@register.filter
def notable(conditions: Given) -> list[tuple[str, object]]:
    """The conditions that differ from their defaults."""
    changed = ((name, v) for name, v in conditions.items() if v != getattr(Conditions, name))
    return [(name, "yes" if value is True else value) for name, value in changed]


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
