"""Match rows are the queue: workers and outside controllers take their games here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from typing import NamedTuple
from uuid import uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Batch, Chunk, Match, Stage, queue
from matches.models.match import load_groups
from matches.models.queue import Playable, Reach, Waiting
from matches.services.ledger import group_conditions
from matches.services.queue import ordering
from matches.services.queue.ordering import Turn
from registry.models import Engine, Pool
from registry.models.compiled import compiled, matching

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
    avoid_patched: tuple[str, ...] = ()
    """The sides of screens that it cannot play, each as its run's number and its role."""
    lease: timedelta = LEASE
    token: str = ""
    """For the lease, if the claimant chooses it."""
    games: int = 1
    """How many games it would like at once, if they are of the run that it has been playing."""
    slots: int = 1
    """How many processes share that run's games, this one included."""

    @property
    def reach(self) -> Reach:
        owner = self.name if self.run and not self.controller else ""
        return Reach(self.controller, owner, self.run, self.pools, self.batch)


class _Choice(NamedTuple):
    """Where to look for matches, and for which."""

    among: Waiting
    slot: int | None = None
    whole_pair: bool = False
    """It leaves the second game of a pair to whoever is playing the first."""


def has_work(claimant: Claimant) -> bool:
    """Return whether `claim` would find something, by the same filter and without a lock."""
    return any(playable_runs(claimant))


def playable_runs(claimant: Claimant) -> Iterator[Waiting]:
    """Yield the runs that have a match which this claimant may play now, oldest first."""
    waiting = queue.waiting(claimant.reach)
    return (one for one in waiting if _is_open(one, claimant, _guarded(one.pool)))


def is_at_capacity(pool_id: int, engine_id: str) -> bool:
    """Return whether the engine is playing as many games as it may."""
    return engine_id in _guarded(pool_id) and bool(_at_capacity([engine_id]))


def claim(
    claimant: Claimant,
    on_lease: Callable[[Match], None] | None,
    turn: Turn | None,
    size_in: Callable[[Waiting], int],
) -> list[Match]:
    """Lease the next matches, with their groups and pool loaded. Idle callers take no write lock.

    `size_in` says how many a run may give, and `on_lease` is called with the first in the
    transaction that leases. A worker process brings its `turn`.
    """
    for choice in _choices(claimant.reach, turn):
        guarded = _guarded(choice.among.pool)
        if not _is_open(choice.among, claimant, guarded):
            continue
        size = size_in(choice.among) if choice.slot is None else 1
        with transaction.atomic():
            if guarded:
                # Counted again under the pool's lock, or two hosts both take a capped engine.
                Pool.objects.lock(choice.among.pool)
            playable = _playable(choice.among, claimant, guarded)
            whole_pair = choice.whole_pair and size == 1
            if not (matches := _lock_next(playable, size, choice.slot, whole_pair=whole_pair)):
                continue
            first = matches[0]
            load_groups(matches, *matching(Pool, pk=first.pool_id))
            if _is_ready(first):
                matches = _chunk(matches, guarded)
                _lease(matches, claimant)
                if on_lease:
                    on_lease(first)
                if turn:
                    turn.take(matches)
                return matches
        assert first.group
        _prepare(first.group)
        return claim(claimant, on_lease, turn, size_in)
    return []


def _choices(reach: Reach, turn: Turn | None) -> Iterator[_Choice]:
    """Yield the places to look for matches, best first.

    During a worker's turn its own run comes first. The other runs are read only if that has no
    match or is outranked, so a game costs the same however many runs are queued.
    """
    if turn and turn.run and turn.goes_on and not reach.run:
        yield from _choices_among(queue.waiting(reach, of_first_run=turn.run), turn)
    yield from _choices_among(queue.waiting(reach), turn)


def _choices_among(waiting: list[Waiting], turn: Turn | None) -> Iterator[_Choice]:
    if turn and turn.second_slot:
        yield from (_Choice(one, turn.second_slot) for one in waiting if one.run == turn.run)
    for one in ordering.in_order(waiting, turn):
        if turn:
            yield _Choice(one, whole_pair=True)
        yield _Choice(one)


