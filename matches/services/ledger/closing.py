"""Finalizing batches, completing and aborting matches, and applying Elo changes.

Callers hold the pool's lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Batch, Match, RatingChange, Run, Stage, bulk
from matches.rating import elo
from matches.services.ledger import openings, repeats, tallies
from registry.inputs.text import storable
from registry.models import Engine, Pool

CLOSING_TIME = timedelta(seconds=2)
"""How long a stopped game's engines count against their `max_parallel`, while they shut down."""
COMPLETION = ("status", "completed_at", "repeat", "evidence")
"""The fields of a match that `complete` sets."""


def settle(pool: Pool, batches: Sequence[Batch], then_open: Batch | None = None) -> None:
    """Close `batches`, which have nothing left to play, and apply their Elo changes in order.

    A batch that has aborted games and no valid result is cancelled, and any other is finalized.
    `then_open` is the queued batch to open after them, if there is one.
    """
    matches = _rate(pool, batches, then_open)
    by_status: defaultdict[Batch.Status, list[Batch]] = defaultdict(list)
    for batch in batches:
        statuses = {match.status for match in matches[batch.pk]}
        is_emptied = Match.Status.ABORTED in statuses and Match.Status.COMPLETED not in statuses
        by_status[Batch.Status.CANCELLED if is_emptied else Batch.Status.FINALIZED].append(batch)
    for status, closing in by_status.items():
        Batch.objects.close(closing, status)
    if then_open:
        then_open.status = Batch.Status.OPEN
        then_open.save(update_fields=["status"])


def finalize(batch: Batch) -> None:
    """Finalize `batch`: complete its reported matches and, if it is rated, change the Elo.

    The caller checks that no match is unfinished, and opens the next queued batch.
    """
    _rate(batch.pool, [batch])
    batch.close(Batch.Status.FINALIZED)


def _rate(
    pool: Pool, batches: Sequence[Batch], then_open: Batch | None = None
) -> Mapping[int | None, list[Match]]:
    """Complete the batches' reported matches and apply their Elo changes, in order.

    Return all matches by batch ID. A queued batch, such as `then_open`, gets its starting ratings
    from what the batches before it leave.
    """
    in_turn = [*batches, then_open] if then_open else batches
    by_batch: defaultdict[int | None, list[Match]] = defaultdict(list)
    for match in Match.objects.filter(batch__in=[batch.pk for batch in in_turn]).locked():
        by_batch[match.batch_id].append(match)
    reported = [
        m for batch in batches for m in by_batch[batch.pk] if m.status == Match.Status.REPORTED
    ]
    with tallies.updating(reported):
        complete(pool, reported)
    completed = {match.pk for match in reported}
    rated = [batch for batch in in_turn if batch.rated]
    ratings = _Ratings(id for b in rated for m in by_batch[b.pk] for id in (m.white_id, m.black_id))
    for batch in rated:
        if batch.status == Batch.Status.QUEUED:
            for match in by_batch[batch.pk]:
                match.white_rating_before = ratings.engines[match.white_id].rating
                match.black_rating_before = ratings.engines[match.black_id].rating
        valid = [match for match in by_batch[batch.pk] if match.pk in completed]
        games = [match.scored() for match in valid]
        for match, game in zip(valid, games, strict=True):
            match.white_delta = elo.white_delta(game, batch.k_factor)
        ratings.move(elo.period_deltas(games, batch.k_factor), batch=batch)
    figures = ("white_rating_before", "black_rating_before", "white_delta")
    bulk.update(
        [match for matches in by_batch.values() for match in matches], *COMPLETION, *figures
    )
    ratings.save()
    return by_batch


def complete(pool: Pool, matches: Sequence[Match]) -> None:
    """Mark `matches`, which have valid results, as completed, and decide which are repeats.

    This sets the fields in `COMPLETION` on the objects. The caller saves them, inside
    `tallies.updating`.
    """
    repeats.mark(pool, matches)
    now = timezone.now()
    for match in matches:
        match.status, match.completed_at = Match.Status.COMPLETED, now


def set_in_fit(stage: Stage, *, in_fit: bool) -> None:
    """Add a stage's games to the fit, or remove them if `in_fit` is False.

    Only the stage and the tallies are written, and no match.
    """
    tallies.move_in_fit(stage, in_fit=in_fit)
    stage.in_fit = in_fit
    stage.save(update_fields=["in_fit"])


def change_ratings(deltas: Mapping[str, float], *, gate: Run) -> list[RatingChange]:
    """Add `deltas`, which are keyed by engine ID, to the engines' Elo as the result of `gate`.

    Return the saved changes.
    """
    ratings = _Ratings(deltas)
    ratings.move(deltas, gate=gate)
    ratings.save()
    return ratings.changes


class _Ratings:
    """A set of locked engines, and the changes to their Elo that `save` will write."""

    def __init__(self, ids: Iterable[str]) -> None:
        locked = Engine.objects.select_for_update(no_key=True).only("rating")
        self.engines = locked.in_bulk(sorted(set(ids)))
        self.changes: list[RatingChange] = []

    def move(self, deltas: Mapping[str, float], **cause: Batch | Run) -> None:
        """Add `deltas` to the ratings in memory. `cause` is `batch=` or `gate=`."""
        for id, delta in sorted(deltas.items()):
            engine = self.engines[id]
            engine.rating += delta
            self.changes.append(
                RatingChange(engine=engine, delta=delta, rating_after=engine.rating, **cause)
            )

    def save(self) -> None:
        bulk.update(list({change.engine: None for change in self.changes}), "rating")
        RatingChange.objects.bulk_create(self.changes, batch_size=1000)


def take_out(matches: Sequence[Match], reason: str) -> None:
    """Abort the `matches`, even finished ones, and erase their results. Their moves stay stored.

    The matches must be of one pool, and the caller must have locked them. This also ends their
    leases, frees their openings, updates the tallies and the repeats, and rewinds the open stages
    that had counted them. `reason` is put before any earlier reason.
    """
    matches = [match for match in matches if match.status != Match.Status.ABORTED]
    completed = [match for match in matches if match.status == Match.Status.COMPLETED]
    end_leases([match for match in matches if match.status == Match.Status.RUNNING])
    now = timezone.now()
    with tallies.updating(matches):
        openings.give_back(matches)
        for match in matches:
            match.status, match.result, match.aborted_at = Match.Status.ABORTED, "", now
            match.repeat, match.evidence, match.completed_at = False, False, None
            before = f" (before that: {match.reason})" if match.reason else ""
            match.reason = storable(reason) + before if reason else match.reason
        changed = ("result", "aborted_at", "reason", "opening_number")
        bulk.update(matches, *COMPLETION, *changed)
    if completed:
        repeats.review(completed[0].pool, repeats.fingerprints(completed))
        Stage.objects.rewind_for(completed)


def end_leases(running: Sequence[Match]) -> None:
    """Revoke the leases of `running` matches, so that their holders cannot renew or report.

    The matches still count against their engines' `max_parallel` for `CLOSING_TIME`. Only the
    database is changed, and not the objects.
    """
    if running:
        taken = Match.objects.filter(pk__in=[match.pk for match in running])
        taken.update(lease="", lease_until=Now() + CLOSING_TIME, position="")
