"""The public pages and downloads of a rating list, all made from the pool's stored edition."""

import csv
import io
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from django.http import Http404
from django.utils.safestring import SafeString

from arena.admin.ranking import CROSSED
from arena.public import wording
from arena.public.editions import COLUMNS, PublicList, Row
from arena.public.page import Content, Page
from arena.public.tables import Column, badge, link, table, tag
from registry.inputs.text import cell

UNTIL_NEXT_EDITION = None
"""The value of `Content.seconds` that caches a page until the pool's next edition."""
_DOWNLOADED_DIGITS = {
    **dict.fromkeys(("rating", "error95", "average_opponent", "change"), 1),
    **dict.fromkeys(("los", "score", "draw_rate"), 4),
}
_COLUMNS = (
    Column("#", "n quiet"),
    Column("Engine", "name"),
    Column("Rating", "n strong"),
    Column("±", "n quiet", "The 95% error of the rating"),
    Column("", "span wide"),
    Column("Change", "n change"),
    Column("Games", "n games"),
    Column("Score", "n wide"),
    Column("Opponent", "n wide", "The average rating of its opponents"),
    Column("Draws", "n wide"),
    Column("LOS", "n quiet wide los", "The likelihood that it is stronger than the next"),
)


def chosen(page: Page, list_slug: str) -> tuple[PublicList | None, str]:
    """Return the rating list that `list_slug` names, and the folder of its pages.

    An empty slug gives the default list, or None if there is no list, and an empty folder. An
    unknown slug raises Http404. Before the pool's first edition, it gives None instead.
    """
    lists = page.edition.lists
    if not list_slug:
        return (lists[0] if lists else None), ""
    folder = f"lists/{list_slug}/"
    found = next((entry for entry in lists if entry.folder == folder), None)
    if not found and page.edition.version:
        raise Http404
    return found, folder if found else ""


def switcher(
    page: Page, lists: Sequence[PublicList], shown: PublicList | None, file: str
) -> list[tuple[str, str, str, bool]]:
    """Return the menu entries that lead to `file` in each of the rating `lists`.

    An entry is (title, games, URL, whether it is the list `shown`). A single list gets no menu.
    """
    if len(lists) < 2:
        return []
    return [
        (entry.title, f"{entry.games:,}", page.link(entry.folder + file), entry is shown)
        for entry in lists
    ]


def _render(
    page: Page, name: str, tab: str, shown: PublicList | None, folder: str, **context: Any
) -> Content:
    """Render the template `name` as a page of the list `shown`, cached until the next edition."""
    is_pending = not page.edition.version
    text = page.render(
        name,
        tab,
        folder=folder,
        live=is_pending,
        pending=is_pending,
        title=tab,
        list_title=shown and shown.title,
        lists=switcher(page, page.edition.lists, shown, f"{name}.html"),
        **context,
    )
    return Content(text, UNTIL_NEXT_EDITION)


def ratings(page: Page, list_slug: str = "") -> Content:
    """Return the page with the ratings of the list `list_slug`, or of the default list."""
    shown, folder = chosen(page, list_slug)
    champion = page.edition.champion
    context: dict[str, Any] = {
        "champion": champion and link(page.engine_link(champion[0]), champion[1])
    }
    if shown:
        groups = [list(rows) for _, rows in groupby(shown.rows, lambda row: row["group"])]
        families = sorted({row["family"] for row in shown.rows}, key=lambda f: (f.casefold(), f))
        context |= {
            "groups": [_table(page, folder, rows) for rows in groups],
            "engines": f"{len(shown.rows):,}",
            "games": f"{shown.games:,}",
            "draws": f"{shown.draw_rate:.0%}",
            "advantage": f"{wording.signed(shown.advantage)} ±{shown.advantage_error95:.0f}",
            "since": shown.since,
            "last_day": shown.last_day,
            "has_filters": len(shown.rows) > 2,
            "families": families if len(families) < len(shown.rows) else [],
            "csv": page.link(f"{folder}ratings.csv"),
            "json": page.link(f"{folder}ratings.json"),
        }
    return _render(page, "index", "Ratings", shown, folder, **context)


