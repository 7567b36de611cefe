"""The ways a batch, a stage or a match leaves play. Callers hold the pool's lock."""

from collections.abc import Mapping, Sequence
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


def settle(batch: Batch) -> None:
    """Close a batch that has nothing left to play; if aborts left no result, by cancelling."""
    statuses = Match.objects.statuses_in(batch.pk)
    if Match.Status.REPORTED not in statuses and Match.Status.ABORTED in statuses:
        batch.close(Batch.Status.CANCELLED)
    else:
        finalize(batch)


def finalize(batch: Batch) -> list[RatingChange]:
    """Complete a batch's valid results and, if it is rated, apply its changes."""
    matches = Match.objects.reported_in(batch.pk)
    with tallies.following(matches):
        complete(batch.pool, matches)
        for match in matches:
            if batch.rated:
                match.white_delta = elo.white_delta(match.scored(), batch.k_factor)
        Match.objects.update_rows(matches, *COMPLETION, "white_delta")
    batch.close(Batch.Status.FINALIZED)
    games = [match.scored() for match in matches if batch.rated]
    return change_ratings(elo.period_deltas(games, batch.k_factor), batch=batch)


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


def change_ratings(deltas: Mapping[str, float], **cause: Batch | Run) -> list[RatingChange]:
    """Move these engines' Elo. The `cause` is a `batch` or a `gate`."""
    engines = bulk(Engine).rows_with("id", *deltas, lock=True)
    changes = []
    for engine in engines:
        delta = deltas[engine.pk]
        engine.rating += delta
        changes.append(
            RatingChange(engine=engine, delta=delta, rating_after=engine.rating, **cause)
        )
    bulk(Engine).update_rows(engines, "rating")
    RatingChange.objects.insert_rows(changes)
    return changes


def open_queued(batch: Batch) -> None:
    """Give a queued wave the rated lock, and with it the ratings that its games are judged on."""
    matches = Match.objects.rows_with("batch_id", batch.pk, lock=True)
    ids = {id for match in matches for id in (match.white_id, match.black_id)}
    ratings = {engine.pk: engine.rating for engine in bulk(Engine).rows_with("id", *ids)}
    for match in matches:
        match.white_rating_before = ratings[match.white_id]
        match.black_rating_before = ratings[match.black_id]
    Match.objects.update_rows(matches, "white_rating_before", "black_rating_before")
    batch.status = Batch.Status.OPEN
    Batch.objects.update_rows([batch], "status")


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
        Match.objects.update_rows(matches, *COMPLETION, *changed)
    if completed:
        repeats.review(completed[0].pool, repeats.fingerprints(completed))
        Stage.objects.rewind_for(completed)


def end_leases(running: Sequence[Match]) -> None:
    """For matches that are taken from whoever plays them."""
    if running:
        taken = Match.objects.filter(pk__in=[match.pk for match in running])
        taken.update(lease="", lease_until=Now() + CLOSING_TIME, position="")
