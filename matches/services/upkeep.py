"""Notices the dead: leases that ran out, and foreground runs whose command is gone."""

from django.db import transaction
from django.db.models.functions import Now

from matches.models import Match, Run
from matches.services import closing, leases, progress
from registry.models import Pool


def sweep() -> None:
    """The poll of workers and controllers. It takes no write lock unless something is due."""
    expire()
    progress.advance_all()


def expire() -> None:
    lapsed = Match.objects.leased().filter(lease_until__lt=Now())
    for match in list(lapsed.only("status", "lease", "worker")):
        if match.status == Match.Status.RUNNING:
            cause = f"{match.worker} stopped renewing its lease."
            leases.fail(match.pk, match.lease, cause, only_if_expired=True)
        else:
            lapsed.filter(pk=match.pk).update(lease_until=None)
    orphaned = Run.objects.filter(status=Run.Status.ACTIVE, owner_until__lt=Now())
    for run in list(orphaned):
        with transaction.atomic():
            Pool.objects.lock(run.pool_id)
            if orphaned.filter(pk=run.pk).exists():
                closing.halt(run, Run.Status.INTERRUPTED, f"Its command, {run.owner}, is gone.")
