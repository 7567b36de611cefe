"""Stop a run early with the games that it has, or extend a finished experiment."""

from django.db import transaction

from matches.experiments.requests import require_pairs
from matches.experiments.strength_requests import require_within_limit
from matches.models import Run
from matches.services.runs import kinds, progress, stages
from matches.services.runs.effects import Effects, Mode, recording
from matches.services.runs.lifecycle import RunOwner
from registry.inputs.text import count
from registry.services import artifacts
from registry.services.audit import Actor


def stop(run_id: int, *, reason: str = "", mode: Mode = Mode.APPLY, actor: Actor) -> Effects:
    """Finish a run early, and return the effects on the ledger.

    Unfinished games are aborted. Games that have a result count, and are rated if the run is.
    Batches that an operator was holding open are released. A tuning also registers its engine if
    one was asked for, or fails instead of finishing if its games cannot be trusted.
    """
    kind = kinds.of(Run.objects.numbered(run_id))
    kind.prepare_to_stop()
    with recording([kind.run.pool_id], mode) as effects:
        kind.run = run = Run.objects.lock(run_id)
        run.require_transition(Run.Status.FINISHED)
        run.stopped_early = True
        run.save(update_fields=["stopped_early"])
        effects.take_out(run.matches.unfinished().locked(), "its run was stopped")
        run.batches.live().update(held=False, keep_open=False)
        progress.move_batches(run.pool_id)
        actor.log("stop run", f"run {run_id}", f"{run.done()} kept", reason=reason)
        kind.stop_now(f"Stopped by {actor.name}{f': {reason}' if reason else ''}".rstrip(".") + ".")
    return effects


def extend(run_id: int, games: int, owner: RunOwner, *, actor: Actor) -> Run:
    """Reopen a finished experiment for `games` more games, and return its run.

    Its verdict is cleared, and it continues from its state. If a tuning gets more tuning games, the
    tests that followed start again. A fixed-length test may get more than `games`, with a note that
    says so. Raise `ConflictError` if the run cannot be extended, as when a comparison has passed or
    failed.
    """
    require_pairs(games)
    require_within_limit(games)
    run = Run.objects.numbered(run_id)
    kinds.of(run).require_extendable()
    artifacts.require_unchanged(stages.engines(run.stage).values())
    with transaction.atomic():
        kind = kinds.of(run := Run.objects.lock(run_id))
        if games < (fewest := kind.require_extendable()):
            run.note(
                f"{run} gets {count(fewest, 'more game')}, not {games:,}, because its verdict "
                f"needs all of its {count(run.stage.games, 'game')}."
            )
            games = fewest
        run.reopen(games)
        run.batch_size, run.fits_workers = owner.jobs, owner.standing
        run.manual = run.manual and not owner.owner
        owner.assign(run)
        run.save()
        kind.extend(games)
        actor.log("extend", str(run).lower(), f"by {count(games, 'game')}")
    return Run.objects.get(pk=run_id)