def _table(page: Page, folder: str, rows: list[Row]) -> str:
    """Return an HTML table of one group of engines, with their error bars on a common scale."""
    low = min(row["rating"] - row["error95"] for row in rows)
    scale = 100 / (max(row["rating"] + row["error95"] for row in rows) - low or 1)
    lines = []
    for rank, row in enumerate(rows, 1):
        left, width = (row["rating"] - row["error95"] - low) * scale, 2 * row["error95"] * scale
        named = link(page.engine_link(row["id"], folder), row["name"])
        lines.append(
            [
                rank,
                tag("span", named, *marks(row), data_family=row["family"], data_games=row["games"]),
                f"{row['rating']:z.0f}",
                f"{row['error95']:.0f}",
                tag("i", style=f"margin-left: {left:.1f}%; width: {width:.1f}%"),
                change(row),
                f"{row['games']:,}",
                f"{row['score']:.1%}",
                f"{row['average_opponent']:z.0f}",
                f"{row['draw_rate']:.0%}",
                "" if row["los"] is None else f"{row['los']:.0%}",
            ]
        )
    return table(f"group-{rows[0]['group']}", _COLUMNS, lines)


def marks(row: Row) -> list[SafeString]:
    """Return the `champion` and `anchor` badges that apply to the engine in `row`."""
    return [badge(word) for word in ("champion", "anchor") if row[word]]


def change(row: Row) -> str:
    """Return HTML for the rating change in `row`: a signed number, a `new` badge, or ""."""
    if row["change"] is None:
        return badge("new") if row["games_since"] == row["games"] else ""
    if not round(row["change"]):
        return tag("span", "0", class_="quiet")
    return tag("span", wording.signed(row["change"]), class_="up" if row["change"] > 0 else "down")


def _to_download(page: Page, list_slug: str) -> PublicList:
    """Return the rating list `list_slug`, or raise Http404 if there is none yet.

    An empty download would be mistaken for an empty list.
    """
    if not (shown := chosen(page, list_slug)[0]):
        raise Http404
    return shown


def _rounded(row: Row) -> Row:
    return row | {key: row[key] and round(row[key], n) for key, n in _DOWNLOADED_DIGITS.items()}


def as_csv(page: Page, list_slug: str = "") -> Content:
    """Return the rating list `list_slug` as CSV, with rounded figures."""
    text = io.StringIO()
    rows = map(_rounded, _to_download(page, list_slug).rows)
    csv.writer(text).writerows([COLUMNS, *(map(cell, row.values()) for row in rows)])
    return Content(text.getvalue(), UNTIL_NEXT_EDITION)


def as_json(page: Page, list_slug: str = "") -> Content:
    """Return the rating list `list_slug` as JSON, with rounded figures."""
    shown = _to_download(page, list_slug)
    whole = {"pool": page.pool.name, "conditions": shown.title, "games": shown.games}
    text = json.dumps(whole | {"engines": list(map(_rounded, shown.rows))}, ensure_ascii=False)
    return Content(text + "\n", UNTIL_NEXT_EDITION)


def progress(page: Page, list_slug: str = "") -> Content:
    """Return the page with the learning curve of the rating list `list_slug`."""
    shown, folder = chosen(page, list_slug)
    curve = shown and SafeString(shown.curve)
    return _render(page, "progress", "Progress", shown, folder, curve=curve)


def crosstable(page: Page, list_slug: str = "") -> Content:
    """Return the page with the results among the top engines of the rating list `list_slug`."""
    shown, folder = chosen(page, list_slug)
    if not shown:
        return _render(page, "crosstable", "Crosstable", shown, folder)
    first = shown.rows[:CROSSED]
    results = {(engine, other): counts for engine, other, *counts in shown.crossed}
    rows = [
        (
            link(page.engine_link(row["id"], folder), row["name"]),
            [
                _crosstable_cell(row, other, results.get((row["id"], other["id"])))
                for other in first
            ],
        )
        for row in first
    ]
    names, is_cut = [row["name"] for row in first], len(first) < len(shown.rows)
    return _render(
        page, "crosstable", "Crosstable", shown, folder, rows=rows, names=names, is_cut=is_cut
    )


def _crosstable_cell(row: Row, other: Row, counts: Sequence[int] | None) -> SafeString:
    """Return the cell for `row` against `other`. `counts` are its wins, draws and losses."""
    if not counts:
        return tag("td", class_="self" if row is other else "")
    wins, draws, losses = counts
    score = (wins + draws / 2) / sum(counts)
    return tag(
        "td",
        f"{100 * score:.0f}",
        tag("small", f"{sum(counts):,}"),
        title=f"{row['name']} against {other['name']}: +{wins} ={draws} -{losses}",
        style=f"--tone: var(--{'good' if score > 0.5 else 'bad'}); --lean: {abs(score - 0.5):.0%}",
    )
