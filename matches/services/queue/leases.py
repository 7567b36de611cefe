"""A claimed match until it has a result: renewing its lease, giving it back, losing it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from matches.models import Match, Result
from matches.services.ledger import results
from registry.errors import ConflictError, Remedy
from registry.games.outcomes import Termination
from registry.inputs.text import storable
from registry.services.audit import Actor

MAX_FAILURES = 3


def is_held(match_id: int, lease: str) -> bool:
    return Match.objects.is_held(match_id, lease)


def require_own(match: Match, lease: str) -> None:
    """Refuse a lease that neither holds the match nor gave it its result. It takes no lock."""
    if match.lease != lease or match.status == Match.Status.ABORTED:
        raise results.lost_lease(match)


def renew(match_id: int, lease: str, position: str = "") -> None:
    """Raises LostLeaseError when the holder must stop."""
    if not _held(match_id, lease).update(lease_until=Now() + F("lease_length"), position=position):
        raise results.lost_lease(Match.objects.numbered(match_id))


def release(match_id: int, lease: str) -> None:
    """Give a match back unplayed. That is no failure."""
    if not requeue(_held(match_id, lease)):
        raise results.lost_lease(Match.objects.numbered(match_id))


def fail(match_id: int, lease: str, cause: str, *, only_if_expired: bool = False) -> Match | None:
    """Schedule a match again after its worker failed. The third time, void it and return it."""
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        held = _held(match_id, lease)
        if not (held.filter(lease_until__lt=Now()) if only_if_expired else held).exists():
            return None
        held.update(failures=match.failures + 1, reason=storable(cause))
        if match.failures + 1 < MAX_FAILURES:
            requeue(held)
            return None
        held.update(lease="")
        match.lease_until = None
        reason = f"{MAX_FAILURES} attempts to play it failed. The last: {cause}"
        void = results.Report(Result.VOID, reason=reason, termination=Termination.WORKER_FAILURE)
        results.store(match, void)
    return match


def prolong(matches: QuerySet[Match], by: timedelta) -> None:
    """Give holders that had no way to renew their leases this long to do so."""
    ending = matches.filter(status=Match.Status.RUNNING, lease_until__lt=Now() + by)
    ending.update(lease_until=Now() + by)


def reset_running(match_id: int, *, reason: str = "", actor: Actor) -> Match:
    """Take a match from whoever plays it and schedule it again."""
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        if match.status != Match.Status.RUNNING:
            pending = Remedy("see which ones are", "list_pending")
            raise ConflictError(f"{match} is {match.status}, not running.", pending)
        requeue(Match.objects.filter(pk=match_id))
        actor.log("reset running", f"match {match_id}", f"taken from {match.worker}", reason=reason)
    return match


def requeue(matches: QuerySet[Match]) -> int:
    return matches.filter(status=Match.Status.RUNNING).update(
        status=Match.Status.SCHEDULED,
        worker="",
        lease="",
        lease_until=None,
        started_at=None,
        position="",
    )


def _held(match_id: int, lease: str) -> QuerySet[Match]:
    return Match.objects.filter(pk=match_id, lease=lease, status=Match.Status.RUNNING)
