"""Helpers for games that are played in pairs.

A slot is a game's number within its run or stage. Slots 2n and 2n + 1 are a pair: one opening,
played with the colours swapped. A void or aborted game is played again in the same slot. The caller
of a function that writes must hold the pool's lock.
"""

from collections.abc import Sequence

from matches.models import Match, bulk
from matches.services.ledger import batches
from matches.services.ledger.matchmaking import Pair
from registry.games.outcomes import BLACK, SIDES, WHITE

MAX_VOIDS = 3
"""After this many void games in one slot, the run treats the slot as unplayable."""


def draft_pairs(pairs: Sequence[Pair]) -> list[Match]:
    """Return two unsaved games for each pair of engines, with its first engine as White first."""
    return batches.draft([game for one, other in pairs for game in ((one, other), (other, one))])


def colours(slot: int) -> tuple[str, str]:
    """Return the colours that the first player and the second have in this slot."""
    return (BLACK, WHITE) if slot % 2 else (WHITE, BLACK)


def is_last_void(match: Match) -> bool:
    """Return whether `match` is void, and brings its slot's void games to `MAX_VOIDS`."""
    return match.status == Match.Status.VOID and match.slot_voids + 1 == MAX_VOIDS


def replays(gone: Sequence[Match]) -> list[Match]:
    """Return an unsaved replacement for each void or aborted game in `gone`.

    A replacement has the same players, slot and opening. The old games lose their slots, and that
    change is saved.
    """
    replacements = batches.draft([(match.white, match.black) for match in gone])
    for old, new in zip(gone, replacements, strict=True):
        voids = old.slot_voids + (old.status == Match.Status.VOID)
        new.slot, new.opening, new.slot_voids = old.slot, old.opening, voids % MAX_VOIDS
        if old.altered:
            new.altered = True
            new.setup = {s: old.setup[s] | {"seed": new.setup[s]["seed"]} for s in SIDES}
        new.setup["seed"], old.slot = old.controller_seed, None
    bulk.update(gone, "slot")
    return replacements
