"""Match rows are the queue: workers and outside controllers take their games here."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Batch, Match, Run
from matches.services import openings
from registry.conditions import Conditions
from registry.models import Engine, Pool
from registry.services import books

LEASE = timedelta(seconds=30)


@dataclass(frozen=True)
class Claimant:
    """Who asks for a game, and which games it may have."""

    name: str
    controller: bool = False
    """An outside program. It also gets what workers leave alone."""
    run: int | None = None
    """The foreground run that these workers belong to."""
    pools: Collection[str] = ()
    batch: int | None = None
    avoid: Collection[str] = ()
    """Engines it cannot play."""
    lease: timedelta = LEASE
    holder: str = "lease"
    """Starts its lease tokens, so that one dead process's matches can be found."""


def has_work(claimant: Claimant) -> bool:
    """Whether `claim` would find something, by the same filter and without a lock."""
    return any(_claimable(batch, claimant).exists() for batch in _batches(claimant))


def claim(claimant: Claimant) -> Match | None:
    """Lease the next match, with its batch and pool loaded. Idle callers take no write lock."""
    for batch in _batches(claimant):
        guarded = vars(batch)["guarded"]
        if (guarded or claimant.avoid) and not _claimable(batch, claimant).exists():
            continue
        if batch.conditions is None or (batch.pool.game and not batch.dealt):
            _prepare(batch)
        with transaction.atomic():
            if guarded:
                # Counted again under the pool's lock, or two hosts both take a capped engine.
                Pool.objects.lock(batch.pool_id)
            free = _claimable(batch, claimant).select_for_update(skip_locked=True, no_key=True)
            if match := free.order_by("id").first():
                _lease(match, claimant)
                match.batch, match.pool = batch, batch.pool
                return match
    return None


def _batches(claimant: Claimant) -> Iterator[Batch]:
    """Batches with a scheduled match for this claimant. Runs share the workers evenly."""
    allowed = Q(run__status=Run.Status.ACTIVE, run__owner=claimant.name if claimant.run else "")
    if claimant.run:
        allowed &= Q(run=claimant.run)
    if claimant.controller:
        allowed |= Q(run=None)
    else:
        allowed &= Q(run__manual=False) & ~Q(pool__game="")
    if claimant.pools:
        allowed &= Q(pool__name__in=claimant.pools)
    if claimant.batch is not None:
        allowed &= Q(pk=claimant.batch)
    scheduled = Match.objects.filter(batch=OuterRef("pk"), status=Match.Status.SCHEDULED)
    batches = list(
        Batch.objects.live()
        .filter(allowed, Exists(scheduled))
        .annotate(guarded=Exists(_guarded().filter(pool=OuterRef("pool"))))
        .select_related("pool")
    )
    if len({batch.run_id for batch in batches}) > 1:
        playing: Counter[int | None] = Counter(
            Match.objects.leased().values_list("batch__run", flat=True)
        )
        batches.sort(key=lambda batch: playing[batch.run_id])
    return iter(batches)


def _guarded() -> QuerySet[Engine]:
    """Engines that may have to wait: capped ones, and training ones while they are frozen."""
    return Engine.objects.filter(Q(max_parallel__gt=0) | Q(training=True))


def _claimable(batch: Batch, claimant: Claimant) -> QuerySet[Match]:
    blocked = [*claimant.avoid, *(_at_capacity(batch.pool_id) if vars(batch)["guarded"] else ())]
    scheduled = batch.matches.filter(status=Match.Status.SCHEDULED)
    return scheduled.exclude(Q(white__in=blocked) | Q(black__in=blocked)) if blocked else scheduled


def _at_capacity(pool_id: int) -> list[str]:
    playing = Counter(
        id for pair in Match.objects.leased().values_list("white", "black") for id in pair
    )
    engines = _guarded().filter(pool=pool_id).annotate(held=Q(held_until__gt=Now()))
    return [
        id
        for id, cap, held in engines.values_list("pk", "max_parallel", "held")
        if held or 0 < cap <= playing[id]
    ]


def _prepare(batch: Batch) -> None:
    """Fix what scheduling left open: the conditions, and openings for a game unknown then."""
    pool = batch.pool
    conditions = Conditions.resolve(batch.conditions or pool.conditions, {})
    book = books.for_conditions(conditions, pool.game)
    with transaction.atomic():
        locked = Batch.objects.lock(batch.pk)
        if locked.conditions in (None, conditions.stored()):
            locked.conditions = conditions.stored()
            locked.save(update_fields=["conditions"])
            if book or pool.game:
                openings.redeal(locked, book)
    batch.refresh_from_db(fields=["conditions", "book", "dealt"])


def _lease(match: Match, claimant: Claimant) -> None:
    match.status, match.worker = Match.Status.RUNNING, claimant.name
    match.lease, match.started_at = f"{claimant.holder}-{uuid4().hex}", timezone.now()
    match.lease_length = claimant.lease
    Match.objects.filter(pk=match.pk).update(
        status=match.status,
        worker=match.worker,
        lease=match.lease,
        started_at=match.started_at,
        lease_length=claimant.lease,
        lease_until=Now() + claimant.lease,
    )
