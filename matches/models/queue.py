"""What a claim asks: which runs have games, which could get some, and which games come next."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, QuerySet
from django.db.models.lookups import Exact

from registry.models import Engine

from .batch import Batch
from .bulk import unindexed
from .match import Match
from .run import Run


class Reach(NamedTuple):
    """The matches that a claimant may play."""

    controller: bool = False
    """It also gets what workers leave alone."""
    owner: str = ""
    run: int | None = None
    pools: tuple[str, ...] = ()
    batch: int | None = None

    def serves(self, pool: str, game: str) -> bool:
        return bool(game or self.controller) and (not self.pools or pool in self.pools)


class Waiting(NamedTuple):
    """A run that has scheduled matches, or such a batch that has no run."""

    run: int | None
    batch: int | None
    """Set if only this batch's matches are meant."""
    pool: int
    rated: bool
    priority: int | None = None
    seconds_used: float | None = None
    manual: bool | None = None


def waiting(reach: Reach, *, of_first_run: int | None = None) -> list[Waiting]:
    """Return them oldest first. With a run, return it alone, or nothing if it is outranked."""
    scheduled = Match.objects.filter(status=Match.Status.SCHEDULED)
    runs = _runs(reach).filter(Exists(scheduled.filter(run=OuterRef("pk"))))
    if of_first_run:
        runs = runs.filter(pk=of_first_run)
    # A filter on the pool would make SQLite begin there, and go through all of its history.
    about = ("created_at", "pool__name", "pool__game", "pk", "pool", "rated")
    found = [
        (at, Waiting(run, reach.batch, *rest))
        for at, pool, game, run, *rest in runs.values_list(
            *about, "priority", "seconds_used", "manual"
        )
        if reach.serves(pool, game)
    ]
    if of_first_run and found:
        active = Run.objects.filter(status=Run.Status.ACTIVE)
        if active.filter(priority__gt=found[0][1].priority).exists():
            return []
    if reach.controller and not reach.run:
        batches = Batch.objects.live().filter(unindexed("run", None))
        batches = batches.filter(Exists(scheduled.filter(batch=OuterRef("pk"))))
        found += [
            (at, Waiting(None, batch, *rest))
            for at, pool, game, batch, *rest in batches.values_list(*about)
            if reach.serves(pool, game) and reach.batch in (None, batch)
        ]
    return [one for _, one in sorted(found, key=lambda row: row[0])]


def overlapping(reach: Reach) -> list[tuple[int, int]]:
    """Return the pool and the ID of each run that holds the rated lock and may play ahead."""
    holders = Batch.objects.filter(run=OuterRef("pk"), status=Batch.Status.OPEN)
    if reach.batch is not None:
        holders = holders.filter(pk=reach.batch)
    runs = _runs(reach).filter(Exists(holders), rated=True, overlap=True, booked__lt=F("games"))
    rows = runs.values_list("pool", "pk", "pool__name", "pool__game")
    return [(pool, run) for pool, run, name, game in rows if reach.serves(name, game)]


def games_in_play() -> dict[int | None, int]:
    """Return how many games each run has in play. A lease's games are played one at a time."""
    by_run = Match.objects.leased().values_list(F("run") + 0)
    return dict(by_run.annotate(Count("lease", distinct=True)))


def scheduled_in(among: Waiting, blocked: Sequence[str], *, plain: bool) -> QuerySet[Match]:
    """Return the scheduled matches without the `blocked` engines, in the order of playing.

    A `plain` match needs no build, and its sides play under its group's conditions.
    """
    own = {"batch": among.batch} if among.batch else {"run": among.run}
    matches = Match.objects.filter(status=Match.Status.SCHEDULED, **own).order_by("id")
    if blocked:
        matches = matches.exclude(white__in=blocked).exclude(black__in=blocked)
    if plain:
        others = Engine.objects.filter(pool=among.pool).exclude(build=None, limit={}).values("pk")
        matches = matches.filter(altered=False).exclude(white__in=others).exclude(black__in=others)
    return matches


def is_second_half() -> Exists:
    """Return the condition that a match's pair has its first game running."""
    running = Match.objects.filter(run=OuterRef("run"), status=Match.Status.RUNNING)
    # Setting a slot's lowest bit gives the second slot of its pair.
    return Exists(running.filter(Exact(F("slot").bitor(1), OuterRef("slot"))))


def _runs(reach: Reach) -> QuerySet[Run]:
    runs = Run.objects.filter(status=Run.Status.ACTIVE, owner=reach.owner).order_by(F("id") + 0)
    if reach.run:
        runs = runs.filter(pk=reach.run)
    if reach.batch is not None:
        runs = runs.filter(pk__in=Batch.objects.filter(pk=reach.batch).values("run"))
    return runs if reach.controller else runs.filter(manual=False)
