"""Claim matches and report how they ended, and advance their runs where that is needed.

`queue` and `ledger` do the leasing and the storing, but may not import `runs`. The functions here
wrap them and add the calls to `progress.advance`. A chunk is the games that a worker gets under one
lease.
"""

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

# A worker gets at least this fraction of the chunk that it asks for, even if that is more than its
# share of the games. With fewer games, the extra claims would cost more than even sharing saves.
SMALLEST_SHARE = 1 / 8


def has_work(claimant: Claimant) -> bool:
    """Return whether `claim` would find a match for `claimant`. This takes no lock."""
    if claiming.has_work(claimant):
        return True
    return any(progress.could_play_ahead(*ids) for ids in queue.overlapping(claimant.reach))


def claim(
    claimant: Claimant, on_lease: Callable[[Match], None] | None = None, turn: Turn | None = None
) -> list[Match]:
    """Lease the next matches to `claimant` and return them, or [] if there are none.

    If no match is waiting, rated runs whose waves may overlap are asked for another wave first.
    `on_lease` is called with the first match, in the transaction that leases it. `turn` says what
    the worker process has been playing.
    """
    size_in = partial(_chunk_size, claimant, turn.run if turn else None)
    if matches := claiming.claim(claimant, on_lease, turn, size_in):
        return matches
    overlapping = queue.overlapping(claimant.reach)
    for pool_id, run_id in overlapping:
        is_quick = turn and turn.run == run_id and claimant.games > 1 and claimant.slots > 1
        progress.advance(
            pool_id,
            run_id,
            wanted=_games_to_schedule(claimant.games, claimant.slots) if is_quick else 1,
        )
    return claiming.claim(claimant, on_lease, turn, size_in) if overlapping else []


def _chunk_size(claimant: Claimant, own_run: int | None, waiting: Waiting) -> int:
    """Return how many games of the run in `waiting` to lease, and schedule more if needed.

    The claimant gets several games only of `own_run`, the run that it has been playing. It gets
    about its share of the available games, so that no other worker is left waiting.
    """
    wanted, slots = claimant.games, claimant.slots
    if wanted == 1 or not waiting.run or waiting.run != own_run:
        return 1
    if (ready := len(scheduled_ids(waiting.run, wanted * slots))) == wanted * slots:
        return wanted
    to_come = progress.games_on_demand(waiting.pool, waiting.run, slots)
    size = min(wanted, max(math.ceil((ready + to_come) / slots), int(wanted * SMALLEST_SHARE)))
    if ready < size and to_come:
        progress.advance(waiting.pool, waiting.run, wanted=_games_to_schedule(size, slots))
    return size


def _games_to_schedule(chunk_size: int, slots: int) -> int:
    """Return how many games to schedule at once: this chunk, and one for another worker if any.

    `slots` is the number of worker processes. Scheduling more would be cheaper, but a more urgent
    rated run has to wait for all the scheduled games.
    """
    return chunk_size * min(slots, 2)


def report(match_id: int, report: results.Report, **sender: Any) -> results.Receipt:
    """Store a match's result, advance its run, and return the receipt.

    The keyword arguments are passed on to `results.accept`.
    """
    receipt = results.accept(match_id, report, **sender)
    if receipt.step_is_due:
        progress.advance(receipt.match.pool_id, receipt.match.run_id)
    return receipt


def fail(match_id: int, lease: str, cause: str, *, only_if_expired: bool = False) -> None:
    """Requeue a match whose worker failed with `cause`, or void it on the third failure.

    Nothing happens unless `lease` still holds the match. With `only_if_expired`, that lease must
    also have run out.
    """
    if voided := leases.fail(match_id, lease, cause, only_if_expired=only_if_expired):
        progress.advance(voided.pool_id)
