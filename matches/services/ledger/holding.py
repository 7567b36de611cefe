"""Holding a batch open, so that its results can be checked before they are rated."""

from collections.abc import Collection

from matches.models import Batch
from matches.services.runs.effects import Effects, Mode, recording_batches
from registry.errors import ConflictError
from registry.services.audit import Actor


def hold(
    batch_ids: Collection[int], *, undo: bool = False, mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """It lasts whoever reports the last result. Undoing it finalizes a batch that is complete."""
    with recording_batches(batch_ids, mode) as (batches, effects):
        for batch in batches:
            if batch.closed_by_run:
                raise ConflictError(f"{batch} belongs to a test, which only its games can decide.")
            if (batch.keep_open or batch.held) if undo else not batch.keep_open:
                held = batch.held and not undo
                Batch.objects.filter(pk=batch.pk).update(keep_open=not undo, held=held)
                actor.log("undo hold" if undo else "hold batch", f"batch {batch.pk}")
    return effects
