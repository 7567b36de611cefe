"""`advance`: whatever is due in a pool, done by whichever process comes by.

It follows every result, abort and finalize and is also polled, so no run depends on one process
surviving. Each step looks first without a lock, and again under it.
"""

from django.db import transaction

from matches.models import Batch, Match, Run
from matches.services.ledger import batches, closing
from matches.services.runs import faults, kinds
from matches.services.runs.kinds import PoolState, RunKind
from registry.errors import ArenaError, Notice
from registry.models import Pool


def advance(pool_id: int) -> None:
    """Idempotent. Call it outside any transaction, so that it cannot roll back a result."""
    while _step(pool_id):
        pass


def advance_all() -> None:
    busy = Batch.objects.live().values_list("pool", flat=True)
    active = Run.objects.filter(status=Run.Status.ACTIVE).values_list("pool", flat=True)
    for pool_id in sorted({*busy, *active}):
        advance(pool_id)


def _step(pool_id: int) -> bool:
    """Do what is due. True if that may have made something else due."""
    pool = PoolState(pool_id)
    for run in pool.runs:
        if faults.culprit(run) is not None:
            faults.handle_void_streak(run.pk)
            return True
    if _next_to_move(pool):
        move_batches(pool_id)
        return True
    in_turn = [kinds.of(run) for run in pool.runs]
    for kind in in_turn:
        if kind.run.is_active:
            _explain_wait(kind, pool)
    return any(kind.is_due(pool) and _take_step(kind) for kind in in_turn)


def _take_step(kind: RunKind) -> bool:
    try:
        kind.prepare()
        with transaction.atomic():
            kind.run = Run.objects.lock(kind.run.pk)
            return kind.step()
    except ArenaError as error:
        with transaction.atomic():
            return kinds.of(Run.objects.lock(kind.run.pk)).fail(error.notice)


def _next_to_move(pool: PoolState) -> Batch | None:
    """A complete open batch, or the queued one whose turn has come."""
    for batch in pool.live:
        if batch.status == Batch.Status.QUEUED:
            if batch is pool.rated[0]:
                return batch
        elif not (batch.held or batch.closed_by_run or Match.objects.any_unfinished(batch.pk)):
            return batch
    return None


@transaction.atomic
def move_batches(pool_id: int) -> None:
    """Close the complete batches, and open the queued ones whose turn that brings."""
    Pool.objects.lock(pool_id)
    pool = PoolState(pool_id)
    while batch := _next_to_move(pool):
        if batch.status == Batch.Status.QUEUED:
            closing.open_queued(batch)
        else:
            closing.settle(batch)
            pool.live.remove(batch)


def _explain_wait(kind: RunKind, pool: PoolState) -> None:
    """Keep on an active run why it waits for a rated lock that no active run is going to free."""
    run, why = kind.run, Notice("")
    active = {other.pk for other in pool.runs if other.is_active}
    stuck = run.rated and kind.wants_batch() and any(b.run_id not in active for b in pool.rated)
    if stuck and (holder := Batch.objects.rated_lock_holder(run.pool_id)):
        stopped = f" of run {holder.run_id}" if holder.run_id else ""
        why = Notice(
            f"Waiting for batch {holder.pk}{stopped}, which holds the rated lock and is not being "
            "played. This run goes on by itself once that batch is closed.",
            batches.ways_to_close(holder),
        )
    before, run.notice = (run.message, run.remedies), why
    if before != (run.message, run.remedies):
        still_active = Run.objects.filter(pk=run.pk, status=Run.Status.ACTIVE)
        still_active.update(message=run.message, remedies=run.remedies)
