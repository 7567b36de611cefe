"""The queries behind a claim, which is a worker's or a controller's request for games.

They find the runs that have games waiting, the runs that could schedule more, and the matches that
come next. `matches.services.queue` decides among them and takes the leases.
"""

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

# Pools are filtered in Python, by `Reach.serves`. A filter in SQL would make SQLite start from the
# pool's index and scan all of the pool's history.
_COLUMNS = ("created_at", "pool__name", "pool__game", "pk", "pool", "rated")


class Reach(NamedTuple):
    """The filter that says which runs, pools and batches a claimant may take games from."""

    controller: bool = False
    """Whether the claimant is an outside controller. A controller also gets manual runs, batches
    without a run, and pools whose game is unknown."""
    owner: str = ""
    """The foreground command whose runs are wanted. Empty selects the runs without an owner."""
    run: int | None = None
    """The ID of the only run to take games from, or None for any run."""
    pools: tuple[str, ...] = ()
    """The names of the pools to take games from. Empty means all pools."""
    batch: int | None = None
    """The ID of the only batch to take games from, or None for any batch."""

    def serves(self, pool: str, game: str) -> bool:
        """Return whether the claimant may play in the pool named `pool`, whose game is `game`.

        `game` is empty while it is unknown, and only a controller may play in such a pool.
        """
        return bool(game or self.controller) and (not self.pools or pool in self.pools)


class Waiting(NamedTuple):
    """A run that has games waiting to be claimed, or such a batch that belongs to no run.

    `priority`, `seconds_used` and `manual` are the run's fields, and None if there is no run.
    """

    run: int | None
    batch: int | None
    """The ID of a batch, if only that batch's matches may be claimed."""
    pool: int
    rated: bool
    priority: int | None = None
    seconds_used: float | None = None
    manual: bool | None = None


class Playable(NamedTuple):
    """The filter that says which scheduled matches of one run or batch a claimant may play.

    `scheduled_in` turns it into a query.
    """

    run: int | None
    batch: int | None
    pool: int
    blocked: tuple[str, ...]
    """The IDs of the engines whose matches are left out."""
    blocked_roles: tuple[str, ...]
    """The roles of a screen's sides whose matches are left out."""
    plain: bool
    """Whether to leave out matches with an altered side, or with an engine that needs a build or
    has a search limit of its own. An outside controller may be unable to play those."""


def waiting(reach: Reach, *, of_first_run: int | None = None) -> list[Waiting]:
    """Return the active runs within `reach` that have scheduled matches, oldest first.

    A controller also gets the batches that belong to no run. With the ID `of_first_run`, only that
    run is considered, and the list is empty if any active run has a higher priority.
    """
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
    return [entry for _, entry in sorted(found, key=lambda row: row[0])]


@compiled
def _runs_with_games(reach: Reach, only: int | None) -> QuerySet[Run, Any]:
    scheduled = Match.objects.filter(status=Match.Status.SCHEDULED, run=OuterRef("pk"))
    runs = _runs(reach).filter(Exists(scheduled))
    if only:
        runs = runs.filter(pk=only)
    return runs.values_list(*_COLUMNS, "priority", "seconds_used", "manual")


@compiled
def _active_run_above(priority: int | None) -> QuerySet[Run, Any]:
    """Return the ID of at most one active run with a higher priority than `priority`."""
    active = Run.objects.filter(status=Run.Status.ACTIVE).order_by()
    return active.filter(priority__gt=priority).values_list("pk")[:1]


@compiled
def _batches_without_run() -> QuerySet[Batch, Any]:
    scheduled = Match.objects.filter(status=Match.Status.SCHEDULED, batch=OuterRef("pk"))
    batches = Batch.objects.live().filter(unindexed("run", None), Exists(scheduled))
    return batches.values_list(*_COLUMNS)


def self_playing(reach: Reach) -> list[tuple[Waiting, str]]:
    """Return each self-play run within `reach` that has games to lease, with its engine's ID.

    A run is left out while its engine is disabled or stateful.
    """
    return [
        (Waiting(run, None, *rest), engine_id)
        for engine_id, _, pool, game, run, *rest in _self_playing_runs(reach)
        if reach.serves(pool, game)
    ]


@compiled
def _self_playing_runs(reach: Reach) -> QuerySet[Run, Any]:
    free = Chunk.objects.free().filter(run=OuterRef("pk"))
    runs = _runs(reach).filter(Q(scheduled__lt=F("games")) | Exists(free), kind=Run.Kind.SELFPLAY)
    # A self-play run without a `focus` is played by the pool's champion.
    runs = runs.annotate(player=Coalesce("focus", "pool__champion")).filter(
        Exists(Engine.objects.filter(pk=OuterRef("player"), enabled=True, stateful=False))
    )
    return runs.values_list("player", *_COLUMNS, "priority", "seconds_used", "manual")


def overlapping(reach: Reach) -> list[tuple[int, int]]:
    """Return `(pool ID, run ID)` for each run within `reach` that may start a wave early.

    Early means before the current wave has ended. Such a run has the pool's open rated batch,
    allows its waves to overlap, and has games left to schedule.
    """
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
    """Return how many games are being played right now, by run ID.

    Each lease counts as one game, because its games are played one at a time. The key None is for
    matches that belong to no run.
    """
    return dict(_leases_by_run()) | dict(_chunks_by_run())


@compiled
def _chunks_by_run() -> QuerySet[Chunk, Any]:
    return Chunk.objects.leased().values_list("run").annotate(Count("pk"))


@compiled
def _leases_by_run() -> QuerySet[Match, Any]:
    by_run = Match.objects.leased().values_list(F("run") + 0)
    return by_run.annotate(Count("lease", distinct=True))


def scheduled_in(among: Playable) -> QuerySet[Match]:
    """Return the scheduled matches that `among` allows, in the order of playing."""
    own = {"batch": among.batch} if among.batch else {"run": among.run}
    matches = Match.objects.filter(status=Match.Status.SCHEDULED, **own).order_by("id")
    if among.blocked:
        matches = matches.exclude(white__in=among.blocked).exclude(black__in=among.blocked)
    if among.blocked_roles:
        # `altered=True` is needed because only altered matches have roles. For other matches the
        # lookup is NULL, and `exclude` would drop them too.
        for role in ("setup__white__role", "setup__black__role"):
            blocked = Q(**{f"{role}__in": among.blocked_roles}, altered=True)
            matches = matches.exclude(blocked)
    if among.plain:
        others = Engine.objects.filter(pool=among.pool).exclude(build=None, limit={}).values("pk")
        matches = matches.filter(altered=False).exclude(white__in=others).exclude(black__in=others)
    return matches


def is_second_half() -> Exists:
    """Return a filter for matches that are the second game of a pair whose first is running.

    A claim prefers other matches, so that one worker plays both games of a pair.
    """
    running = Match.objects.filter(run=OuterRef("run"), status=Match.Status.RUNNING)
    # Setting a slot's lowest bit gives the second slot of its pair.
    return Exists(running.filter(Exact(F("slot").bitor(1), OuterRef("slot"))))


def _runs(reach: Reach) -> QuerySet[Run]:
    """Return the active runs within `reach`, oldest first, without filtering by pool."""
    runs = Run.objects.filter(status=Run.Status.ACTIVE, owner=reach.owner).order_by(F("id") + 0)
    if reach.run:
        runs = runs.filter(pk=reach.run)
    if reach.batch is not None:
        runs = runs.filter(pk__in=Batch.objects.filter(pk=reach.batch).values("run"))
    return runs if reach.controller else runs.filter(manual=False)
