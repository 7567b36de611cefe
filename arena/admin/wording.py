"""Messages as markup: their text is escaped, and each way out is a link."""

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString

from arena import remedies
from arena.admin import links
from registry.errors import ArenaError, Notice, Remedy
from registry.models import Pool

Told = ArenaError | Notice | str


def linked(told: Told) -> SafeString:
    if isinstance(told, SafeString):
        return told
    return SafeString(remedies.word(told, "admin", _markup))


def _markup(text: str, remedy: Remedy | None) -> str:
    if remedy and (page := remedies.WORDINGS[remedy.action].page):
        return format_html('<a href="{}">{}</a>', _address(page, remedy), text)
    return conditional_escape(text)


def _address(page: remedies.Page, remedy: Remedy) -> str:
    key: object = remedy.about.get(page.kind)
    if key is None:
        return links.new(page.kind, page.action) if page.action else links.listing(page.kind)
    if page.kind == "pool":
        key = Pool.objects.filter(name=key).values_list("pk", flat=True).first()
    return (
        links.action_on(page.kind, key, page.action) if page.action else links.page(page.kind, key)
    )
