"""The admin's list and pages of batches."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from arena.admin import buttons, links
from arena.admin.actions import ledger
from arena.admin.actions.starting import Schedule
from arena.admin.base import NumberSearch, link_column
from arena.admin.buttons import Button
from arena.admin.filters import PoolFilter
from matches.models import Batch, Match
from matches.models.match import MatchQuerySet

SHOWN = 100
"""The most matches that a batch's page lists."""


def _counted(matches: MatchQuerySet) -> Subquery:
    """Return a subquery that counts the `matches` of the outer query's batch."""
    own = matches.filter(batch=OuterRef("pk")).values("batch")
    return Subquery(own.annotate(n=Count("pk")).values("n"))


def by_hand(request: HttpRequest, match: Match) -> list[Button]:
    """Return the buttons with which the user can report or correct the result of `match`."""
    offered = (kind for kind in (ledger.Report, ledger.Correct) if kind(request).offered(match))
    return buttons.with_return(request, match, *offered)


@admin.register(Batch)
class BatchAdmin(NumberSearch):
    row_actions = (
        ledger.PlayOnWorkers,
        ledger.Finalize,
        ledger.Hold,
        ledger.Release,
        ledger.AbortBatch,
    )
    new_actions = (Schedule,)
    empty_hint = "Each wave of a run is a batch. You can also schedule one for a controller."
    list_display = ("__str__", "state", "settled", "pool", "games", "its_run", "note", "created_at")
    list_filter = ("status", PoolFilter, "rated", "kind")
    list_select_related = ()
    sortable_by = ()
    ordering = ("-id",)
    engine_fields = ("focus",)
    its_run = link_column("run", "run_id", "run")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Batch]:
        batches: QuerySet[Batch] = super().get_queryset(request).prefetch_related("pool")
        return batches.annotate(
            total=_counted(Match.objects.all()), left=_counted(Match.objects.unfinished())
        )

    @admin.display(description="status")
    def state(self, batch: Batch) -> str:
        held = batch.keep_open and batch.status in Batch.LIVE
        return links.badge("held" if held else batch.status)

    def settled(self, batch: Any) -> str:
        """Return a progress bar of the batch's matches that need no more play."""
        total = batch.total or 0
        return links.progress(total - (batch.left or 0), total)

    def games(self, batch: Batch) -> str:
        """Return what the batch's games count for, such as "rated"."""
        return "for the fit only" if batch.kind == Batch.Kind.RATING else batch.ledger

    def details(self, request: HttpRequest, row: Batch) -> dict[str, Any]:
        games: list[Any] = list(row.matches.order_by("ordinal")[:SHOWN])
        if row.status in Batch.LIVE and not row.run:
            for match in games:
                match.buttons = by_hand(request, match)
        return {
            "live": row.status in Batch.LIVE,
            "settled": self.settled(row),
            "counts_as": self.games(row),
            "conditions": row.conditions,
            "games": games,
            "changes": row.rating_changes.all(),
        }
