"""Resume a paused, interrupted or failed run, or hand a scheduled batch to workers."""

from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from matches.experiments.requests import require_priority
from matches.models import Batch, Match, Run
from matches.services.ledger import batches, group_conditions
from matches.services.queue import leases
from matches.services.runs import aborting, kinds, lifecycle, progress
from matches.services.runs.lifecycle import RunOwner
from registry.conditions import Conditions, Given, flag, merge
from registry.errors import ArenaError, ConflictError, InvalidError, NotFoundError, Remedy
from registry.models import Book, Engine, Pool
from registry.services import books, playability
from registry.services.audit import Actor


def find(
    batch_id: int | None = None, run_id: int | None = None, pool: Pool | None = None
) -> Run | Batch:
    """Return the run to resume, or the batch if it belongs to no run yet.

    If neither ID is given, find the only open batch or test, or else the only unfinished run, in
    `pool` if that is given. Raise `NotFoundError` if there is none, and `ConflictError` if there
    are several.
    """
    if batch_id is not None and run_id is not None:
        raise InvalidError("Name a batch or a run, not both.")
    if run_id is not None:
        return Run.objects.numbered(run_id)
    ways = (
        Remedy("name a batch", "resume_batch", batch="BATCH"),
        Remedy("name a test", "resume_run", run="RUN"),
    )
    found = (
        aborting.only_open(pool, *ways) if batch_id is None else Batch.objects.numbered(batch_id)
    )
    if isinstance(found, Batch):
        if not found.run or found.run.status in Run.OVER:
            found.require_live()
        return found.run or found
    if found:
        return found
    unfinished = list((pool.runs if pool else Run.objects).unfinished())
    if not unfinished:
        start = Remedy("start one", "start_run")
        raise NotFoundError("No batch is open and no run is unfinished.", start)
    if len(unfinished) > 1:
        numbers = ", ".join(str(run.pk) for run in unfinished[:20])
        choose = Remedy("choose one", "field", name="run")
        raise ConflictError(f"Several runs are unfinished ({numbers}).", choose)
    return unfinished[0]


def conditions_for(target: Run | Batch, given: Given) -> Conditions:
    """Return the conditions under which `target` is played when it is resumed.

    If it has stored conditions, return those, and raise `ConflictError` if `given` differs from
    them. Otherwise return the pool's conditions with `given` applied.
    """
    if target.conditions is None:
        return playability.resolve(target.pool, given, _players(target))
    stored = Conditions.from_stored(target.conditions)
    for name, value in merge({}, given).items():
        if getattr(stored, name) != value:
            named = "the opening book" if name == "book" else flag(name)
            was = _shown(name, getattr(stored, name))
            raise ConflictError(
                f"{target} is played under its stored conditions, where {named} is {was}, not "
                f"{_shown(name, value)}. Leave it out, or abort and start anew."
            )
    return stored


def _shown(name: str, value: Any) -> str:
    """Return the value of the condition `name` as a message shows it."""
    if value is None:
        return "not set"
    book = Book.objects.filter(pk=value).first() if name == "book" else None
    return book.label if book else str(value)