def _is_open(one: Waiting, claimant: Claimant, guarded: Collection[str]) -> bool:
    """Return whether there is a match that this claimant may play."""
    avoids = claimant.avoid or claimant.avoid_patched
    may_play_all = not (guarded or avoids or (claimant.controller and one.run))
    return may_play_all or queue.scheduled_in(_playable(one, claimant, guarded)).exists()


def _playable(one: Waiting, claimant: Claimant, guarded: Collection[str]) -> Playable:
    # A controller cannot build, and may not know that sides can have limits of their own. So it
    # gets such games only where they were meant for controllers.
    plain = claimant.controller and bool(one.run) and not one.manual
    sides = (side.partition(" ") for side in claimant.avoid_patched)
    roles = tuple(role for run, _, role in sides if run == str(one.run))
    blocked = (*claimant.avoid, *_at_capacity(guarded))
    return Playable(one.run, one.batch, one.pool, blocked, roles, plain)


@compiled
def _lock_next(
    among: Playable, size: int, slot: int | None, *, whole_pair: bool
) -> QuerySet[Match]:
    """Lock the next matches. Those that another claim has locked are skipped."""
    matches = queue.scheduled_in(among)
    if slot is not None:
        matches = matches.filter(slot=slot)
    elif whole_pair:
        matches = matches.filter(~queue.is_second_half())
    return matches.select_for_update(no_key=True, skip_locked=True, of=("self",))[:size]


def _is_ready(match: Match) -> bool:
    """Return whether the match has its conditions, and its opening as far as that can be known."""
    group = match.group
    return bool(
        group and group.conditions is not None and (group.has_openings or not match.pool.game)
    )


def _chunk(matches: list[Match], guarded: Collection[str]) -> list[Match]:
    """Return as many of the first matches as may share a lease.

    A guarded engine's game has a lease of its own, so that leases tell how often it is playing.
    So has a game that has failed, since it may be what kills its worker.
    """
    first = matches[0]

    def may_share(match: Match) -> bool:
        is_plain = not (match.failures or match.white_id in guarded or match.black_id in guarded)
        return is_plain and _is_ready(match) and match.conditions == first.conditions

    chunk = list(takewhile(may_share, matches)) or [first]
    ends_within_pair = chunk[-1].slot is not None and chunk[-1].slot % 2 == 0
    return chunk[:-1] if ends_within_pair and len(chunk) > 1 else chunk


@compiled
def _guarded(pool_id: int) -> QuerySet[Engine, str]:
    """Return the engines that may have to wait: capped ones, and training ones while frozen."""
    engines = Engine.objects.filter(Q(max_parallel__gt=0) | Q(training=True), pool=pool_id)
    return engines.order_by().values_list("pk", flat=True)


def _at_capacity(guarded: Collection[str]) -> list[str]:
    if not guarded:
        return []
    pairs = Match.objects.leased().values_list("white", "black")
    playing = Counter(id for pair in pairs for id in pair)
    playing.update(Chunk.objects.leased().values_list("engine", flat=True))
    engines = Engine.objects.filter(pk__in=guarded).annotate(held=Q(held_until__gt=Now()))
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
    conditions = group_conditions.GroupConditions(
        group.pool, stored, of_stage=isinstance(group, Stage)
    )
    with transaction.atomic():
        conditions.apply(type(group).objects.lock(group.pk))


def _lease(matches: list[Match], claimant: Claimant) -> None:
    now = timezone.now()
    values = {
        "status": Match.Status.RUNNING,
        "worker": claimant.name,
        "lease": claimant.token or f"lease-{uuid4().hex}",
        "started_at": now,
        "lease_length": claimant.lease,
    }
    # Leases go by the database's clock, which is the one that all hosts share.
    leased = Match.objects.filter(pk__in=[match.pk for match in matches])
    leased.update(**values, lease_until=Now() + claimant.lease)
    for match in matches:
        vars(match).update(values, lease_until=now + claimant.lease)
