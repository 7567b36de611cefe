"""Finalizing batches by an operator's decision."""

from collections.abc import Collection

from matches.models import Batch
from matches.services.ledger import batches, closing
from matches.services.runs import progress
from matches.services.runs.effects import Effects, Mode, recording_batches
from registry.errors import ConflictError, Remedy
from registry.inputs.text import count
from registry.services.audit import Actor


def finalize_batches(
    batch_ids: Collection[int], *, mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """All or none, oldest first. Complete waves that are queued behind one follow it."""
    with recording_batches(batch_ids, mode) as (chosen, effects):
        for batch in chosen:
            batch.refresh_from_db()
            if batch.status in Batch.LIVE:
                _require_complete(batch)
                closing.finalize(batch)
                progress.move_batches(batch.pool_id)
            actor.log("finalize", f"batch {batch.pk}")
    return effects


def _require_complete(batch: Batch) -> None:
    if batch.closed_by_run:
        cause = f"{batch} belongs to a test, which only its games can decide."
        raise ConflictError(cause, *batches.ways_to_close(batch))
    if batch.status == Batch.Status.QUEUED:
        raise ConflictError(f"{batch} is queued. It is finalized after the batches before it.")
    if left := batch.matches.unfinished().count():
        raise ConflictError(
            f"{batch} has {count(left, 'unfinished match')}.",
            Remedy("report them", "report"),
            Remedy("play them", "resume_batch", batch=batch.pk),
            Remedy("take them out", "abort_matches"),
        )
