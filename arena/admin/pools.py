"""The admin's list of pools, and each pool's page with its leaderboard."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils.http import content_disposition_header

from arena.admin import buttons, charts, links, ranking
from arena.admin.actions.books import UploadBook
from arena.admin.actions.imports_and_merges import EditAliases, ImportGames
from arena.admin.actions.lists import Rate, StartTournament
from arena.admin.actions.pools import CreatePool, EditPool
from arena.admin.actions.registering import Register
from arena.admin.actions.starting import Schedule, StartRun
from arena.admin.actions.tests import NewTest
from arena.admin.base import ArenaAdmin, link_column
from arena.admin.buttons import Button
from arena.admin.forms import offer
from arena.api.serializers.pools import StandingSerializer
from arena.wording import condition_words
from matches.selectors import standings
from matches.selectors.list_view import View
from registry import games
from registry.conditions import search_limit
from registry.inputs import families
from registry.models import Pool

RANKED = 200
"""The most engines that the leaderboard on a pool's page shows."""


class ViewForm(forms.Form):
    """The filters above a pool's leaderboard, bound to the query string of the page's URL."""

    family = forms.ChoiceField(required=False)
    min_games = forms.IntegerField(label="Least games", required=False, min_value=0)
    since = forms.DateField(
        label="Change since", required=False, widget=forms.DateInput({"type": "date"})
    )
    best_version = forms.BooleanField(label="Best versions only", required=False)

    def __init__(self, request: HttpRequest, pool: Pool) -> None:
        super().__init__(request.GET)
        listed = pool.engines.filter(training=False, merged_into=None).only(
            "pool", "name", "given_family"
        )
        names = {families.key(engine.family): engine.family for engine in listed}
        offer(self, "family", [names[key] for key in sorted(names)], "all")

    def view(self) -> View:
        """Return the filters as a `View` for `standings.leaderboard`, ignoring invalid fields."""
        self.is_valid()
        given = {name: value for name, value in self.cleaned_data.items() if value}
        given["since"] = str(given.get("since", ""))
        return View(**given)


@admin.register(Pool)
class PoolAdmin(ArenaAdmin):
    heading = "Leaderboards"
    row_actions = (Rate, StartTournament, StartRun, EditPool, ImportGames, EditAliases)
    new_actions = (CreatePool,)
    empty_hint = "The first engine you register goes into the pool “default”."
    list_display = ("name", "played", "engine_count", "leader", "title_holder", "limit")
    list_filter = ("game",)
    search_fields = ("name",)
    ordering = ("name",)
    title_holder = link_column("engine", "champion_id", "champion")

    def get_urls(self) -> list[URLPattern]:
        download = path(
            "<int:pool_id>/csv/", self.admin_site.admin_view(_download), name="pool_csv"
        )
        return [download, *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pool]:
        pools: QuerySet[Pool] = super().get_queryset(request)
        return pools.annotate(size=Count("engines"))

    @admin.display(description="game", ordering="game")
    def played(self, pool: Pool) -> str:
        return games.shown(pool.game)

    @admin.display(description="engines", ordering="size")
    def engine_count(self, pool: Any) -> int:
        return int(pool.size)

    @admin.display(description="highest fitted rating")
    def leader(self, pool: Pool) -> str:
        ratings = ranking.usual_fit(pool).ratings
        best = min(ratings, key=lambda id: (ratings[id].group, -ratings[id].rating), default=None)
        return links.link("engine", best)

    @admin.display(description="search limit")
    def limit(self, pool: Pool) -> str:
        return condition_words.phrase(search_limit(pool.conditions))

    def row_buttons(self, request: HttpRequest, row: Pool) -> list[Button]:
        return [
            *buttons.new(request, "test", NewTest, pool=row),
            *super().row_buttons(request, row),
            *buttons.new(request, "engine", Register, pool=row),
            *buttons.new(request, "book", UploadBook, pool=row),
            *buttons.new(request, "batch", Schedule, pool=row),
        ]

    def details(self, request: HttpRequest, row: Pool) -> dict[str, Any]:
        form = ViewForm(request, row)
        ranked = ranking.of(row, RANKED, request.GET.get("list"), form.view())
        ids = [standing.engine.pk for standing, _ in ranked.rows[: ranking.CROSSED]]
        records = standings.records(row, ranked.rating_list, among=ids)
        reigns = list(row.reigns.all())
        return {
            "title": f"Pool {row}",
            "ranking": ranked,
            "view_form": form,
            "live": ranked.updating,
            **ranking.crosstable(records, ids, counted="fit", list=ranked.rating_list.key),
            "curve": charts.curve(ranked.everyone),
            "reigns": reigns[::-1][:20],
            "champions_chart": charts.champions(reigns),
        }


def _download(request: HttpRequest, pool_id: int) -> HttpResponse:
    """Serve the pool's leaderboard as a CSV file, with the same filters as on its page."""
    pool = get_object_or_404(Pool, pk=pool_id)
    # A page may show an outdated fit with a note. A file has no such note, so it waits for the fit.
    standings.allow_stale_fit.set(False)
    conditions = standings.conditions_of(pool, request.GET.get("list"))
    rows = standings.leaderboard(pool, conditions, view=ViewForm(request, pool).view()).rows
    headers = {"Content-Disposition": content_disposition_header(True, f"{pool}.csv")}
    text = StandingSerializer.as_csv(rows)
    return HttpResponse(text, content_type="text/csv; charset=utf-8", headers=headers)
