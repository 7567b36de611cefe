"""A claimed match until it has a result: renewing its lease, giving it back, losing it."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from django.db import transaction
from django.db.models import Case, F, QuerySet, Value, When
from django.db.models.functions import Now

from matches.models import Match, Result
from matches.services.ledger import results
from registry.errors import ConflictError, Remedy
from registry.games.outcomes import Termination
from registry.inputs.text import storable
from registry.models import Pool
from registry.services.audit import Actor

MAX_FAILURES = 3


def holding(lease: str, worker: str, match_ids: Collection[int]) -> list[int]:
    """Return those of these matches that the worker still holds under this lease."""
    rows = Match.objects.filter(pk__in=match_ids).values_list("pk", "status", "lease", "worker")
    return sorted(id for id, *state in rows if state == [Match.Status.RUNNING, lease, worker])


def require_own(match: Match, lease: str) -> None:
    """Refuse a lease that neither holds the match nor gave it its result. It takes no lock."""
    if match.lease != lease or match.status == Match.Status.ABORTED:
        raise results.lost_lease(match)


def renew(match_id: int, lease: str) -> None:
    """Raises LostLeaseError when the holder must stop."""
    if not renew_all(lease, [match_id], {}):
        raise results.lost_lease(Match.objects.numbered(match_id))


def renew_all(lease: str, match_ids: Collection[int], positions: Mapping[int, str]) -> int:
    """Renew the lease for these matches, and return how many of them it holds."""
    shown = Case(
        *(When(pk=id, then=Value(text)) for id, text in positions.items()), default=Value("")
    )
    return _update(_held(lease, *match_ids), lease_until=Now() + F("lease_length"), position=shown)


def release(match_id: int, lease: str) -> None:
    """Give a match back unplayed. That is no failure."""
    if not release_all(lease, [match_id]):
        raise results.lost_lease(Match.objects.numbered(match_id))


def release_all(lease: str, match_ids: Collection[int]) -> int:
    return requeue(_held(lease, *match_ids))


def fail(match_id: int, lease: str, cause: str, *, only_if_expired: bool = False) -> Match | None:
    """Schedule a match again after its worker failed. The third time, void it and return it."""
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        held = _held(lease, match_id)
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
        results.store([results.Entry(match, void, results.record_of(match_id, void))])
    return match


def spare_others(among: QuerySet[Match], first: int, lease: str) -> None:
    """Give back all games of a dead holder's lease but the first, which is to count the failure.

    That one is then played alone. So a game that kills its worker comes to the front in the end,
    and the games that shared its lease are not voided with it.
    """
    requeue(among.filter(lease=lease).exclude(pk=first))


def prolong(matches: QuerySet[Match], by: timedelta) -> None:
    """Give holders that had no way to renew their leases this long to do so."""
    ending = matches.filter(status=Match.Status.RUNNING, lease_until__lt=Now() + by)
    _update(ending, lease_until=Now() + by)


def forget(matches: QuerySet[Match]) -> None:
    """End the leases of matches that were taken out of play."""
    _update(matches.exclude(status=Match.Status.RUNNING), lease_until=None)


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
    return _update(
        matches.filter(status=Match.Status.RUNNING),
        status=Match.Status.SCHEDULED,
        worker="",
        lease="",
        lease_until=None,
        started_at=None,
        position="",
    )


@transaction.atomic
def _update(matches: QuerySet[Match], **values: object) -> int:
    """Update the matches, and return their number.

    Several matches are updated under their pools' locks. Otherwise PostgreSQL may lock their rows
    in another order than a `stop` does, and the two would deadlock.
    """
    if len(pool_ids := list(matches.values_list("pool", flat=True))) > 1:
        for pool_id in sorted(set(pool_ids)):
            Pool.objects.lock(pool_id)
    return matches.update(**values)


def _held(lease: str, *match_ids: int) -> QuerySet[Match]:
    return Match.objects.filter(pk__in=match_ids, lease=lease, status=Match.Status.RUNNING)
