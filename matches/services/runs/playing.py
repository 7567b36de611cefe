"""Claiming and reporting games, each followed by whatever that makes due in the game's run."""

from collections.abc import Callable
from typing import Any

from matches.models import Match, queue
from matches.services.ledger import results
from matches.services.queue import claiming, leases
from matches.services.queue.claiming import Claimant
from matches.services.queue.ordering import Turn
from matches.services.runs import progress


def has_work(claimant: Claimant) -> bool:
    """Return whether `claim` would find something. It takes no lock."""
    if claiming.has_work(claimant):
        return True
    return any(progress.could_play_ahead(*ids) for ids in queue.overlapping(claimant.reach))


def claim(
    claimant: Claimant, on_lease: Callable[[Match], None] | None = None, turn: Turn | None = None
) -> Match | None:
    """Lease the next match. A further wave is paired when the claimant would otherwise wait."""
    if match := claiming.claim(claimant, on_lease, turn):
        return match
    overlapping = queue.overlapping(claimant.reach)
    for pool_id, run_id in overlapping:
        progress.advance(pool_id, run_id, worker_waits=True)
    return claiming.claim(claimant, on_lease, turn) if overlapping else None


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
