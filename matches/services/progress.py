"""`advance`: whatever is due in a pool, done by whichever process comes by.

It follows every result, abort and finalize and is also polled, so no run depends on one process
surviving. Each step looks first without a lock, and again under it.
"""

from django.db import transaction
from django.db.models import Exists, OuterRef

from matches.models import Batch, Gate, Match, Run
from matches.services import booking, closing, faults, judging, waves
from registry.errors import ConflictError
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
            faults.deal_with(run)
            return True
    live = _live(pool_id)
    if _next_to_move(live):
        _move_batches(pool_id)
        return True
    for batch in live:
        if batch.kind == Batch.Kind.GATE:
            gate = Gate.objects.select_related("run").get(batch=batch)
            if judging.is_due(gate):
                judging.step(batch.pk)
    for run in runs:
        if _is_done(run, live) or _is_blocked(run, runs, live):
            _end(run)
            return True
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
def _move_batches(pool_id: int) -> None:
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


def _is_blocked(run: Run, runs: list[Run], live: list[Batch]) -> bool:
    """Whether it waits for a rated lock that no live run is going to free."""
    active = [other.pk for other in runs if other.status == Run.Status.ACTIVE]
    stuck = any(batch.rated and batch.run_id not in active for batch in live)
    return run.rated and run.wants_wave and stuck


@transaction.atomic
def _end(run: Run) -> None:
    pool = Pool.objects.lock(run.pool_id)
    run.refresh_from_db()
    if run.status not in Run.UNFINISHED:
        return
    if _is_done(run, _live(pool.pk)):
        run.stop(Run.Status.FINISHED)
    elif run.rated and run.wants_wave:
        try:
            booking.require_rated_lock(pool, may_wait=True)
        except ConflictError as error:
            run.stop(Run.Status.INTERRUPTED, f"{error} Then go on with `resume --run {run.pk}`.")
