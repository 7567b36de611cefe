"""The admin's list and pages of engines."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ORDER_VAR
from django.db.models import F, Q, QuerySet, Sum
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from arena.admin import charts, links, ranking
from arena.admin.actions import engines as actions
from arena.admin.actions.dismissing import Dismiss
from arena.admin.actions.imports_and_merges import MergeInto, Unmerge
from arena.admin.actions.lists import Rate, StartTournament
from arena.admin.actions.registering import Clone, PlayOn, Register
from arena.admin.actions.selfplay import StartSelfPlay
from arena.admin.actions.sources import ResetBench
from arena.admin.actions.speed_tests import MeasureSpeed
from arena.admin.actions.starting import StartRun
from arena.admin.actions.tests import NewTest, StartGate, StartScreen, Tune
from arena.admin.base import ArenaAdmin
from arena.admin.filters import PoolFilter
from arena.models import Probe
from matches.models import Ledger, Match
from matches.selectors import standings, summaries
from registry.errors import Notice, Remedy
from registry.inputs import meta
from registry.models import Engine
from registry.services import artifacts, copies, pins

GENERATIONS_SHOWN = 20
"""The most ancestors that an engine's page lists."""


def traits(engine: Engine) -> list[str]:
    """Return the words for the badges of `engine`, such as "champion" or "disabled"."""
    found = {
        "champion": engine.pool.champion_id == engine.pk,
        "disabled" if engine.command else "imported": not engine.enabled,
        "merged": bool(engine.merged_into_id),
        "training": engine.training,
        "stateful": engine.stateful,
    }
    return [trait for trait, applies in found.items() if applies]


def _in_leaderboard_order(page: Any) -> list[Engine]:
    """Return the engines for the ChangeList `page`, sorted by pool and then by leaderboard rank.

    The database cannot sort them, because it does not hold the fitted ratings. So this picks the
    page's rows again from all that pass the filters, and they may differ from `page.result_list`.
    """
    rows = Engine.objects.filter(pk__in=page.queryset.values("pk")).order_by("pool__name")
    shown_pools = {engine.pool_id: engine.pool for engine in page.result_list}
    ids: list[str] = []
    for pool_id, group in groupby(rows.values_list("pool", "pk", "rating"), itemgetter(0)):
        ratings = ranking.usual_fit(shown_pools[pool_id]).ratings if pool_id in shown_pools else {}
        keys = {id: standings.rank_key(id, elo, ratings) for _, id, elo in group}
        ids += sorted(keys, key=keys.__getitem__)
    if page.multi_page and not (page.show_all and page.can_show_all):
        ids = ids[(page.page_num - 1) * page.list_per_page :][: page.list_per_page]
    engines = page.queryset.in_bulk(ids)
    return [engines[id] for id in ids if id in engines]


@admin.register(Engine)
class EngineAdmin(ArenaAdmin):
    row_actions = (
        NewTest,
        StartRun,
        Rate,
        StartTournament,
        StartGate,
        StartScreen,
        Tune,
        MeasureSpeed,
        StartSelfPlay,
        actions.Probe,
        actions.StrictProbe,
        PlayOn,
        Clone,
        actions.Freeze,
        actions.Edit,
        MergeInto,
        Unmerge,
        actions.Enable,
        actions.Disable,
        actions.AbortOpen,
        actions.AcceptChanges,
        actions.Untrack,
        ResetBench,
        Dismiss,
        actions.Remove,
    )
    new_actions = (Register,)
    empty_hint = "Register two engines, then start a run."
    list_display = ("id", "state", "pool", "fitted", "elo", "games", "described", "created_at")
    list_filter = (PoolFilter, "enabled", "training", "stateful")
    search_fields = ("id", "name", "series", "command", "build__subject", "build__author")
    ordering = ("pool__name",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Engine]:
        played = F("tallies__wins") + F("tallies__draws") + F("tallies__losses")
        games = Sum(played, filter=Q(tallies__ledger=Ledger.RATED), default=0)
        engines: QuerySet[Engine] = super().get_queryset(request)
        return engines.select_related("pool", "build").annotate(rated_games=games)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page: Any = super().get_changelist_instance(request)
        if ORDER_VAR not in page.params:
            page.result_list = _in_leaderboard_order(page)
        fits = {pool: ranking.usual_fit(pool) for pool in {row.pool for row in page.result_list}}
        for engine in page.result_list:
            engine.fit = fits[engine.pool]
        page.updating = any(fit.updating for fit in fits.values())
        return page

    @admin.display(description="fitted rating")
    def fitted(self, engine: Any) -> str:
        if not (found := engine.fit.ratings.get(engine.pk)):
            return ""
        rating, error = f"{found.rating:.0f}", f"{found.error95:.0f}"
        return format_html('<strong>{}</strong> <span class="quiet">±{}</span>', rating, error)

    @admin.display(description="Elo", ordering="rating")
    def elo(self, engine: Engine) -> str:
        return f"{engine.rating:.0f}"

    @admin.display(description="rated games", ordering="rated_games")
    def games(self, engine: Any) -> int:
        return int(engine.rated_games)

    @admin.display(description="name or commit", ordering="name")
    def described(self, engine: Engine) -> str:
        return str(engine.build or ("" if engine.name == engine.pk else engine.name))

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
            counted: standings.crosstable(row.pool, unrated=counted == "unrated", engine=row.pk)
            for counted in ("fit", "unrated")
        }
        games = Match.objects.faulty()
        return {
            "games_url": links.listing("match", engine=row.pk),
            "traits": traits(row),
            "standing": standing,
            "live": standing.fit.updating,
            "meta": [(key, meta.as_text(value)) for key, value in sorted(row.meta.items())],
            "other_lists": [(found, ranking.address(row.pool, found)) for found in other_lists],
            "rating_chart": charts.rating(summaries.rating_history(row)),
            "records": {
                counted: sorted(table.records, key=lambda record: -record.games)
                for counted, table in tables.items()
                if table.records and not row.merged_into_id
            },
            "causes": summaries.causes(games.voided(row.pk) | games.forfeited(row.pk)),
            "probe": Probe.objects.filter(engine=row).first(),
            "terminations": summaries.terminations(row),
            "recent_games": summaries.RECENT_GAMES,
            "ancestors": ancestors,
            "children": row.children.all(),
            "pins": [pin for pin in row.pins.all() if pin.files],
            "differing": copies.differing(row),
            "file_changes": _file_changes(row),
            "artifacts": [(file, artifacts.state(file).value) for file in row.artifacts.all()],
        }


def _file_changes(engine: Engine) -> list[Notice]:
    """Return a notice, with remedies, for each file of `engine` that has changed on this host."""
    pin = pins.here([engine]).get(engine.pk)
    remedies = (
        Remedy("make it a new engine", "clone", engine=engine),
        Remedy("if it plays just the same, accept it", "accept_changes", engine=engine),
    )
    changes = pins.changes(engine, pin) if pin else []
    return [
        Notice(f"{change}, so it cannot play rated games here.", remedies) for change in changes
    ]
