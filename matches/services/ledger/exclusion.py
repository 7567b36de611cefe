"""Taking finalized games out of the fitted ratings, and putting them back. Elo is not changed."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from django.db import transaction

from matches.models import Match, bulk
from matches.services.ledger import repeats, tallies
from registry.errors import ConflictError, InvalidError, Remedy
from registry.inputs.text import count, storable
from registry.models import Pool
from registry.services.audit import Actor


@transaction.atomic
def exclude(
    match_ids: Sequence[int] = (),
    *,
    worker: str | None = None,
    whole_host: bool = True,
    pool: Pool | None = None,
    undo: bool = False,
    reason: str,
    actor: Actor,
) -> int:
    """Exclude finalized games from the fit, or put them back with `undo`. Return how many changed.

    The games are `match_ids`, and all that `worker` played, in `pool` if one is given. With
    `whole_host`, `worker` may also be a host's name, which selects all workers on that host.
    `reason` is required, and is stored with each excluded game. Raise ConflictError, and change
    nothing, if a named match is not finalized with a valid result, or if no game is found.
    """
    if not reason.strip():
        raise InvalidError("Say why: the reason is kept with each game.")
    if not match_ids and not worker:
        raise InvalidError("Name the matches, or the worker that played them.")
    named = [Match.objects.numbered(match_id) for match_id in match_ids]
    for match in named:
        _require_completed(match)
    found = {(match.pool_id, match.pk) for match in named}
    if worker:
        games = Match.objects.filter(worker=worker)
        if whole_host:
            games |= Match.objects.filter(worker__startswith=f"{worker}:")
        if pool:
            games = games.filter(pool=pool)
        found.update(games.finalized().values_list("pool", "pk"))
    if not found:
        names = Remedy("see who played", "command", words="history --json")
        raise ConflictError(f"{worker} played no finalized game.", names)

    changed = 0
    for pool_id, group in groupby(sorted(found), itemgetter(0)):
        locked = Pool.objects.lock(pool_id)
        for some in bulk.in_parts(Match.objects.all(), "pk", (pk for _, pk in group)):
            matches = [match for match in some.locked() if bool(match.exclusion) == undo]
            with tallies.updating(matches):
                for match in matches:
                    match.exclusion = "" if undo else storable(reason)
                bulk.update(matches, "exclusion")
            repeats.review(locked, repeats.fingerprints(matches))
            changed += len(matches)
    subject = f"worker {worker}" if worker else f"match {', '.join(map(str, match_ids))}"
    if changed:
        action = "undo exclude" if undo else "exclude"
        actor.log(action, subject, count(changed, "game"), reason=reason)
    return changed


def _require_completed(match: Match) -> None:
    """Raise ConflictError unless `match` has a valid result and is finalized."""
    cause = f"{match} is {match.status}, not a finalized game."
    if match.status in Match.TAKEN_OUT:
        raise ConflictError(f"{cause} It is in no rating.")
    if match.is_open:
        if match.status == Match.Status.COMPLETED:
            cause = f"{match} is a game of {match.place}, which has not ended."
        raise ConflictError(cause, Remedy("take it out", "abort_match", match=match.pk))
