from typing import Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet, Sum
from django.http import HttpRequest
from django.utils.html import format_html_join

from arena.admin import charts, links, ranking
from arena.admin.actions import engines as actions
from arena.admin.actions.lists import Rate, StartTournament
from arena.admin.actions.starting import StartRun
from arena.admin.actions.tests import Compare, StartGate, Tune
from arena.admin.base import ArenaAdmin
from matches.models import Ledger
from matches.selectors import standings, summaries
from registry.models import Engine
from registry.services import artifacts, pins

GENERATIONS_SHOWN = 20


def traits(engine: Engine) -> list[str]:
    found = {
        "champion": engine.pool.champion_id == engine.pk,
        "disabled" if engine.command else "imported": not engine.enabled,
        "training": engine.training,
        "stateful": engine.stateful,
    }
    return [trait for trait, applies in found.items() if applies]


@admin.register(Engine)
class EngineAdmin(ArenaAdmin):
    row_actions = (
        StartRun,
        Rate,
        StartTournament,
        Compare,
        StartGate,
        Tune,
        actions.Clone,
        actions.Freeze,
        actions.Edit,
        actions.Enable,
        actions.Disable,
        actions.AbortOpen,
        actions.AcceptChanges,
        actions.Untrack,
        actions.Remove,
    )
    new_actions = (actions.Register,)
    empty_hint = "Register two engines, then start a run."
    list_display = ("id", "state", "pool", "elo", "games", "described", "created_at")
    list_filter = ("pool", "enabled", "training", "stateful")
    search_fields = ("id", "name", "command", "build__subject", "build__author")
    ordering = ("-rating", "id")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Engine]:
        played = F("tallies__wins") + F("tallies__draws") + F("tallies__losses")
        games = Sum(played, filter=Q(tallies__ledger=Ledger.RATED), default=0)
        engines: QuerySet[Engine] = super().get_queryset(request)
        return engines.select_related("pool", "build").annotate(rated_games=games)

    @admin.display(description="Elo", ordering="rating")
    def elo(self, engine: Engine) -> str:
        return f"{engine.rating:.0f}"

    @admin.display(description="rated games", ordering="rated_games")
    def games(self, engine: Any) -> int:
        return int(engine.rated_games)

    @admin.display(description="name or commit", ordering="name")
    def described(self, engine: Engine) -> str:
        return str(engine.build or engine.name)

    @admin.display(description="")
    def state(self, engine: Engine) -> str:
        return format_html_join(" ", "{}", ([links.badge(trait)] for trait in traits(engine)))

    def details(self, request: HttpRequest, row: Engine) -> dict[str, Any]:
        ancestors: list[Engine] = []
        parent = row.parent
        while parent and len(ancestors) < GENERATIONS_SHOWN:
            ancestors.insert(0, parent)
            parent = parent.parent
        standing, other_lists = standings.standing(row)
        tables = {
            label: standings.crosstable(row.pool, unrated=unrated, engine=row.pk)
            for label, unrated in (("Rated and imported", False), ("Unrated and gates", True))
        }
        return {
            "games_url": links.listing("match", engine=row.pk),
            "traits": traits(row),
            "standing": standing,
            "meta": sorted(row.meta.items()),
            "other_lists": [(found, ranking.address(row.pool, found)) for found in other_lists],
            "rating_chart": charts.rating(summaries.rating_history(row)),
            "records": {
                label: sorted(table.records, key=lambda record: -record.games)
                for label, table in tables.items()
                if table.records
            },
            "terminations": summaries.terminations(row),
            "recent_games": summaries.RECENT_GAMES,
            "ancestors": ancestors,
            "children": row.children.all(),
            "pins": [pin for pin in row.pins.order_by("host") if pin.files],
            "file_changes": pins.changes(row, pin) if (pin := pins.here([row]).get(row.pk)) else [],
            "artifacts": [(file, artifacts.state(file).value) for file in row.artifacts.all()],
        }
