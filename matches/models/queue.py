"""What a claim asks: which runs have games, which could get some, and which games come next."""

from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from registry.models import Engine
from registry.models.compiled import compiled

from .batch import Batch
from .bulk import unindexed
from .match import Match
from .run import Run
from .selfplay import Chunk

# The pools are told apart in Python. A filter on the pool would make SQLite begin there, and go
# through all of the pool's history.
_ABOUT = ("created_at", "pool__name", "pool__game", "pk", "pool", "rated")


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


class Playable(NamedTuple):
    """The scheduled matches of a run, or of one batch, that a claimant may play."""

    run: int | None
    batch: int | None
    pool: int
    blocked: tuple[str, ...]
    """The engines whose matches are left out."""
    blocked_roles: tuple[str, ...]
    """The sides of a screen whose matches are left out."""
    plain: bool
    """Only matches that need no build, and whose sides play under their group's conditions."""


def waiting(reach: Reach, *, of_first_run: int | None = None) -> list[Waiting]:
    """Return them oldest first. With a run, return it alone, or nothing if it is outranked."""
    found = [
        (at, Waiting(run, reach.batch, *rest))
        for at, pool, game, run, *rest in _runs_with_games(reach, of_first_run)
        if reach.serves(pool, game)
    ]
    if of_first_run and found and _active_run_above(found[0][1].priority):
        return []
    if reach.controller and not reach.run:
        found += [
            (at, Waiting(None, batch, *rest))
            for at, pool, game, batch, *rest in _batches_without_run()
            if reach.serves(pool, game) and reach.batch in (None, batch)
        ]
    return [one for _, one in sorted(found, key=lambda row: row[0])]


@compiled
def _runs_with_games(reach: Reach, only: int | None) -> QuerySet[Run, Any]:
    scheduled = Match.objects.filter(status=Match.Status.SCHEDULED, run=OuterRef("pk"))
    runs = _runs(reach).filter(Exists(scheduled))
    if only:
        runs = runs.filter(pk=only)
    return runs.values_list(*_ABOUT, "priority", "seconds_used", "manual")


@compiled
def _active_run_above(priority: int | None) -> QuerySet[Run, Any]:
    active = Run.objects.filter(status=Run.Status.ACTIVE).order_by()
    return active.filter(priority__gt=priority).values_list("pk")[:1]


@compiled
def _batches_without_run() -> QuerySet[Batch, Any]:
    scheduled = Match.objects.filter(status=Match.Status.SCHEDULED, batch=OuterRef("pk"))
    batches = Batch.objects.live().filter(unindexed("run", None), Exists(scheduled))
    return batches.values_list(*_ABOUT)


def self_playing(reach: Reach) -> list[tuple[Waiting, str]]:
    """Return each self-play run that has games to lease, with the engine that would play them."""
    return [
        (Waiting(run, None, *rest), engine_id)
        for engine_id, _, pool, game, run, *rest in _self_playing_runs(reach)
        if reach.serves(pool, game)
    ]


@compiled
def _self_playing_runs(reach: Reach) -> QuerySet[Run, Any]:
    free = Chunk.objects.free().filter(run=OuterRef("pk"))
    runs = _runs(reach).filter(Q(scheduled__lt=F("games")) | Exists(free), kind=Run.Kind.SELFPLAY)
    # A run without an engine of its own follows the champion.
    runs = runs.annotate(player=Coalesce("focus", "pool__champion")).filter(
        Exists(Engine.objects.filter(pk=OuterRef("player"), enabled=True, stateful=False))
    )
    return runs.values_list("player", *_ABOUT, "priority", "seconds_used", "manual")


def overlapping(reach: Reach) -> list[tuple[int, int]]:
    """Return the pool and the ID of each run that holds the rated lock and may play ahead."""
    rows = _overlapping_runs(reach)
    return [(pool, run) for pool, run, name, game in rows if reach.serves(name, game)]


@compiled
def _overlapping_runs(reach: Reach) -> QuerySet[Run, Any]:
    holders = Batch.objects.filter(run=OuterRef("pk"), status=Batch.Status.OPEN)
    if reach.batch is not None:
        holders = holders.filter(pk=reach.batch)
    runs = _runs(reach).filter(Exists(holders), rated=True, overlap=True, scheduled__lt=F("games"))
    return runs.values_list("pool", "pk", "pool__name", "pool__game")


def games_in_play() -> dict[int | None, int]:
    """Return how many games each run has in play. A lease's games are played one at a time."""
    return dict(_leases_by_run()) | dict(_chunks_by_run())


@compiled
def _chunks_by_run() -> QuerySet[Chunk, Any]:
    return Chunk.objects.leased().values_list("run").annotate(Count("pk"))


@compiled
def _leases_by_run() -> QuerySet[Match, Any]:
    by_run = Match.objects.leased().values_list(F("run") + 0)
    return by_run.annotate(Count("lease", distinct=True))


def scheduled_in(among: Playable) -> QuerySet[Match]:
    """Return the matches in the order of playing."""
    own = {"batch": among.batch} if among.batch else {"run": among.run}
    matches = Match.objects.filter(status=Match.Status.SCHEDULED, **own).order_by("id")
    if among.blocked:
        matches = matches.exclude(white__in=among.blocked).exclude(black__in=among.blocked)
    if among.blocked_roles:
        # Only an altered match has roles. For any other, the lookup would be NULL.
        for role in ("setup__white__role", "setup__black__role"):
            blocked = Q(**{f"{role}__in": among.blocked_roles}, altered=True)
            matches = matches.exclude(blocked)
    if among.plain:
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
