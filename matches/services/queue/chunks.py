"""Leasing the games of self-play runs, which take their turn among the runs that have matches."""

import math
from collections import Counter
from collections.abc import Callable

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from matches.models import Chunk, Run, SelfPlay, queue
from matches.models.queue import Waiting
from matches.services.queue import claiming, ordering
from matches.services.queue.claiming import LEASE, Claimant
from matches.services.queue.ordering import Turn

MAX_GAMES = 10_000
SHORTEST_SECONDS, LONGEST_SECONDS = 1, 60
LAST_SECONDS = 0.5
"""The last games of a run are shared out in chunks that are no shorter than this."""
GROWTH = 1 / 2
"""A chunk takes this fraction of the time for which its run has been played so far."""


def has_work(claimant: Claimant) -> bool:
    return bool(_offers(claimant))


def claim(claimant: Claimant, turn: Turn, slots: Callable[[], int]) -> Chunk | None:
    """Lease a chunk, if a self-play run comes first among the runs that the claimant could play.

    `slots` tells how many processes share the run's games.
    """
    if not (offers := _offers(claimant)):
        return None
    waiting = sorted([*offers, *claiming.playable_runs(claimant)], key=lambda one: one.run or 0)
    if (first := ordering.in_order(waiting, turn)[0]) not in offers:
        return None
    assert first.run
    with transaction.atomic():
        run = Run.objects.lock(first.run)
        if first.run not in (one.run for one in _offers(claimant)):
            return None
        plan = SelfPlay.objects.defer("fingerprints").get(run=run)
        plan.run = run
        chunk = _next_chunk(plan, slots())
        chunk.engine, chunk.worker, chunk.lease = plan.engine, claimant.name, claimant.token
        chunk.lease_until = Now() + LEASE
        chunk.save()
    turn.run = None
    return chunk


def seconds_for(plan: SelfPlay) -> float:
    """Return how long a chunk is meant to take. Short ones come first, so that data comes soon."""
    return min(max(plan.seconds * GROWTH, SHORTEST_SECONDS), LONGEST_SECONDS)


def is_outranked(run: Run, claimant: Claimant) -> bool:
    """Return whether a more urgent run needs the claimant, or an equal one that has no worker."""
    playing = Counter(queue.games_in_play())
    rivals = (*_offers(claimant), *claiming.playable_runs(claimant))
    return any(
        (one.priority or 0, not playing[one.run]) > (run.priority, False)
        for one in rivals
        if one.run != run.pk
    )


def renew(chunks: QuerySet[Chunk]) -> bool:
    return bool(chunks.update(lease_until=Now() + LEASE))


def release(chunks: QuerySet[Chunk]) -> None:
    """Give back leased chunks unplayed."""
    chunks.update(engine=None, worker="", lease="", lease_until=None)


def _offers(claimant: Claimant) -> list[Waiting]:
    """Return the self-play runs that have games for this claimant."""
    return [
        one
        for one, engine_id in queue.self_playing(claimant.reach)
        if engine_id not in claimant.avoid and not claiming.is_at_capacity(one.pool, engine_id)
    ]


def _next_chunk(plan: SelfPlay, slots: int) -> Chunk:
    """Return games that were given back, or else new ones, or else those of a lapsed lease.

    A lapsed lease comes last because its worker may only be cut off, and may still report.
    """
    run = plan.run
    free = list(run.chunks.free().order_by("first"))
    unscheduled = run.games - run.scheduled
    size = _size(plan, unscheduled + sum(one.games for one in free), slots)
    given_back = [one for one in free if not one.lease]
    if unscheduled and not given_back:
        chunk = Chunk(run=run, first=plan.numbered, games=min(size, unscheduled))
        SelfPlay.objects.filter(run=run).update(numbered=F("numbered") + chunk.games)
        Run.objects.filter(pk=run.pk).update(scheduled=F("scheduled") + chunk.games)
        return chunk
    chunk = (given_back or free)[0]
    if chunk.games > size:
        Chunk.objects.create(run=run, first=chunk.first + size, games=chunk.games - size)
        chunk.games = size
    return chunk


def _size(plan: SelfPlay, available: int, slots: int) -> int:
    """Return how many games to lease. Chunks shrink at the end, so that workers end together."""
    if not plan.worker_seconds:
        return 1
    games_per_second = (plan.run.played + plan.forfeits + plan.voids) / plan.worker_seconds
    share = max(available / slots, LAST_SECONDS * games_per_second)
    return max(math.ceil(min(seconds_for(plan) * games_per_second, share, MAX_GAMES)), 1)
