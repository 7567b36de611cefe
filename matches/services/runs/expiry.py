"""Clean up after dead processes: expired leases, and foreground runs whose command has died."""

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

# How long the holders of expired leases get to renew them. While the database fails, live workers
# retry twice a second, and API clients every two seconds.
GRACE_SECONDS = 5.0


def expire() -> None:
    """Requeue the games of expired leases, and interrupt the runs of dead foreground commands.

    The first game of each such lease counts a failure, and is voided at its third.

    Nobody can renew a lease while the database is down or locked, so an expired lease proves
    nothing until its holder has had a working database for a moment. This function waits for that
    moment, so call it outside any transaction.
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
    # Only a lease's first game counts a failure. See `leases.requeue_all_but_first`.
    for match in {match.lease: match for match in reversed(overdue)}.values():
        cause = f"{match.worker} stopped renewing its lease."
        leases.requeue_all_but_first(lapsed, match.pk, match.lease)
        playing.fail(match.pk, match.lease, cause, only_if_expired=True)
    for run in silent:
        with transaction.atomic():
            locked = Run.objects.lock(run.pk)
            if orphaned.filter(pk=run.pk, owner=run.owner).exists():
                kinds.of(locked).halt(Run.Status.INTERRUPTED, gone_message(run.owner))


def gone_message(owner: str) -> str:
    """Return the message for a run that is interrupted because its command `owner` seems dead."""
    return f"Its command, {owner}, is gone."


def _give_grace(pool_ids: Collection[int], oldest: datetime) -> bool:
    """Sleep so that live holders can renew their leases. Return whether they had the chance.

    False means that the database was blocked again. `oldest` is when the oldest lease began.
    """
    _await_writes(pool_ids)
    # The wait is never longer than the oldest lease has been held, so short leases expire quickly.
    grace = min(GRACE_SECONDS, max((timezone.now() - oldest).total_seconds(), 0))
    time.sleep(grace)
    return _await_writes(pool_ids) < GRACE_SECONDS / 2


def _await_writes(pool_ids: Collection[int]) -> float:
    """Wait until these pools can be locked, and return how many seconds that took.

    A read would not show the delay, because a locked SQLite database still answers reads.
    """
    started = time.monotonic()
    with transaction.atomic():
        for pool_id in sorted(pool_ids):
            Pool.objects.lock(pool_id)
    return time.monotonic() - started
