"""Renewing, releasing and revoking the leases of claimed matches that have no result yet.

A lease is a worker's or a controller's hold on running matches. The `lease` arguments here are its
token. When a lease expires, its matches are scheduled again.
"""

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
"""A match is voided when this many attempts to play it have failed."""


def holding(lease: str, worker: str, match_ids: Collection[int]) -> list[int]:
    """Return the IDs among `match_ids` that `worker` still holds under `lease`, sorted."""
    rows = Match.objects.filter(pk__in=match_ids).values_list("pk", "status", "lease", "worker")
    return sorted(id for id, *state in rows if state == [Match.Status.RUNNING, lease, worker])


def require_own(match: Match, lease: str) -> None:
    """Raise LostLeaseError unless `lease` holds `match` or has reported its result.

    An aborted match always raises. This check takes no lock.
    """
    if match.lease != lease or match.status == Match.Status.ABORTED:
        raise results.lost_lease(match)


def renew(match_id: int, lease: str) -> None:
    """Extend the lease on one match by the lease's length.

    Raise LostLeaseError if `lease` does not hold the match, in which case its holder must stop.
    """
    if not renew_all(lease, [match_id], {}):
        raise results.lost_lease(Match.objects.numbered(match_id))


def renew_all(lease: str, match_ids: Collection[int], positions: Mapping[int, str]) -> int:
    """Extend the lease on these matches, and return how many of them it still holds.

    `positions` maps a match's ID to its current board position, for display. The stored position of
    the other matches is cleared.
    """
    shown = Case(
        *(When(pk=id, then=Value(text)) for id, text in positions.items()), default=Value("")
    )
    return _update(_held(lease, *match_ids), lease_until=Now() + F("lease_length"), position=shown)


def release(match_id: int, lease: str) -> None:
    """Put an unplayed match back in the queue, without counting a failure.

    Raise LostLeaseError if `lease` does not hold the match.
    """
    if not release_all(lease, [match_id]):
        raise results.lost_lease(Match.objects.numbered(match_id))


def release_all(lease: str, match_ids: Collection[int]) -> int:
    """Put the matches that `lease` holds among `match_ids` back in the queue. Return how many."""
    return requeue(_held(lease, *match_ids))


def fail(match_id: int, lease: str, cause: str, *, only_if_expired: bool = False) -> Match | None:
    """Count a failed attempt to play a match, and put the match back in the queue.

    At `MAX_FAILURES` failures the match is voided instead, and returned. In every other case the
    result is None. Nothing changes if `lease` does not hold the match, or if `only_if_expired` is
    set and the lease has not expired.
    """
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


def requeue_all_but_first(among: QuerySet[Match], first: int, lease: str) -> None:
    """Requeue the matches of a dead holder's `lease` in `among`, except the one with ID `first`.

    The caller counts the failure against `first`, which then gets a lease of its own. A game that
    kills its worker thus ends up being played alone, and the games that shared its lease are not
    voided with it.
    """
    requeue(among.filter(lease=lease).exclude(pk=first))


def prolong(matches: QuerySet[Match], by: timedelta) -> None:
    """Make the leases of the running `matches` last for at least `by` from now.

    This is for holders that had no way to renew, as when the site was down.
    """
    ending = matches.filter(status=Match.Status.RUNNING, lease_until__lt=Now() + by)
    _update(ending, lease_until=Now() + by)


def forget(matches: QuerySet[Match]) -> None:
    """Clear the leases of those `matches` that are not running, such as aborted ones.

    Their engines then stop counting against their `max_parallel`.
    """
    _update(matches.exclude(status=Match.Status.RUNNING), lease_until=None)


def reset_running(match_id: int, *, reason: str = "", actor: Actor) -> Match:
    """Take a running match from its holder and put it back in the queue, as `actor` asks.

    Return the match as it was before. Raise ConflictError if it is not running.
    """
    with transaction.atomic():
        match = Match.objects.lock(match_id)
        if match.status != Match.Status.RUNNING:
            pending = Remedy("see which ones are", "list_pending")
            raise ConflictError(f"{match} is {match.status}, not running.", pending)
        requeue(Match.objects.filter(pk=match_id))
        actor.log("reset running", f"match {match_id}", f"taken from {match.worker}", reason=reason)
    return match


def requeue(matches: QuerySet[Match]) -> int:
    """Put the running ones of `matches` back in the queue, and return how many there were."""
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
    """Set `values` on `matches`, and return how many rows were updated.

    Several matches are updated under their pools' locks. Otherwise PostgreSQL may lock their rows
    in a different order than a `stop` does, and the two would deadlock.
    """
    if len(pool_ids := list(matches.values_list("pool", flat=True))) > 1:
        for pool_id in sorted(set(pool_ids)):
            Pool.objects.lock(pool_id)
    return matches.update(**values)


def _held(lease: str, *match_ids: int) -> QuerySet[Match]:
    return Match.objects.filter(pk__in=match_ids, lease=lease, status=Match.Status.RUNNING)
