"""Match rows are the queue: workers and outside controllers take their games here."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Batch, Match, Run
from matches.services.ledger import batch_conditions
from registry.models import Engine, Pool

LEASE = timedelta(seconds=30)


@dataclass(frozen=True)
class Claimant:
    """Who asks for a game, and which games it may have."""

    name: str
    controller: bool = False
    """An outside program. It also gets what workers leave alone."""
    run: int | None = None
    """The foreground run that these workers belong to."""
    pools: tuple[str, ...] = ()
    batch: int | None = None
    avoid: tuple[str, ...] = ()
    """Engines it cannot play."""
    lease: timedelta = LEASE
    holder: str = "lease"
    """Starts its lease tokens, so that one dead process's matches can be found."""


def has_work(claimant: Claimant) -> bool:
    """Whether `claim` would find something, by the same filter and without a lock."""
    return any(_batches(claimant))


def claim(claimant: Claimant, on_lease: Callable[[Match], None] | None = None) -> Match | None:
    """Lease the next match, with its batch and pool loaded. Idle callers take no write lock.

    `on_lease` is called in the transaction that leases.
    """
    for batch, guarded in _batches(claimant):
        if batch.conditions is None or (batch.pool.game and not batch.dealt):
            _prepare(batch)
        with transaction.atomic():
            if guarded:
                # Counted again under the pool's lock, or two hosts both take a capped engine.
                Pool.objects.lock(batch.pool_id)
            if match := _next(batch, claimant, guarded=guarded, lock=True):
                _lease(match, claimant)
                match.batch, match.pool = batch, batch.pool
                if on_lease:
                    on_lease(match)
                return match
    return None


def _batches(claimant: Claimant) -> Iterator[tuple[Batch, bool]]:
    """Each batch that has a match for this claimant, and whether its pool has guarded engines.

    Runs share the workers evenly: the one with the fewest games in play comes first.
    """
    found = _batches_query(claimant)()
    if len({run for _, run, _ in found}) > 1:
        playing = Counter(Match.objects.leased().values_list("batch__run", flat=True))
        found.sort(key=lambda row: playing[row[1]])
    for batch_id, _, guarded in found:
        batch = Batch.objects.with_pool(batch_id)
        if not (guarded or claimant.avoid) or _next(batch, claimant, guarded=guarded):
            yield batch, guarded


@lru_cache(maxsize=256)
def _batches_query(claimant: Claimant) -> Callable[[], list[tuple[Any, ...]]]:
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
    guarded = Exists(_guarded().filter(pool=OuterRef("pool")))
    batches = Batch.objects.live().filter(allowed, Exists(scheduled))
    return batches.compiled("pk", "run", guarded)


def _next(batch: Batch, claimant: Claimant, *, guarded: bool, lock: bool = False) -> Match | None:
    blocked = [*claimant.avoid, *(_at_capacity(batch.pool_id) if guarded else ())]
    return Match.objects.next_scheduled(batch.pk, blocked, lock=lock)


def _guarded() -> QuerySet[Engine]:
    """Engines that may have to wait: capped ones, and training ones while they are frozen."""
    return Engine.objects.filter(Q(max_parallel__gt=0) | Q(training=True))


def _at_capacity(pool_id: int) -> list[str]:
    pairs = Match.objects.leased().values_list("white", "black")
    playing = Counter(id for pair in pairs for id in pair)
    engines = _guarded().filter(pool=pool_id).annotate(held=Q(held_until__gt=Now()))
    return [
        id
        for id, cap, held in engines.values_list("pk", "max_parallel", "held")
        if held or 0 < cap <= playing[id]
    ]


def _prepare(batch: Batch) -> None:
    """Fix what scheduling left open: the conditions, and openings for a game unknown then."""
    stored = batch.conditions or batch_conditions.resolve(batch.pool, {})
    conditions = batch_conditions.BatchConditions(batch.pool, stored)
    with transaction.atomic():
        conditions.apply(Batch.objects.lock(batch.pk))
    batch.refresh_from_db(fields=["conditions", "book", "dealt"])


def _lease(match: Match, claimant: Claimant) -> None:
    match.status, match.worker = Match.Status.RUNNING, claimant.name
    match.lease, match.started_at = f"{claimant.holder}-{uuid4().hex}", timezone.now()
    match.lease_length, match.lease_until = claimant.lease, Match.objects.now() + claimant.lease
    Match.objects.update_rows(
        [match], "status", "worker", "lease", "started_at", "lease_length", "lease_until"
    )
