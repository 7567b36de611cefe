"""Leasing the games of self-play runs, in chunks of consecutively numbered games.

Self-play has no `Match` rows, but its runs compete for workers with all other runs, in the order
that `ordering` gives.
"""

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
"""The most games in one chunk."""
SHORTEST_SECONDS, LONGEST_SECONDS = 1, 60
"""The bounds on how long a chunk is meant to take."""
LAST_SECONDS = 0.5
"""The last games of a run are shared out in chunks that are no shorter than this."""
GROWTH = 1 / 2
"""A chunk is meant to take this fraction of the time that its run has been played so far."""


def has_work(claimant: Claimant) -> bool:
    """Return whether any self-play run has games for `claimant`. It takes no lock."""
    return bool(_offers(claimant))


def claim(claimant: Claimant, turn: Turn, slots: Callable[[], int]) -> Chunk | None:
    """Lease a chunk of self-play games to `claimant`, and end its `turn`.

    Return None if no self-play run has games for the claimant, or if a run with matches should be
    played first. `slots` returns how many worker processes share the run's games.
    """
    if not (offers := _offers(claimant)):
        return None
    waiting = sorted([*offers, *claiming.playable_runs(claimant)], key=lambda entry: entry.run or 0)
    if (first := ordering.in_order(waiting, turn)[0]) not in offers:
        return None
    assert first.run
    with transaction.atomic():
        run = Run.objects.lock(first.run)
        if first.run not in (entry.run for entry in _offers(claimant)):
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
    """Return how many seconds the run's next chunk is meant to take.

    A run's first chunks are short, so that its first data arrives soon.
    """
    return min(max(plan.seconds * GROWTH, SHORTEST_SECONDS), LONGEST_SECONDS)


def is_outranked(run: Run, claimant: Claimant) -> bool:
    """Return whether `claimant` should leave the self-play `run` for another run.

    It should if it can play a run of higher priority, or one of equal priority that has no worker.
    """
    playing = Counter(queue.games_in_play())
    rivals = (*_offers(claimant), *claiming.playable_runs(claimant))
    return any(
        (rival.priority or 0, not playing[rival.run]) > (run.priority, False)
        for rival in rivals
        if rival.run != run.pk
    )


def renew(chunks: QuerySet[Chunk]) -> bool:
    """Extend the leases of `chunks`, and return whether there were any."""
    return bool(chunks.update(lease_until=Now() + LEASE))


def release(chunks: QuerySet[Chunk]) -> None:
    """Clear the leases of `chunks`, so that any worker can claim their games."""
    chunks.update(engine=None, worker="", lease="", lease_until=None)


def _offers(claimant: Claimant) -> list[Waiting]:
    """Return the self-play runs that have games for this claimant."""
    return [
        entry
        for entry, engine_id in queue.self_playing(claimant.reach)
        if engine_id not in claimant.avoid and not claiming.is_at_capacity(entry.pool, engine_id)
    ]


def _next_chunk(plan: SelfPlay, slots: int) -> Chunk:
    """Return the chunk to lease next, for the caller to save.

    Released games come first, then new games, and then the games of an expired lease. An expired
    lease comes last because its worker may only be disconnected, and may still report.
    """
    run = plan.run
    free = list(run.chunks.free().order_by("first"))
    unscheduled = run.games - run.scheduled
    size = _size(plan, unscheduled + sum(other.games for other in free), slots)
    given_back = [other for other in free if not other.lease]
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
    """Return how many games to lease, which is 1 until the run's speed is known.

    Chunks shrink near the end of the run, so that all workers finish at about the same time.
    """
    if not plan.worker_seconds:
        return 1
    games_per_second = (plan.run.played + plan.forfeits + plan.voids) / plan.worker_seconds
    share = max(available / slots, LAST_SECONDS * games_per_second)
    return max(math.ceil(min(seconds_for(plan) * games_per_second, share, MAX_GAMES)), 1)
