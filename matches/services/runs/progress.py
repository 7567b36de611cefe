"""`advance`: whatever is due in a pool, done by whichever process comes by.

It follows every result, abort and finalize and is also polled, so no run depends on one process
surviving. Each step looks first without a lock, and again under it.
"""

from django.db import transaction
from django.db.models import Exists, OuterRef

from matches.models import Batch, Gate, Match, Run
from matches.services.ledger import closing
from matches.services.runs import faults, judging, waves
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
    runs = waves.in_turn(pool_id)
    for run in runs:
        if faults.culprits(run):
            faults.handle_void_streak(run)
            return True
    live = _live(pool_id)
    if _next_to_move(live):
        move_batches(pool_id)
        return True
    for batch in live:
        if batch.kind == Batch.Kind.GATE:
            gate = Gate.objects.select_related("run").get(batch=batch)
            if judging.is_due(gate):
                judging.step(batch.pk)
    for run in runs:
        if _is_done(run, live):
            _end(run)
            return True
        if run.status == Run.Status.ACTIVE and run.message != (why := _obstacle(run, runs, live)):
            Run.objects.filter(pk=run.pk, status=Run.Status.ACTIVE).update(message=why)
    return any(waves.is_due(run, runs, live) and waves.schedule_next(run) for run in runs)


def _live(pool_id: int) -> list[Batch]:
    unfinished = Match.objects.filter(batch=OuterRef("pk")).unfinished()
    return list(Batch.objects.live().filter(pool=pool_id).annotate(playing=Exists(unfinished)))


def _next_to_move(live: list[Batch]) -> Batch | None:
    """A complete open batch, or the queued one whose turn has come."""
    first_rated = next((batch for batch in live if batch.rated), None)
    for batch in live:
        if batch.status == Batch.Status.QUEUED:
            if batch is first_rated:
                return batch
        elif not (vars(batch)["playing"] or batch.held or batch.kind == Batch.Kind.GATE):
            return batch
    return None


@transaction.atomic
def move_batches(pool_id: int) -> None:
    """Close the complete batches, and open the queued ones whose turn that brings."""
    Pool.objects.lock(pool_id)
    live = _live(pool_id)
    while batch := _next_to_move(live):
        if batch.status == Batch.Status.QUEUED:
            closing.open_queued(batch)
        else:
            closing.settle(batch)
            live.remove(batch)


def _is_done(run: Run, live: list[Batch]) -> bool:
    ordered = run.kind == Run.Kind.BATCH or (run.kind == Run.Kind.WAVES and run.played >= run.games)
    return ordered and all(batch.run_id != run.pk for batch in live)


def _obstacle(run: Run, runs: list[Run], live: list[Batch]) -> str:
    """Why a run waits for a rated lock that no active run is going to free; else empty."""
    holder = next((batch for batch in live if batch.rated), None)
    active = [other.pk for other in runs if other.status == Run.Status.ACTIVE]
    if not (run.rated and run.wants_wave and holder) or holder.run_id in active:
        return ""
    stopped = f" of run {holder.run_id}" if holder.run_id else ""
    finish = "resume" if vars(holder)["playing"] else "finalize"
    return (
        f"Waiting for batch {holder.pk}{stopped}, which holds the rated lock and is not being "
        f"played. This run goes on by itself after `{finish} {holder.pk}` or "
        f"`abort batch {holder.pk}`."
    )


@transaction.atomic
def _end(run: Run) -> None:
    Pool.objects.lock(run.pool_id)
    run.refresh_from_db()
    if run.status in Run.UNFINISHED and _is_done(run, _live(run.pool_id)):
        run.stop(Run.Status.FINISHED)
