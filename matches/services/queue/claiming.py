"""Match rows are the queue: workers and outside controllers take their games here."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
from matches.services.queue import ordering
from matches.services.queue.ordering import Turn, Waiting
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
    token: str = ""
    """For the lease, if the claimant chooses it."""


def has_work(claimant: Claimant) -> bool:
    """Whether `claim` would find something, by the same filter and without a lock."""
    return any(_is_open(one, claimant) for one in _waiting(claimant))


def claim(
    claimant: Claimant,
    on_lease: Callable[[Match], None] | None = None,
    turn: Turn | None = None,
) -> Match | None:
    """Lease the next match, with its batch and pool loaded. Idle callers take no write lock.

    `on_lease` is called in the transaction that leases. A worker process brings its `turn`.
    """
    for one, choice in _choices(_waiting(claimant), turn):
        if not _is_open(one, claimant):
            continue
        batch = Batch.objects.with_pool(one.batch)
        if batch.conditions is None or (batch.pool.game and not batch.dealt):
            _prepare(batch)
        with transaction.atomic():
            if one.guarded:
                # Counted again under the pool's lock, or two hosts both take a capped engine.
                Pool.objects.lock(batch.pool_id)
            if match := _next(one, claimant, lock=True, **choice):
                _lease(match, claimant)
                match.batch, match.pool = batch, batch.pool
                if on_lease:
                    on_lease(match)
                if turn:
                    turn.take(match)
                return match
    return None


def _waiting(claimant: Claimant) -> list[Waiting]:
    # Workers that may have the same batches share one compiled query.
    alike = replace(claimant, name=claimant.name if claimant.run else "", avoid=(), token="")
    return [Waiting(*row) for row in _batches_query(alike)()]


def _choices(waiting: list[Waiting], turn: Turn | None) -> Iterator[tuple[Waiting, dict[str, Any]]]:
    """Where to look for a match, and for which kind."""
    if turn and turn.second_slot:
        yield from ((one, {"slot": turn.second_slot}) for one in waiting if one.batch == turn.batch)
    for one in ordering.in_order(waiting, turn):
        if turn:
            yield one, {"whole_pair": True}
        yield one, {}


def _is_open(one: Waiting, claimant: Claimant) -> bool:
    """Whether the batch has a match that this claimant may play."""
    return not (one.guarded or claimant.avoid or claimant.controller) or bool(_next(one, claimant))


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
    of_run = ("run", "run__priority", "run__seconds_used", "run__manual")
    return batches.compiled("pk", "pool", "rated", *of_run, guarded)


def _next(one: Waiting, claimant: Claimant, *, lock: bool = False, **choice: Any) -> Match | None:
    blocked = [*claimant.avoid, *(_at_capacity(one.pool) if one.guarded else ())]
    # A controller cannot build, and may not know that sides can have limits of their own. So it
    # gets such games only where they were meant for controllers.
    plain = claimant.controller and bool(one.run) and not one.manual
    return Match.objects.next_scheduled(one.batch, blocked, lock=lock, plain=plain, **choice)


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
    match.lease, match.started_at = claimant.token or f"lease-{uuid4().hex}", timezone.now()
    match.lease_length, match.lease_until = claimant.lease, Match.objects.now() + claimant.lease
    Match.objects.update_rows(
        [match], "status", "worker", "lease", "started_at", "lease_length", "lease_until"
    )
