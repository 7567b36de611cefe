"""Batches for outside controllers."""

from dataclasses import dataclass

from django.db import transaction

from matches.models import Batch, Match
from matches.services import booking, matchmaking, upkeep
from matches.services.matchmaking import Request
from registry.conditions import Conditions, Given
from registry.models import Pool
from registry.services import books
from registry.services.audit import Actor
from registry.text import count, storable


@dataclass(frozen=True)
class Plan:
    matches: list[Match]
    notices: list[str]
    batch: Batch | None = None


def suggest(request: Request) -> Plan:
    """The matches that `schedule` would make now. Writes nothing."""
    pairs = matchmaking.propose(request.find_pool(), request).pairs
    return Plan(booking.draft(pairs), _shortfall(request, len(pairs)))


def schedule(request: Request, given: Given, *, note: str = "", actor: Actor) -> Plan:
    """Make a batch that workers leave alone. With no conditions given, it stores none yet."""
    pool = request.find_pool()
    conditions = Conditions.resolve(pool.conditions, given)
    books.require_playable(conditions, pool.game)
    book = books.for_conditions(conditions, pool.game)
    dealt = bool(book or pool.game)
    upkeep.expire()
    if request.rated:
        booking.require_rated_lock(pool, may_wait=False)
    proposal = matchmaking.propose(pool, request)
    if request.rated:
        booking.require_unchanged(proposal.pairs)
    with transaction.atomic():
        pool = Pool.objects.lock(pool.pk)
        pairs = matchmaking.propose(pool, request, earlier=proposal).pairs
        if request.rated:
            booking.require_rated_lock(pool, may_wait=False)
            booking.require_unchanged(pairs)
        stored = conditions.stored() if given else None
        batch = Batch(pool=pool, note=storable(note), conditions=stored, book=book, dealt=dealt)
        matches, notices = booking.open_batch(batch, request, pairs)
        detail = count(len(matches), f"{batch.ledger} match")
        actor.did("schedule", f"batch {batch.pk}", detail, reason=note)
    return Plan(matches, _shortfall(request, len(matches)) + notices, batch)


def _shortfall(request: Request, games: int) -> list[str]:
    if games == request.games:
        return []
    return [f"Only {games} of {request.games} games fit the engines' caps (--max-parallel)."]
