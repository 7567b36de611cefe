"""The ways a batch, a stage or a match leaves play. Callers hold the pool's lock."""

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

# A stopped game's engines need a moment to close, and until then they count against their caps.
CLOSING_TIME = timedelta(seconds=2)
COMPLETION = ("status", "completed_at", "repeat", "evidence")


def settle(pool: Pool, batches: Sequence[Batch], then_open: Batch | None = None) -> None:
    """Close batches that have nothing left to play, in order, and open the queued one after them.

    A batch in which aborts left no result is cancelled, and any other is finalized.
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
    """Complete a batch's valid results and, if it is rated, apply its changes."""
    _rate(batch.pool, [batch])
    batch.close(Batch.Status.FINALIZED)


def _rate(
    pool: Pool, batches: Sequence[Batch], then_open: Batch | None = None
) -> Mapping[int | None, list[Match]]:
    """Complete the batches' results and apply their changes. Return the matches of each batch.

    A queued batch is judged on the ratings that the batches before it leave.
    """
    in_turn = [*batches, then_open] if then_open else batches
    own: defaultdict[int | None, list[Match]] = defaultdict(list)
    for match in Match.objects.filter(batch__in=[batch.pk for batch in in_turn]).locked():
        own[match.batch_id].append(match)
    reported = [m for batch in batches for m in own[batch.pk] if m.status == Match.Status.REPORTED]
    with tallies.following(reported):
        complete(pool, reported)
    completed = {match.pk for match in reported}
    rated = [batch for batch in in_turn if batch.rated]
    ratings = _Ratings(id for b in rated for m in own[b.pk] for id in (m.white_id, m.black_id))
    for batch in rated:
        if batch.status == Batch.Status.QUEUED:
            for match in own[batch.pk]:
                match.white_rating_before = ratings.engines[match.white_id].rating
                match.black_rating_before = ratings.engines[match.black_id].rating
        valid = [match for match in own[batch.pk] if match.pk in completed]
        games = [match.scored() for match in valid]
        for match, game in zip(valid, games, strict=True):
            match.white_delta = elo.white_delta(game, batch.k_factor)
        ratings.move(elo.period_deltas(games, batch.k_factor), batch=batch)
    figures = ("white_rating_before", "black_rating_before", "white_delta")
    bulk.update([match for matches in own.values() for match in matches], *COMPLETION, *figures)
    ratings.save()
    return own


def complete(pool: Pool, matches: Sequence[Match]) -> None:
    """Set the fields in `COMPLETION` on matches with a valid result. The caller saves them."""
    repeats.mark(pool, matches)
    now = timezone.now()
    for match in matches:
        match.status, match.completed_at = Match.Status.COMPLETED, now


def set_in_fit(stage: Stage, *, in_fit: bool) -> None:
    """Let the fit use a stage's games, or take them out of it. No match is written for that."""
    tallies.move_in_fit(stage, in_fit=in_fit)
    stage.in_fit = in_fit
    stage.save(update_fields=["in_fit"])


def change_ratings(deltas: Mapping[str, float], *, gate: Run) -> list[RatingChange]:
    """Move these engines' Elo for a gate."""
    ratings = _Ratings(deltas)
    ratings.move(deltas, gate=gate)
    ratings.save()
    return ratings.changes


class _Ratings:
    """Locked engines, with the changes to their Elo that are yet to be saved."""

    def __init__(self, ids: Iterable[str]) -> None:
        locked = Engine.objects.select_for_update(no_key=True).only("rating")
        self.engines = locked.in_bulk(sorted(set(ids)))
        self.changes: list[RatingChange] = []

    def move(self, deltas: Mapping[str, float], **cause: Batch | Run) -> None:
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
    """Abort locked matches of one pool. Their records and earlier reasons stay."""
    matches = [match for match in matches if match.status != Match.Status.ABORTED]
    completed = [match for match in matches if match.status == Match.Status.COMPLETED]
    end_leases([match for match in matches if match.status == Match.Status.RUNNING])
    now = timezone.now()
    with tallies.following(matches):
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
    """For matches that are taken from whoever plays them."""
    if running:
        taken = Match.objects.filter(pk__in=[match.pk for match in running])
        taken.update(lease="", lease_until=Now() + CLOSING_TIME, position="")
