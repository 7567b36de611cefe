"""Paired slots: slots 2n and 2n + 1 of a batch are one opening, played with both colours.

A game that is void or aborted is played again in its slot. Writers hold the pool's lock.
"""

from operator import attrgetter

from matches.models import Batch, Match
from matches.models.match import WHITE_SCORE, MatchQuerySet
from matches.rating.gate import GameScore
from matches.services.ledger import batches, openings
from matches.services.ledger.matchmaking import Pair

MAX_VOIDS = 3


def add_pairs(batch: Batch, sides: Pair, pairs: int, first_slot: int) -> None:
    matches = batches.draft([sides, (sides[1], sides[0])] * pairs)
    for slot, match in enumerate(matches, first_slot):
        match.slot = slot
    if batch.dealt:
        openings.deal(batch, matches)
    batches.append(batch, matches)


def emptied(batch_id: int) -> MatchQuerySet:
    """The games that wait for `refill`."""
    return Match.objects.filter(batch=batch_id, status__in=Match.TAKEN_OUT, slot__isnull=False)


def refill(batch: Batch) -> tuple[list[int], list[Match]]:
    """Returns the slots that got a new game, and the games that were a slot's last allowed void."""
    if not (gone := emptied(batch.pk).select_related("white", "black").locked()):
        return [], []
    replacements = batches.draft([(match.white, match.black) for match in gone])
    hopeless = []
    for old, new in zip(gone, replacements, strict=True):
        voids = old.slot_voids + (old.status == Match.Status.VOID)
        if voids == MAX_VOIDS:
            hopeless.append(old)
        new.slot, new.opening, new.slot_voids = old.slot, old.opening, voids % MAX_VOIDS
        new.setup["seed"], old.slot = old.controller_seed, None
    Match.objects.update_rows(gone, "slot")
    batches.append(batch, replacements)
    return [match.slot or 0 for match in replacements], hopeless


def pair(batch_id: int, first_slot: int) -> list[Match]:
    """A pair's games in order. Empty until both have a valid result."""
    games = Match.objects.filter(batch=batch_id, slot__in=(first_slot, first_slot + 1))
    valid = [match for match in games if match.status in Match.VALID]
    return sorted(valid, key=attrgetter("slot")) if len(valid) == 2 else []


def score(match: Match) -> GameScore:
    """For the first side, which has White in the even slots."""
    slot = match.slot or 0
    own = "black" if slot % 2 else "white"
    white_points = int(2 * WHITE_SCORE[match.result])
    twins = Match.objects.filter(fingerprint=match.fingerprint).values_list("batch", "slot")
    repeat = match.fingerprint is not None and any(
        batch == match.batch_id and other is not None and other < slot for batch, other in twins
    )
    return GameScore(
        half_points=white_points if own == "white" else 2 - white_points,
        repeat=repeat,
        candidate_forfeited=match.fault == own,
        champion_forfeited=match.fault not in ("", own),
    )
