"""An engine's public page: its rating, results against each opponent, tests and games."""

import math
from collections.abc import Iterable
from typing import Any

from django.http import Http404

from arena.public import experiments, games, lists, wording
from arena.public.editions import PublicList
from arena.public.page import Content, Page, slug
from arena.public.tables import Column, link, table, tag
from matches.selectors import public, standings
from matches.selectors.games import Record
from registry.models import Engine

ENGINE_SECONDS = 30
"""For how long an engine's page is cached."""
_COLUMNS = (
    Column("Opponent", "name"),
    Column("Rating", "n quiet"),
    Column("Games", "n"),
    Column("Wins", "n wide"),
    Column("Draws", "n wide"),
    Column("Losses", "n wide"),
    Column("", "span wide"),
    Column("Score", "n strong"),
)


def _find(page: Page, engine_slug: str) -> Engine:
    """Return the engine of the page's pool that has `engine_slug`, or raise Http404.

    A plain ID is its own slug.
    """
    engines = Engine.objects.filter(pool=page.pool.pk).order_by()
    ids: Iterable[str] = [page.edition.ids_by_slug.get(engine_slug, engine_slug)]
    if "--" in engine_slug and engine_slug not in page.edition.ids_by_slug:
        ids = engines.values_list("pk", flat=True)
    for engine in engines.filter(pk__in=[id for id in ids if slug(id) == engine_slug]):
        return engine
    raise Http404


def games_of(page: Page, engine_slug: str, before: int | None = None) -> Content:
    """Return one page of an engine's games. With `before`, it has the games below that ID."""
    engine = _find(page, engine_slug)
    title, sources = f"Games of {engine.name}", public.games_of_engine(engine.pk)
    return games.listing(page, title, f"engine/{engine_slug}", sources, before)


def page_of(page: Page, engine_slug: str, list_slug: str = "") -> Content:
    """Return an engine's page, with its results in the rating list `list_slug`.

    Without `list_slug`, use the first list that rates the engine. The page of a merged engine only
    links to the engine that its games count for.
    """
    engine, (shown, folder) = _find(page, engine_slug), lists.chosen(page, list_slug)
    if engine.merged_into_id:
        player = page.pool.merged_players().get(engine.pk, engine.merged_into_id)
        target = page.engine_link(player, folder)
        return Content(page.render("merged", "Ratings", title=engine.name, target=target))
    rated_in = [public_list for public_list in page.edition.lists if engine.pk in public_list.by_id]
    if not folder:
        shown = rated_in[0] if rated_in else None
    facts = {
        "ID": engine.pk if engine.pk != engine.name else "",
        "Family": engine.family if engine.family != engine.name else "",
        "Series": engine.series,
        "Step": "" if engine.step is None else f"{engine.step:,}",
        "Plays at": wording.conditions(engine.limit),
    }
    text = page.render(
        "engine",
        "Ratings",
        folder=folder,
        title=engine.name,
        pending=not page.edition.version,
        facts=[(name, value) for name, value in facts.items() if value],
        lists=lists.switcher(page, rated_in, shown, f"engines/{engine_slug}.html"),
        tests=experiments.of_engine(page, engine.pk),
        **games.preview(page, f"engine/{engine_slug}", public.games_of_engine(engine.pk)),
        **(_results(page, engine.pk, shown) if shown and engine.pk in shown.by_id else {}),
    )
    return Content(text, ENGINE_SECONDS) if page.edition.version else Content(text)


def _results(page: Page, engine_id: str, shown: PublicList) -> dict[str, Any]:
    """Return the template context for an engine's rating and opponents in the list `shown`."""
    row = shown.by_id[engine_id]
    group = [other for other in shown.rows if other["group"] == row["group"]]
    place = f"{group.index(row) + 1:,} of {len(group):,}" if row in group else "Not listed"
    figures = [
        ("Rating", f"{row['rating']:z.0f}", f"±{row['error95']:.0f} at 95%"),
        ("Rank", place, "" if row["group"] == 1 else "in a group with a scale of its own"),
        ("Score", f"{row['score']:.1%}", f"against {row['average_opponent']:z.0f} on average"),
        ("Games", f"{row['games']:,}", f"+{row['wins']} ={row['draws']} -{row['losses']}"),
    ]
    if change := lists.change(row):
        figures.append(("Change", change, f"since {shown.since}"))
    records = standings.records(page.pool, shown, engine=engine_id)
    records.sort(key=lambda record: -shown.by_id.get(record.opponent, {}).get("rating", -math.inf))
    folder = "" if shown is page.edition.lists[0] else shown.folder
    return {
        "list_title": shown.title,
        "marks": lists.marks(row),
        "figures": figures,
        "opponents": table(
            "opponents", _COLUMNS, (_opponent_row(page, shown, folder, r) for r in records)
        ),
    }


def _opponent_row(page: Page, shown: PublicList, folder: str, record: Record) -> tuple[object, ...]:
    """Return the cells under `_COLUMNS` for an engine's `record` against one opponent."""
    other, games = shown.by_id.get(record.opponent), record.games
    won, unbeaten = record.wins / games, 1 - record.losses / games
    return (
        link(
            page.engine_link(record.opponent, folder), other["name"] if other else record.opponent
        ),
        f"{other['rating']:z.0f}" if other else "",
        *(f"{number:,}" for number in (games, record.wins, record.draws, record.losses)),
        tag("b", style=f"--won: {won:.0%}; --unbeaten: {unbeaten:.0%}"),
        f"{record.score:.1%}",
    )
