"""Finalizing batches by an operator's decision."""

from collections.abc import Collection

from matches.models import Batch
from matches.services import closing, progress, results
from matches.services.effects import Effects, Mode, recording
from registry.services.audit import Actor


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
                results._require_complete(batch)
                closing.finalize(batch)
                progress.move_batches(batch.pool_id)
            actor.did("finalize", f"batch {batch.pk}")
    return effects
