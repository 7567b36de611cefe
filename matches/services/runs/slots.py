"""Paired slots: slots 2n and 2n + 1 of a batch are one opening, played with both colours.

A game that is void or aborted is played again in its slot. Writers hold the pool's lock.
"""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from matches.models import Batch, Match
from matches.models.match import WHITE_SCORE
from matches.rating.gate import GameScore
from matches.services.ledger import batches, openings
from matches.services.ledger.matchmaking import Pair
from registry.games.outcomes import BLACK, OUT_OF_TIME, SIDES, WHITE

MAX_VOIDS = 3


def draft_pairs(sides: Pair, pairs: int, roles: tuple[str, str] | None = None) -> list[Match]:
    """With `roles`, the sides play as these objects have them, and not as they are registered."""
    matches = batches.draft([sides, (sides[1], sides[0])] * pairs)
    if roles:
        for number, match in enumerate(matches):
            match.altered = True
            for side, role in zip(colours(number), roles, strict=True):
                match.setup[side]["role"] = role
    return matches


def colours(slot: int) -> tuple[str, str]:
    """Of the first side and of the second."""
    return (BLACK, WHITE) if slot % 2 else (WHITE, BLACK)


def fill(batch: Batch, matches: Sequence[Match], first_slot: int) -> None:
    for slot, match in enumerate(matches, first_slot):
        match.slot = slot
    if batch.dealt:
        openings.deal(batch, matches)
    batches.append(batch, matches)


def refill(batch: Batch) -> tuple[list[int], list[Match]]:
    """Returns the slots that got a new game, and the games that were a slot's last allowed void."""
    if not Match.objects.any_emptied(batch.pk):
        return [], []
    emptied = batch.matches.filter(status__in=Match.TAKEN_OUT, slot__isnull=False)
    gone = emptied.select_related("white", "black").locked()
    replacements = replays(gone)
    batches.append(batch, replacements)
    hopeless = [old for old in gone if is_last_void(old)]
    return [match.slot or 0 for match in replacements], hopeless


def is_last_void(match: Match) -> bool:
    return match.status == Match.Status.VOID and match.slot_voids + 1 == MAX_VOIDS


def replays(gone: Sequence[Match]) -> list[Match]:
    """Unsaved games that take the slots and the openings of these."""
    replacements = batches.draft([(match.white, match.black) for match in gone])
    for old, new in zip(gone, replacements, strict=True):
        voids = old.slot_voids + (old.status == Match.Status.VOID)
        new.slot, new.opening, new.slot_voids = old.slot, old.opening, voids % MAX_VOIDS
        if old.altered:
            new.altered = True
            new.setup = {s: old.setup[s] | {"seed": new.setup[s]["seed"]} for s in SIDES}
        new.setup["seed"], old.slot = old.controller_seed, None
    Match.objects.update_rows(gone, "slot")
    return replacements


def pair(batch_ids: Sequence[int], first_slot: int) -> list[Match]:
    """A pair's games in order. Empty until both have a valid result."""
    games = Match.objects.in_pair(batch_ids, first_slot) if batch_ids else []
    valid = [match for match in games if match.status in Match.VALID]
    return sorted(valid, key=attrgetter("slot")) if len(valid) == 2 else []


def pairs_from(batch_ids: Sequence[int], first_slot: int) -> list[list[Match]]:
    """The complete pairs from this slot on, whatever gaps lie between them."""
    games = Match.objects.filter(batch__in=batch_ids, slot__gte=first_slot).valid().order_by("slot")
    grouped = (list(two) for _, two in groupby(games, lambda match: (match.slot or 0) // 2))
    return [two for two in grouped if len(two) == 2]


def close_gaps(batch_id: int, first_slot: int) -> None:
    """Move the complete pairs up, in a batch that gets no more results."""
    games = [match for two in pairs_from([batch_id], first_slot) for match in two]
    Match.objects.filter(batch=batch_id, slot__gte=first_slot).update(slot=None)
    for slot, match in enumerate(games, first_slot):
        match.slot = slot
    Match.objects.update_rows(games, "slot")


def half_points(match: Match) -> int:
    """Of the first side, which has White in the even slots."""
    white_points = int(2 * WHITE_SCORE[match.result])
    return 2 - white_points if (match.slot or 0) % 2 else white_points


def score(match: Match, batch_ids: Sequence[int]) -> GameScore:
    """For the first side. A repeat is of an earlier slot in these batches."""
    slot = match.slot or 0
    own, _ = colours(slot)
    repeat = match.fingerprint is not None and any(
        batch in batch_ids and other is not None and other < slot
        for batch, other in Match.objects.places_of(match.fingerprint)
    )
    return GameScore(
        half_points=half_points(match),
        repeat=repeat,
        candidate_forfeited=match.fault == own,
        champion_forfeited=match.fault not in ("", own),
        on_time=match.termination in OUT_OF_TIME,
    )
