"""Claiming: a worker or an outside controller asks for games, and gets a lease on the next ones.

The queue is the `Match` rows that are scheduled. A lease marks some of them as running, and expires
unless its holder renews it. `ordering` says which run goes first, and `leases` handles a match
after the claim.

An engine is called guarded here if its games may have to wait: it has a cap on parallel games
(`max_parallel`), or it is a training engine, which cannot play while it is being frozen.
"""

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
"""How long a lease lasts after it is taken or renewed, unless the claimant asks otherwise."""


@dataclass(frozen=True)
class Claimant:
    """A worker or an outside controller that asks for games, and which games it may have."""

    name: str
    controller: bool = False
    """Whether the claimant is an outside controller. See `Reach.controller` for what that adds."""
    run: int | None = None
    """The ID of the only run to play: a foreground worker's own, or the one a controller asks
    for."""
    pools: tuple[str, ...] = ()
    """The names of the pools to play in. Empty means all pools."""
    batch: int | None = None
    avoid: tuple[str, ...] = ()
    """The IDs of the engines that the claimant cannot play."""
    avoid_patched: tuple[str, ...] = ()
    """The sides of screens that the claimant cannot play, each as a run's ID, a space and a
    role."""
    lease: timedelta = LEASE
    token: str = ""
    """The token that identifies the new lease. If it is empty, a random one is made."""
    games: int = 1
    """How many games the claimant wants in one lease, if they are of the run it has been
    playing."""
    slots: int = 1
    """How many worker processes share that run's games, this one included."""

    @property
    def reach(self) -> Reach:
        """The filter for the runs, pools and batches that this claimant may take games from."""
        owner = self.name if self.run and not self.controller else ""
        return Reach(self.controller, owner, self.run, self.pools, self.batch)


class _Choice(NamedTuple):
    """One attempt of a claim: the run or batch to look in, and which of its matches to take."""

    among: Waiting
    slot: int | None = None
    """If set, take only the match in this slot, which is the second game of the worker's pair."""
    whole_pair: bool = False
    """Whether to skip the second game of a pair whose first game is being played."""


def has_work(claimant: Claimant) -> bool:
    """Return whether any scheduled match is available to `claimant`.

    It applies the same filters as `claim`, but takes no lock.
    """
    return any(playable_runs(claimant))


def playable_runs(claimant: Claimant) -> Iterator[Waiting]:
    """Yield the runs that have a match which `claimant` may play now, oldest first."""
    waiting = queue.waiting(claimant.reach)
    return (run for run in waiting if _has_playable_match(run, claimant, _guarded(run.pool)))


def is_at_capacity(pool_id: int, engine_id: str) -> bool:
    """Return whether the engine may not start another game now.

    That is so while it plays `max_parallel` games, or while it is being frozen.
    """
    return engine_id in _guarded(pool_id) and bool(_at_capacity([engine_id]))


def claim(
    claimant: Claimant,
    on_lease: Callable[[Match], None] | None,
    turn: Turn | None,
    size_in: Callable[[Waiting], int],
) -> list[Match]:
    """Lease the next matches to `claimant`, and return them with their pool and groups loaded.

    The matches are all of one run or batch. The list is empty if there is nothing to play, and an
    idle caller takes no write lock.

    `size_in` returns the most matches to lease from a given run. `on_lease` is called with the
    first match, inside the transaction that takes the lease. A worker process passes its `turn`,
    which keeps it with one run for a while and is updated in place.
    """
    for choice in _choices(claimant.reach, turn):
        guarded = _guarded(choice.among.pool)
        if not _has_playable_match(choice.among, claimant, guarded):
            continue
        size = size_in(choice.among) if choice.slot is None else 1
        with transaction.atomic():
            if guarded:
                # `_playable` counts the running games again under the pool's lock. Otherwise two
                # hosts could both take the last free place of a capped engine.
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
        # The match lacks its conditions or its opening. Preparing them may load a book, so it
        # happens outside the transaction, and then the claim starts again.
        assert first.group
        _prepare(first.group)
        return claim(claimant, on_lease, turn, size_in)
    return []


def _choices(reach: Reach, turn: Turn | None) -> Iterator[_Choice]:
    """Yield the places to look for matches, best first.

    During a worker's turn, its current run comes first. The other runs are read only if that run
    has no match or another has a higher priority, so a claim costs the same however many runs are
    queued.
    """
    if turn and turn.run and turn.continues and not reach.run:
        yield from _choices_among(queue.waiting(reach, of_first_run=turn.run), turn)
    yield from _choices_among(queue.waiting(reach), turn)


