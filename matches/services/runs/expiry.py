"""Notices the dead: leases that ran out, and foreground runs whose command is gone."""

import time
from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Match, Run
from matches.services.queue import leases
from matches.services.runs import kinds, playing
from registry.models import Pool

# The living retry twice a second while the database fails, and API clients every two seconds.
GRACE_SECONDS = 5.0


def expire() -> None:
    """Free what the dead hold. Call it outside any transaction, because it may wait.

    Nobody can renew while the database is down or locked, so a lapsed lease proves nothing until
    its holder has had a working database for a moment.
    """
    lapsed = Match.objects.leased().filter(lease_until__lt=Now())
    found = sorted(
        lapsed.only("pool", "status", "lease", "worker", "started_at"), key=lambda m: m.pk
    )
    overdue = [match for match in found if match.status == Match.Status.RUNNING]
    if len(overdue) < len(found):
        leases.forget(lapsed)
    orphaned = Run.objects.filter(status=Run.Status.ACTIVE, owner_until__lt=Now())
    silent = list(orphaned)
    if not overdue and not silent:
        return
    starts = [match.started_at or timezone.now() for match in overdue]
    starts += [run.created_at for run in silent]
    pool_ids = {match.pool_id for match in overdue} | {run.pool_id for run in silent}
    if not _give_grace(pool_ids, min(starts)):
        return
    # Only a lease's first game counts a failure. See `leases.spare_others`.
    for match in {match.lease: match for match in reversed(overdue)}.values():
        cause = f"{match.worker} stopped renewing its lease."
        leases.spare_others(lapsed, match.pk, match.lease)
        playing.fail(match.pk, match.lease, cause, only_if_expired=True)
    for run in silent:
        with transaction.atomic():
            locked = Run.objects.lock(run.pk)
            if orphaned.filter(pk=run.pk, owner=run.owner).exists():
                kinds.of(locked).halt(Run.Status.INTERRUPTED, gone(run.owner))


def gone(owner: str) -> str:
    """The message of a run that was interrupted because its command fell silent."""
    return f"Its command, {owner}, is gone."


def _give_grace(pool_ids: Collection[int], oldest: datetime) -> bool:
    """Wait for the living to renew. False if the database held them up again meanwhile."""
    _await_writes(pool_ids)
    # A short lease is not waited for longer than it has been held.
    grace = min(GRACE_SECONDS, max((timezone.now() - oldest).total_seconds(), 0))
    time.sleep(grace)
    return _await_writes(pool_ids) < GRACE_SECONDS / 2


def _await_writes(pool_ids: Collection[int]) -> float:
    """The seconds until these pools could be written to. A locked SQLite still answers reads."""
    started = time.monotonic()
    with transaction.atomic():
        for pool_id in sorted(pool_ids):
            Pool.objects.lock(pool_id)
    return time.monotonic() - started