def resume(
    target: Run | Batch,
    given: Given,
    owner: RunOwner,
    *,
    recover_running: bool = False,
    take_over: bool = False,
    only_if_stopped: bool = False,
    priority: int | None = None,
    actor: Actor,
) -> Run:
    """Make a run active under `owner`, or create a run that plays a batch. Return the run.

    `take_over` says that the run's foreground command is known to be dead. `recover_running`
    implies that, and also requeues the run's running games. `only_if_stopped` refuses a run that is
    already active.

    The run's held batches are released, so complete ones are finalized, unless they are marked
    `keep_open`. A failed run takes back the engines that it had left out.

    Raise `ConflictError` if the run cannot continue. A failed run that fails again at once keeps
    its original cause.
    """
    conditions = conditions_for(target, given)
    books.require_playable(conditions, target.pool.game)
    playability.require_limits_honoured(target.pool, _players(target), conditions)
    stored = target.conditions or group_conditions.resolve(target.pool, given)
    played_under = group_conditions.GroupConditions(target.pool, stored)
    if isinstance(target, Run):
        require_next_batch(target.pk)
    with transaction.atomic():
        if isinstance(target, Batch):
            batch = Batch.objects.lock(target.pk)
            conditions_for(batch, given)  # A claim may have stored some meanwhile.
            played_under.apply(batch)
            run = _hand_over(batch, actor)
        else:
            run = Run.objects.lock(target.pk)
            if only_if_stopped and run.is_active:
                raise ConflictError(f"{run} is active already.")
            _require_free(run, take_over=take_over or recover_running)
        live = list(run.batches.live())
        before = (run.status, run.owner, run.manual, run.priority)
        changes_games = isinstance(target, Batch) or recover_running or any(b.held for b in live)
        if run.rated and not live:
            batches.require_rated_lock(run.pool, may_wait=True)
        if recover_running:
            leases.requeue(run.matches.all())
        run.batches.live().update(held=False)
        cause, remedies = "", run.remedies
        if run.status == Run.Status.FAILED:
            cause = run.message
            run.void_streaks, run.left_out = {}, []
        # A halted manual run returns to its outside controllers, unless a command resumes it.
        # Resuming an active one hands it over to workers.
        run.manual = run.manual and not run.is_active and not owner.owner
        run.activate()
        if priority is not None:
            run.priority = require_priority(priority)
        owner.assign(run)
        run.save()
        detail = f"It was broken. {cause}" if cause else ", ".join(map(str, live)).lower()
        if before != (run.status, run.owner, run.manual, run.priority) or changes_games:
            actor.log("resume", f"run {run.pk}", detail)
    progress.advance(run.pool_id)
    run = Run.objects.get(pk=run.pk)
    if run.status == Run.Status.FAILED:
        if cause:
            failed = Run.objects.filter(pk=run.pk, status=Run.Status.FAILED)
            failed.update(message=cause, remedies=remedies)
        verb = "still cannot" if cause else "could not"
        raise ConflictError(f"{run} {verb} go on. {run.message}", *run.notice.remedies)
    return run


def _players(target: Run | Batch) -> list[Engine]:
    """Return the engines of the unfinished games of `target`."""
    return target.matches.unfinished().players()


def require_next_batch(run_id: int) -> None:
    """Raise `ConflictError` if a halted run has no live batch and could not schedule games."""
    run = Run.objects.get(pk=run_id)
    if run.is_active or run.status in Run.OVER or run.batches.live().exists():
        return
    if run.status == Run.Status.FAILED:
        run.left_out = []
    try:
        kinds.of(run).prepare_to_resume()
    except ArenaError as error:
        raise ConflictError(f"{run} stays {run.shown_status}. {error}", *error.remedies) from None


def _require_free(run: Run, *, take_over: bool) -> None:
    """Raise if `run` is over, or if a live command owns it and `take_over` is False."""
    run.require_transition(Run.Status.ACTIVE)
    if not take_over and Run.objects.filter(pk=run.pk, owner_until__gt=Now()).exists():
        raise ConflictError(
            f"{run} is being played by {run.owner}.",
            Remedy("follow it", "watch_run", run=run.pk),
            Remedy("if that command is dead, take it over", "take_over_run", run=run.pk),
        )


def _hand_over(batch: Batch, actor: Actor) -> Run:
    """Create and return a run for the scheduled `batch`, so that workers will play it."""
    batch.require_live()
    if batch.run:
        follow = Remedy("follow it", "watch_run", run=batch.run_id)
        raise ConflictError(f"{batch} was just handed to workers.", follow)
    scheduled = batch.matches.exclude(status__in=Match.TAKEN_OUT).count()
    batch.run = Run.objects.create(
        pool=batch.pool,
        kind=Run.Kind.BATCH,
        rated=batch.rated,
        games=scheduled,
        scheduled=scheduled,
        played=batch.matches.valid().count(),
        conditions=batch.conditions,
        notes=lifecycle.rated_notes(batch.pool, batch.conditions or {}) if batch.rated else [],
        started_by=actor.name,
    )
    batch.save(update_fields=["run"])
    batch.matches.update(run=batch.run)
    return batch.run