def _choices_among(waiting: list[Waiting], turn: Turn | None) -> Iterator[_Choice]:
    """Yield the attempts to make among the `waiting` runs, best first.

    A worker first finishes the pair that it has begun. In each run it then prefers a new pair to
    the second game of another worker's pair.
    """
    if turn and turn.second_slot:
        yield from (_Choice(entry, turn.second_slot) for entry in waiting if entry.run == turn.run)
    for entry in ordering.in_order(waiting, turn):
        if turn:
            yield _Choice(entry, whole_pair=True)
        yield _Choice(entry)


def _has_playable_match(among: Waiting, claimant: Claimant, guarded: Collection[str]) -> bool:
    """Return whether the run or batch `among` has a match that `claimant` may play now."""
    avoids = claimant.avoid or claimant.avoid_patched
    may_play_all = not (guarded or avoids or (claimant.controller and among.run))
    return may_play_all or queue.scheduled_in(_playable(among, claimant, guarded)).exists()


def _playable(among: Waiting, claimant: Claimant, guarded: Collection[str]) -> Playable:
    """Return the filter for the matches of `among` that `claimant` may play now."""
    # A controller cannot build engines, and may not know that a side can have its own limit. So it
    # gets such games only from manual runs, which are meant for controllers.
    plain = claimant.controller and bool(among.run) and not among.manual
    sides = (side.partition(" ") for side in claimant.avoid_patched)
    roles = tuple(role for run, _, role in sides if run == str(among.run))
    blocked = (*claimant.avoid, *_at_capacity(guarded))
    return Playable(among.run, among.batch, among.pool, blocked, roles, plain)


@compiled
def _lock_next(
    among: Playable, size: int, slot: int | None, *, whole_pair: bool
) -> QuerySet[Match]:
    """Lock and return up to `size` matches, skipping those that another claim has locked.

    `slot` and `whole_pair` are as in `_Choice`.
    """
    matches = queue.scheduled_in(among)
    if slot is not None:
        matches = matches.filter(slot=slot)
    elif whole_pair:
        matches = matches.filter(~queue.is_second_half())
    return matches.select_for_update(no_key=True, skip_locked=True, of=("self",))[:size]


def _is_ready(match: Match) -> bool:
    """Return whether the match has its conditions and its opening, and so can be leased.

    No opening is needed while the pool's game is unknown.
    """
    group = match.group
    return bool(
        group and group.conditions is not None and (group.has_openings or not match.pool.game)
    )


def _chunk(matches: list[Match], guarded: Collection[str]) -> list[Match]:
    """Return the leading `matches` that may share one lease, which is at least the first.

    A guarded engine's game gets its own lease, so that counting leased matches gives the number of
    games that the engine is playing. A game that has failed before gets its own lease too, because
    it may be what kills its worker. A lease of several games does not end in the middle of a pair.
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
    """Return the IDs of the pool's guarded engines: those with a cap, and training engines."""
    engines = Engine.objects.filter(Q(max_parallel__gt=0) | Q(training=True), pool=pool_id)
    return engines.order_by().values_list("pk", flat=True)


def _at_capacity(guarded: Collection[str]) -> list[str]:
    """Return the IDs among `guarded` that have reached their cap or are being frozen."""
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
    """Give `group` the conditions and openings that could not be set when it was scheduled.

    A batch may be scheduled without conditions, or before its pool's game is known.
    """
    stored = group.conditions
    if stored is None:
        stored = group_conditions.resolve(group.pool, {})
    conditions = group_conditions.GroupConditions(
        group.pool, stored, of_stage=isinstance(group, Stage)
    )
    with transaction.atomic():
        conditions.apply(type(group).objects.lock(group.pk))


def _lease(matches: list[Match], claimant: Claimant) -> None:
    """Mark `matches` as running under one new lease, in the database and on the objects."""
    now = timezone.now()
    values = {
        "status": Match.Status.RUNNING,
        "worker": claimant.name,
        "lease": claimant.token or f"lease-{uuid4().hex}",
        "started_at": now,
        "lease_length": claimant.lease,
    }
    # A lease expires by the database's clock, because all hosts share that clock.
    leased = Match.objects.filter(pk__in=[match.pk for match in matches])
    leased.update(**values, lease_until=Now() + claimant.lease)
    for match in matches:
        vars(match).update(values, lease_until=now + claimant.lease)
