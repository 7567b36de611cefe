"""Move runs forward: close complete batches, count results, schedule games and finish runs.

No process is in charge of a run. `advance` is called by whichever process stores a result, aborts
games or finalizes a batch, and it is also polled. So no run depends on one process surviving. Each
step first checks without a lock whether it is due, and checks again under the pool's lock.
"""

from collections import defaultdict
from threading import RLock

from django.db import transaction

from matches.models import Batch, Run, Stage
from matches.services.ledger import batches, closing
from matches.services.runs import faults, kinds
from matches.services.runs.kinds import PoolState, RunKind
from registry.errors import ArenaError, Notice
from registry.models import Pool

_locks: defaultdict[int, RLock] = defaultdict(RLock)
"""A thread lock for each pool ID.

Without it, the site's threads would all prepare the same wave, and only one would be used.
"""


def advance(pool_id: int, run_id: int | None = None, *, wanted: int = 0) -> None:
    """Take every step that is due in the pool. Calling this again does no harm.

    With `run_id`, do only what can follow from that run's results, however many other runs are
    waiting. `wanted` is how many of that run's games a waiting worker would like to find scheduled.

    Call this outside any transaction, so that a failed step cannot roll back a stored result.
    """
    with _locks[pool_id]:
        while _step(PoolState(pool_id, run_id), wanted):
            pass


def advance_all() -> None:
    """Call `advance` for every pool that has a live batch, an active run or an open stage."""
    busy = Batch.objects.live().values_list("pool", flat=True)
    active = Run.objects.filter(status=Run.Status.ACTIVE).values_list("pool", flat=True)
    testing = Stage.objects.open().values_list("pool", flat=True)
    for pool_id in sorted({*busy, *active, *testing}):
        advance(pool_id)


def could_play_ahead(pool_id: int, run_id: int) -> bool:
    """Return whether the rated run would pair another wave for a waiting worker."""
    pool = PoolState(pool_id, run_id)
    return any(kinds.of(run, wanted=1).is_due(pool) for run in pool.runs)


def games_on_demand(pool_id: int, run_id: int, slots: int) -> int:
    """Return how many more games the run could schedule now, for `slots` worker processes."""
    pool = PoolState(pool_id, run_id)
    return sum(kinds.of(run).games_on_demand(pool, slots) for run in pool.own)


def _step(pool: PoolState, wanted: int) -> bool:
    """Do the next thing that is due in `pool`, and return whether more may be due.

    Streaks of void games come first, then batches to close or open, and then the runs' own steps.
    """
    for run in pool.runs:
        if faults.culprit(run) is not None:
            faults.handle_void_streak(run.pk)
            return True
    if any(_to_move(pool)):
        opened = move_batches(pool.pool_id, pool.run_id)
        # A rated run whose next wave has just been opened needs nothing, unless a worker waits.
        has_next_wave = bool(opened and pool.run_id and opened.run_id == pool.run_id)
        return wanted > 0 or not has_next_wave
    in_turn = [kinds.of(run, wanted if run.pk == pool.run_id else 0) for run in pool.runs]
    for kind in in_turn:
        if kind.run.is_active:
            _explain_wait(kind, pool)
    return any(kind.is_due(pool) and _take_step(kind, pool) for kind in in_turn)


def _take_step(kind: RunKind, pool: PoolState) -> bool:
    """Call the run's `prepare`, then its `step` under the lock. Return whether more may be due.

    If either raises an `ArenaError`, the step is rolled back and the run's `fail` is called.
    """
    try:
        kind.prepare()
        with transaction.atomic():
            kind.run = Run.objects.lock(kind.run.pk)
            more = kind.step(PoolState(pool.pool_id, kind.run.pk, kind.run))
    except ArenaError as error:
        with transaction.atomic():
            return kinds.of(Run.objects.lock(kind.run.pk)).fail(error.notice)
    if kind.successor:
        advance(pool.pool_id, kind.successor.pk)
    return more


def _to_move(pool: PoolState) -> tuple[list[Batch], Batch | None]:
    """Return the batches that are ready to close, and the queued batch to open next, if any.

    Rated batches close strictly in order, so one that cannot close holds back all later ones.
    """
    complete: list[Batch] = []
    holder = None
    for batch in pool.live:
        if batch.rated and holder:
            continue
        if batch.closes_automatically and not vars(batch)["has_unfinished"]:
            complete.append(batch)
        elif batch.rated:
            holder = batch
    return complete, holder if holder and holder.status == Batch.Status.QUEUED else None


@transaction.atomic
def move_batches(pool_id: int, run_id: int | None = None) -> Batch | None:
    """Close the pool's complete batches, and open the queued rated batch that comes next.

    Closing a rated batch applies its Elo changes. A batch that is held for an operator stays open.
    Return the batch that was opened, or None. With `run_id`, look only at the batches that can
    affect that run.
    """
    locked = Pool.objects.lock(pool_id)
    if any(moving := _to_move(PoolState(pool_id, run_id))):
        closing.settle(locked, *moving)
    return moving[1]


def _explain_wait(kind: RunKind, pool: PoolState) -> None:
    """Set an active run's message if it waits for a rated lock that no active run will free.

    If the run is not waiting for such a lock, clear its message.
    """
    run, why = kind.run, Notice("")
    if run.rated and kind.wants_batch() and (holder := _unplayed_holder(pool)):
        stopped = f" of run {holder.run_id}" if holder.run_id else ""
        why = Notice(
            f"Waiting for batch {holder.pk}{stopped}, which holds the rated lock and is not being "
            "played. This run goes on by itself once that batch is closed.",
            batches.closing_remedies(holder),
        )
    before, run.notice = (run.message, run.remedies), why
    if before != (run.message, run.remedies):
        still_active = Run.objects.filter(pk=run.pk, status=Run.Status.ACTIVE)
        still_active.update(message=run.message, remedies=run.remedies)


def _unplayed_holder(pool: PoolState) -> Batch | None:
    """Return the batch that holds the rated lock, if any live rated batch has no active run.

    Return None if every live rated batch belongs to an active run, and so is being played.
    """
    others = {batch.run_id for batch in pool.rated} - {run.pk for run in pool.runs if run.is_active}
    if not others:
        return None
    stopped = Run.objects.filter(pk__in=[id for id in others if id]).exclude(
        status=Run.Status.ACTIVE
    )
    return pool.rated[0] if None in others or stopped.exists() else None
