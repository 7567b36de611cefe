from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from arena.admin import boards, charts, links, ranking
from arena.admin.actions import setup
from arena.admin.actions.starting import StartRun
from arena.admin.base import ArenaAdmin
from matches.selectors import standings
from registry import games
from registry.conditions import describe_limit
from registry.models import Book, Pool
from registry.services import books

RANKED = 200
CROSSED = 24
SAMPLES = 6


@admin.register(Pool)
class PoolAdmin(ArenaAdmin):
    row_actions = (StartRun, setup.EditPool)
    new_actions = (setup.CreatePool,)
    empty_hint = "The first engine you register goes into the pool “default”."
    list_display = ("name", "game", "engine_count", "title_holder", "limit")
    list_filter = ("game",)
    search_fields = ("name",)
    ordering = ("name",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pool]:
        pools: QuerySet[Pool] = super().get_queryset(request)
        return pools.annotate(size=Count("engines"))

    @admin.display(description="engines", ordering="size")
    def engine_count(self, pool: Pool) -> int:
        return int(vars(pool)["size"])

    @admin.display(description="champion")
    def title_holder(self, pool: Pool) -> str:
        return links.link("engine", pool.champion_id)

    @admin.display(description="search limit")
    def limit(self, pool: Pool) -> str:
        return describe_limit(pool.conditions).removeprefix("--")

    def details(self, request: HttpRequest, row: Pool) -> dict[str, Any]:
        ranked = ranking.of(row, RANKED, request.GET.get("list"))
        ids = [standing.engine.pk for standing, _ in ranked.rows[:CROSSED]]
        records = {
            (record.engine, record.opponent): record
            for record in standings.records(row, ranked.rating_list, among=ids)
        }
        address = links.listing("match")
        reigns = list(row.reigns.all())
        return {
            "title": f"Pool {row}",
            "ranking": ranked,
            "crossed": ids,
            "crosstable": [
                (id, [_cell(records.get((id, other)), address) for other in ids]) for id in ids
            ]
            if records
            else [],
            "reigns": reigns[::-1][:20],
            "champions_chart": charts.champions(reigns),
        }


def _cell(record: standings.HeadToHead | None, games: str) -> dict[str, Any] | None:
    if record is None:
        return None
    lean = record.score - 0.5
    return {
        "score": f"{record.score:.0%}",
        "url": f"{games}?{urlencode({'engine': record.engine, 'opponent': record.opponent})}",
        "title": f"Against {record.opponent}: +{record.wins} ={record.draws} -{record.losses}",
        "tone": "up" if lean > 0 else "down",
        "strength": round(abs(lean) * 130),
    }


@admin.register(Book)
class BookAdmin(ArenaAdmin):
    row_actions = (setup.RenameBook,)
    new_actions = (setup.UploadBook,)
    empty_hint = "Chess uses a built-in book unless you upload another."
    list_display = ("name", "game", "size", "created_at")
    list_filter = ("game",)
    search_fields = ("name", "sha256")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Book]:
        return Book.objects.ready()

    def details(self, request: HttpRequest, row: Book) -> dict[str, Any]:
        samples = books.openings_at(row, range(min(SAMPLES, row.size or 0)))
        chess = games.spec(row.game).board == "chess"
        return {
            "samples": [(text, boards.standing(text) if chess else None) for text in samples],
            "pieces": boards.piece_definitions(),
        }
