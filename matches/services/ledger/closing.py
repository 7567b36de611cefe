"""The ways a batch or a match leaves play. Callers hold the pool's lock."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Batch, Match, RatingChange, Run, bulk
from matches.rating import elo
from matches.services.ledger import openings, repeats, tallies
from matches.services.runs import kinds
from registry.errors import Notice
from registry.inputs.text import storable
from registry.models import Engine

# A stopped game's engines need a moment to close, and until then they count against their caps.
CLOSING_TIME = timedelta(seconds=2)
MATCHES_AT_ONCE = 1000
EVERY_MATCH = 2**31


def settle(batch: Batch) -> None:
    """Close a batch that has nothing left to play; if aborts left no result, by cancelling."""
    statuses = Match.objects.statuses_in(batch.pk)
    if Match.Status.REPORTED not in statuses and Match.Status.ABORTED in statuses:
        batch.close(Batch.Status.CANCELLED)
    else:
        finalize(batch)


def finalize(batch: Batch) -> list[RatingChange]:
    """Complete a batch's valid results and, if it is rated, apply its changes.

    A long test's matches would hold the lock for seconds, so `complete_some` does the rest.
    """
    matches = complete_some(batch) if batch.closed_by_run else _complete(batch, EVERY_MATCH)
    batch.close(Batch.Status.FINALIZED)
    games = [match.scored() for match in matches if batch.rated]
    return change_ratings(batch, elo.period_deltas(games, batch.k_factor))


def end_test_batch(batch: Batch, why: str) -> None:
    take_out(batch, batch.matches.unfinished().locked(), why)
    finalize(batch)


def keep_out_of_fit(batch: Batch) -> None:
    """Mark a batch whose games have passed a test. Call it before `end_test_batch`.

    One that was finalized before its test was extended is in the fit already, and leaves it
    through `complete_some`.
    """
    batch.passed, batch.completing = True, batch.status == Batch.Status.FINALIZED
    Batch.objects.update_rows([batch], "passed", "completing")


def complete_some(batch: Batch) -> list[Match]:
    matches = _complete(batch, MATCHES_AT_ONCE)
    if batch.passed and batch.completing:
        matches += repeats.withdraw(batch, MATCHES_AT_ONCE - len(matches))
    if batch.completing != (len(matches) == MATCHES_AT_ONCE):
        batch.completing = not batch.completing
        Batch.objects.update_rows([batch], "completing")
    return matches


def _complete(batch: Batch, most: int) -> list[Match]:
    matches, now = Match.objects.reported_in(batch.pk, most), timezone.now()
    with tallies.following(batch, matches):
        repeats.mark(batch, matches)
        for match in matches:
            match.status, match.completed_at = Match.Status.COMPLETED, now
            if batch.rated:
                match.white_delta = elo.white_delta(match.scored(), batch.k_factor)
        Match.objects.update_rows(
            matches, "status", "completed_at", "white_delta", "repeat", "evidence"
        )
    return matches


def change_ratings(batch: Batch, deltas: Mapping[str, float]) -> list[RatingChange]:
    engines = bulk(Engine).rows_with("id", *deltas, lock=True)
    changes = []
    for engine in engines:
        delta = deltas[engine.pk]
        engine.rating += delta
        changes.append(
            RatingChange(engine=engine, batch=batch, delta=delta, rating_after=engine.rating)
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


def take_out(batch: Batch, matches: Sequence[Match], reason: str) -> None:
    """Abort locked matches of one batch. Their records and earlier reasons stay."""
    matches = [match for match in matches if match.status != Match.Status.ABORTED]
    end_leases([match for match in matches if match.status == Match.Status.RUNNING])
    now = timezone.now()
    with tallies.following(batch, matches):
        openings.give_back(batch, matches)
        for match in matches:
            match.status, match.result, match.aborted_at = Match.Status.ABORTED, "", now
            before = f" (before that: {match.reason})" if match.reason else ""
            match.reason = storable(reason) + before if reason else match.reason
        Match.objects.update_rows(
            matches, "status", "result", "aborted_at", "reason", "opening_number"
        )


def end_leases(running: Sequence[Match]) -> None:
    """For matches that are taken from whoever plays them."""
    if running:
        taken = Match.objects.filter(pk__in=[match.pk for match in running])
        taken.update(lease="", lease_until=Now() + CLOSING_TIME, position="")


def halt(run: Run, status: Run.Status, why: str | Notice) -> None:
    """Stop a run that can be resumed, as its kind does."""
    kinds.of(run).halt(status, why)
