"""Finalizing batches by an operator's decision."""

from collections.abc import Collection

from matches.models import Batch
from matches.services.ledger import closing
from matches.services.runs import progress
from matches.services.runs.effects import Effects, Mode, recording
from registry.errors import ConflictError
from registry.services.audit import Actor
from registry.text import count


def finalize_batches(
    batch_ids: Collection[int], *, mode: Mode = Mode.APPLY, actor: Actor
) -> Effects:
    """All or none, oldest first. Complete waves that are queued behind one follow it."""
    batches = [Batch.objects.numbered(batch_id) for batch_id in sorted(set(batch_ids))]
    with recording([batch.pool_id for batch in batches], mode) as effects:
        for batch in batches:
            batch.refresh_from_db()
            batch.require_live()
        for batch in batches:
            batch.refresh_from_db()
            if batch.status in Batch.LIVE:
                _require_complete(batch)
                closing.finalize(batch)
                progress.move_batches(batch.pool_id)
            actor.log("finalize", f"batch {batch.pk}")
    return effects


def _require_complete(batch: Batch) -> None:
    if batch.kind == Batch.Kind.GATE:
        raise ConflictError(
            f"{batch} belongs to a gate, which only its games can decide. Go on with "
            f"`resume {batch.pk}` or drop it with `abort batch {batch.pk}`."
        )
    if batch.status == Batch.Status.QUEUED:
        raise ConflictError(f"{batch} is queued. It is finalized after the batches before it.")
    if left := batch.matches.unfinished().count():
        raise ConflictError(
            f"{batch} has {count(left, 'unfinished match')}. Report them, play them with "
            f"`resume {batch.pk}`, or take them out with `abort match`."
        )
