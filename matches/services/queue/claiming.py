"""Match rows are the queue: workers and outside controllers take their games here."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Batch, Match, Stage, bulk, queue
from matches.models.queue import Reach, Waiting
from matches.services.ledger import group_conditions
from matches.services.queue import ordering
from matches.services.queue.ordering import Turn
from registry.models import Engine, Pool

LEASE = timedelta(seconds=30)


@dataclass(frozen=True)
class Claimant:
    """Who asks for a game, and which games it may have."""

    name: str
    controller: bool = False
    """An outside program. It also gets what workers leave alone."""
    run: int | None = None
    """The foreground run that these workers belong to, or the run that a controller asks for."""
    pools: tuple[str, ...] = ()
    batch: int | None = None
    avoid: tuple[str, ...] = ()
    """Engines it cannot play."""
    lease: timedelta = LEASE
    token: str = ""
    """For the lease, if the claimant chooses it."""

    @property
    def reach(self) -> Reach:
        owner = self.name if self.run and not self.controller else ""
        return Reach(self.controller, owner, self.run, self.pools, self.batch)


def has_work(claimant: Claimant) -> bool:
    """Return whether `claim` would find something, by the same filter and without a lock."""
    return any(_is_open(one, claimant) for one in queue.waiting(claimant.reach))


def claim(
    claimant: Claimant, on_lease: Callable[[Match], None] | None, turn: Turn | None
) -> Match | None:
    """Lease the next match, with its group and pool loaded. Idle callers take no write lock.

    `on_lease` is called in the transaction that leases. A worker process brings its `turn`.
    """
    for one, choice in _choices(claimant.reach, turn):
        if not _is_open(one, claimant):
            continue
        [pool] = bulk(Pool).rows_with("id", one.pool)
        with transaction.atomic():
            if one.guarded:
                # Counted again under the pool's lock, or two hosts both take a capped engine.
                Pool.objects.lock(one.pool)
            if not (match := _next(one, claimant, lock=True, **choice)):
                continue
            match.pool = pool
            match.load_group()
            group = match.group
            assert group
            if group.conditions is not None and (group.dealt or not pool.game):
                _lease(match, claimant)
                if on_lease:
                    on_lease(match)
                if turn:
                    turn.take(match)
                return match
        _prepare(group)
        return claim(claimant, on_lease, turn)
    return None


def _choices(reach: Reach, turn: Turn | None) -> Iterator[tuple[Waiting, dict[str, Any]]]:
    """Where to look for a match, and for which kind. Within a turn, the other runs are not read
    unless one may come first, so a game costs the same however many are queued."""
    if turn and turn.run and turn.goes_on and not reach.run:
        yield from _choices_among(queue.waiting(reach, of_first_run=turn.run), turn)
    yield from _choices_among(queue.waiting(reach), turn)


def _choices_among(
    waiting: list[Waiting], turn: Turn | None
) -> Iterator[tuple[Waiting, dict[str, Any]]]:
    if turn and turn.second_slot:
        yield from ((one, {"slot": turn.second_slot}) for one in waiting if one.run == turn.run)
    for one in ordering.in_order(waiting, turn):
        if turn:
            yield one, {"whole_pair": True}
        yield one, {}


def _is_open(one: Waiting, claimant: Claimant) -> bool:
    """Return whether there is a match that this claimant may play."""
    return not (one.guarded or claimant.avoid or claimant.controller) or bool(_next(one, claimant))


def _next(one: Waiting, claimant: Claimant, *, lock: bool = False, **choice: Any) -> Match | None:
    blocked = [*claimant.avoid, *(_at_capacity(one.pool) if one.guarded else ())]
    # A controller cannot build, and may not know that sides can have limits of their own. So it
    # gets such games only where they were meant for controllers.
    plain = claimant.controller and bool(one.run) and not one.manual
    return Match.objects.next_scheduled(one, blocked, lock=lock, plain=plain, **choice)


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


def _prepare(group: Batch | Stage) -> None:
    """Fix what scheduling left open: the conditions, and openings for a game unknown then."""
    stored = group.conditions
    if stored is None:
        stored = group_conditions.resolve(group.pool, {})
    conditions = group_conditions.GroupConditions(group.pool, stored)
    with transaction.atomic():
        conditions.apply(type(group).objects.lock(group.pk))


def _lease(match: Match, claimant: Claimant) -> None:
    match.status, match.worker = Match.Status.RUNNING, claimant.name
    match.lease, match.started_at = claimant.token or f"lease-{uuid4().hex}", timezone.now()
    match.lease_length, match.lease_until = claimant.lease, Match.objects.now() + claimant.lease
    Match.objects.update_rows(
        [match], "status", "worker", "lease", "started_at", "lease_length", "lease_until"
    )
