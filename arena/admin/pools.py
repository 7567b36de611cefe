from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from arena.admin import charts, links, ranking
from arena.admin.actions import setup
from arena.admin.actions.starting import StartRun
from arena.admin.base import ArenaAdmin, link_column
from matches.selectors import standings
from registry.conditions import describe_limit
from registry.models import Pool

RANKED = 200
CROSSED = 24


@admin.register(Pool)
class PoolAdmin(ArenaAdmin):
    row_actions = (StartRun, setup.EditPool)
    new_actions = (setup.CreatePool,)
    empty_hint = "The first engine you register goes into the pool “default”."
    list_display = ("name", "game", "engine_count", "title_holder", "limit")
    list_filter = ("game",)
    search_fields = ("name",)
    ordering = ("name",)
    title_holder = link_column("engine", "champion_id", "champion")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pool]:
        pools: QuerySet[Pool] = super().get_queryset(request)
        return pools.annotate(size=Count("engines"))

    @admin.display(description="engines", ordering="size")
    def engine_count(self, pool: Any) -> int:
        return int(pool.size)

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
        crosstable = [(id, [_cell(records.get((id, other))) for other in ids]) for id in ids]
        reigns = list(row.reigns.all())
        return {
            "title": f"Pool {row}",
            "ranking": ranked,
            "crossed": ids,
            "crosstable": crosstable if records else [],
            "reigns": reigns[::-1][:20],
            "champions_chart": charts.champions(reigns),
        }


def _cell(record: standings.HeadToHead | None) -> dict[str, Any] | None:
    if record is None:
        return None
    lean = record.score - 0.5
    return {
        "score": f"{record.score:.0%}",
        "url": links.listing("match", engine=record.engine, opponent=record.opponent),
        "title": f"Against {record.opponent}: +{record.wins} ={record.draws} -{record.losses}",
        "tone": "up" if lean > 0 else "down",
        "strength": round(abs(lean) * 130),
    }
