"""Builds HTML tables and elements in Python.

Most public pages are tables, and a Django template takes five times as long for each cell.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from django.utils.safestring import SafeString


class Column(NamedTuple):
    """A table column: its heading, the CSS classes of its cells, and its heading's tooltip."""

    title: str
    classes: str = ""
    """CSS classes: `n` marks a number, `name` takes the spare width, `wide` hides on a phone."""
    hint: str = ""


def text(content: object) -> str:
    """Return `content` as escaped HTML, unless it is already a `SafeString`."""
    return content if isinstance(content, SafeString) else escape(str(content))


def tag(name: str, /, *children: object, **attributes: object) -> SafeString:
    """Return the HTML element `name`, escaping its `attributes` and any unsafe `children`.

    The keyword `class_` stands for `class`, and `data_x` for `data-x`.
    """
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    return SafeString(f"<{name}{pairs}>{''.join(map(text, children))}</{name}>")


def link(address: str, label: object) -> SafeString:
    return SafeString(f'<a href="{escape(address)}">{text(label)}</a>')


def badge(word: str) -> SafeString:
    return tag("span", word, class_=f"badge {word}")


def table(id: str, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> str:
    """Return a sortable HTML table without its empty columns, or "" if there are no `rows`."""
    if not (rows := list(rows)):
        return ""
    head, cells = [], []
    for column, values in zip(columns, zip(*rows, strict=True), strict=True):
        if any(value != "" for value in values):
            start = f'<td class="{column.classes}">'
            cells.append([f"{start}{text(value)}</td>" for value in values])
            head.append(tag("th", column.title, class_=column.classes, title=column.hint))
    lines = (f"<tr>{''.join(line)}</tr>\n" for line in zip(*cells, strict=True))
    body = tag("tbody", SafeString("".join(lines)))
    whole = tag("table", tag("thead", tag("tr", *head)), body, id=id, class_="sorts")
    return tag("div", whole, class_="scroll")
