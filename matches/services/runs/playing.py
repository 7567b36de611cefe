"""Claiming and reporting games, each followed by whatever that makes due in the game's run."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from matches.models import Match, queue
from matches.models.match import scheduled_ids
from matches.models.queue import Waiting
from matches.services.ledger import results
from matches.services.queue import claiming, leases
from matches.services.queue.claiming import Claimant
from matches.services.queue.ordering import Turn
from matches.services.runs import progress

# A worker gets at least this part of the chunk that it asks for, even if that is more than its
# share of the games. For fewer games than that, the claim would cost more than sharing saves.
SMALLEST_SHARE = 1 / 8


def has_work(claimant: Claimant) -> bool:
    """Return whether `claim` would find something. It takes no lock."""
    if claiming.has_work(claimant):
        return True
    return any(progress.could_play_ahead(*ids) for ids in queue.overlapping(claimant.reach))


def claim(
    claimant: Claimant, on_lease: Callable[[Match], None] | None = None, turn: Turn | None = None
) -> list[Match]:
    """Lease the next matches. A further wave is paired when the claimant would otherwise wait."""
    size_in = partial(_size, claimant, turn.run if turn else None)
    if matches := claiming.claim(claimant, on_lease, turn, size_in):
        return matches
    overlapping = queue.overlapping(claimant.reach)
    for pool_id, run_id in overlapping:
        is_quick = turn and turn.run == run_id and claimant.games > 1 and claimant.slots > 1
        progress.advance(
            pool_id, run_id, wanted=_supply(claimant.games, claimant.slots) if is_quick else 1
        )
    return claiming.claim(claimant, on_lease, turn, size_in) if overlapping else []


def _size(claimant: Claimant, own_run: int | None, one: Waiting) -> int:
    """Return how many games the claimant gets of this run, and have them scheduled.

    It gets no more than its share of those that can be had, so that no other worker waits.
    """
    wanted, slots = claimant.games, claimant.slots
    if wanted == 1 or not one.run or one.run != own_run:
        return 1
    if (ready := len(scheduled_ids(one.run, wanted * slots))) == wanted * slots:
        return wanted
    to_come = progress.games_on_demand(one.pool, one.run, slots)
    size = min(wanted, max(math.ceil((ready + to_come) / slots), int(wanted * SMALLEST_SHARE)))
    if ready < size and to_come:
        progress.advance(one.pool, one.run, wanted=_supply(size, slots))
    return size


def _supply(chunk_size: int, slots: int) -> int:
    """Return how many games to schedule at once: this chunk, and one for another worker.

    More would be cheaper, but a rated run that is more urgent has to wait for all of them.
    """
    return chunk_size * min(slots, 2)


def report(match_id: int, report: results.Report, **sender: Any) -> results.Receipt:
    """Store a result. The other arguments are those of `results.accept`."""
    receipt = results.accept(match_id, report, **sender)
    if receipt.step_is_due:
        progress.advance(receipt.match.pool_id, receipt.match.run_id)
    return receipt


def fail(match_id: int, lease: str, cause: str, *, only_if_expired: bool = False) -> None:
    """Have a match played again after its worker failed, or void it the third time."""
    if voided := leases.fail(match_id, lease, cause, only_if_expired=only_if_expired):
        progress.advance(voided.pool_id)
