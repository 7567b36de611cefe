"""Pairs that were chosen before the pool's lock was taken."""

from collections.abc import Collection, Sequence

from matches.services.ledger.matchmaking import Pair
from registry.models import Pool


def refreshed(
    pool: Pool, pairs: Sequence[Pair], *, rated: bool, left_out: Collection[str] = ()
) -> list[Pair] | None:
    """The same pairs with their engines' present ratings. The caller holds the pool's lock.

    None if an engine may not play them any more: the caller lets go of the lock and pairs again.
    """
    present = {engine.pk: engine for engine in pool.engines.eligible(rated=rated)}
    for engine in {engine for pair in pairs for engine in pair}:
        if engine.pk in left_out or engine.pk not in present:
            return None
        if present[engine.pk].max_parallel != engine.max_parallel:
            return None
    return [(present[white.pk], present[black.pk]) for white, black in pairs]
