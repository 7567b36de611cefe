"""An operator's actions on batches: finalize them, or hold them open."""

from collections.abc import Collection

from matches.models import Batch
from matches.services.ledger import closing
from matches.services.runs import progress
from matches.services.runs.effects import Effects, Mode, recording_batches
from registry.errors import ConflictError, Remedy
from registry.inputs.text import count
from registry.services.audit import Actor


def finalize_batches(
    batch_ids: Collection[int], *, mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Finalize these batches, oldest first, which applies the Elo changes of the rated ones.

    Complete waves that are queued behind a batch are finalized with it. If any batch has unfinished
    matches or is still queued, raise `ConflictError` and change nothing.
    """
    with recording_batches(batch_ids, mode) as (chosen, effects):
        for batch in chosen:
            batch.refresh_from_db()
            if batch.status in Batch.LIVE:
                _require_complete(batch)
                closing.finalize(batch)
                progress.move_batches(batch.pool_id)
            actor.log("finalize", f"batch {batch.pk}")
    return effects


def hold(
    batch_ids: Collection[int], *, undo: bool = False, mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """Keep batches open after their last result, until an operator finalizes them.

    With `undo`, release the hold. A batch that is complete is then finalized at once.
    """
    with recording_batches(batch_ids, mode) as (batches, effects):
        for batch in batches:
            would_change = (batch.keep_open or batch.held) if undo else not batch.keep_open
            if would_change:
                held = batch.held and not undo
                Batch.objects.filter(pk=batch.pk).update(keep_open=not undo, held=held)
                actor.log("undo hold" if undo else "hold batch", f"batch {batch.pk}")
    return effects


def _require_complete(batch: Batch) -> None:
    if batch.status == Batch.Status.QUEUED:
        raise ConflictError(f"{batch} is queued. It is finalized after the batches before it.")
    if left := batch.matches.unfinished().count():
        raise ConflictError(
            f"{batch} has {count(left, 'unfinished match')}.",
            Remedy("report them", "report"),
            Remedy("play them", "resume_batch", batch=batch.pk),
            Remedy("take them out", "abort_matches"),
        )
