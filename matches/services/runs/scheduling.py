"""Schedule batches for outside controllers, which are programs that play and report matches."""

from dataclasses import dataclass

from django.db import transaction

from matches.models import Batch, Match
from matches.services.ledger import batches, group_conditions, matchmaking
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import expiry
from registry.conditions import Given
from registry.errors import Notice, Remedy
from registry.inputs.text import count, storable
from registry.models import Pool
from registry.services import playability
from registry.services.audit import Actor


@dataclass(frozen=True)
class Plan:
    """The matches that were scheduled or suggested, with notices for the user."""

    matches: list[Match]
    notices: list[str | Notice]
    batch: Batch | None = None
    """The saved batch, or None for a suggestion."""


def suggest(request: GamesRequest) -> Plan:
    """Return the unsaved matches that `schedule` would make now. This writes nothing.

    The matches have no openings, and the rated lock is not checked.
    """
    pairs = matchmaking.propose(request.find_pool(), request)
    return Plan(batches.draft(pairs), _shortfall(request, len(pairs)))


def schedule(
    request: GamesRequest, given: Given, *, note: str = "", keep_open: bool = False, actor: Actor
) -> Plan:
    """Save a batch of matches for outside controllers, and return it in a `Plan`.

    Workers do not play the batch unless it is resumed. If `given` is empty, it stores no conditions
    until it is first played. With `keep_open`, only an operator can finalize it. The engines'
    `max_parallel` may allow fewer games than requested. Raise `ConflictError` for rated games if
    the pool has an open rated batch or an active rated run.
    """
    pool = request.find_pool()
    playability.resolve(pool, given, pool.engines.eligible(rated=request.rated))
    conditions = group_conditions.GroupConditions(pool, group_conditions.resolve(pool, given))
    batch = Batch(note=storable(note), keep_open=keep_open, **conditions.fields)
    if not given:
        batch.conditions = None
    expiry.expire()
    if request.rated:
        batches.require_rated_lock(pool, may_wait=False)
    while True:
        proposed = matchmaking.propose(pool, request)
        if request.rated:
            batches.require_unchanged(proposed)
        with transaction.atomic():
            Pool.objects.lock(pool.pk)
            if request.rated:
                batches.require_rated_lock(pool, may_wait=False)
            if waves := matchmaking.refreshed([proposed], rated=request.rated):
                matches, notices = batches.open_batches([batch], [request], waves)
                detail = count(len(matches), f"{batch.ledger} match")
                actor.log("schedule", f"batch {batch.pk}", detail, reason=note)
                return Plan(matches, [*_shortfall(request, len(matches)), *notices], batch)


def plan_of(batch: Batch) -> Plan:
    """Return the `Plan` that `schedule` returned for `batch`, but without its notices."""
    matches = batch.matches.select_related("white", "black").order_by("ordinal")
    return Plan(list(matches), [], batch)


def _shortfall(request: GamesRequest, games: int) -> list[str | Notice]:
    """Return a notice if only `games` of the requested games could be paired, or else []."""
    if games == request.games:
        return []
    text = f"Only {games} of {request.games} games fit the engines' caps."
    return [Notice(text, (Remedy("change an engine's cap", "field", name="max_parallel"),))]
