"""Decides whose turn it is and schedules a run's next wave."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from matches.models import Batch, Match, Run
from matches.services.ledger import batches, closing, matchmaking, proposals
from matches.services.ledger.matchmaking import GamesRequest, Pair
from registry.errors import ArenaError
from registry.models import Book, Pool
from registry.services import books

QUEUED_WAVES = 2


def in_turn(pool_id: int) -> list[Run]:
    """The pool's unfinished runs, the one that has waited longest first."""
    runs = Run.objects.unfinished().filter(pool=pool_id).select_related("pool")
    return list(runs.order_by(F("last_wave_at").asc(nulls_first=True), "id"))


def is_due(run: Run, runs: Sequence[Run], live: Sequence[Batch]) -> bool:
    if not run.wants_wave or not run.pool.game:
        return False
    if not run.rated:
        own = [batch.pk for batch in live if batch.run_id == run.pk]
        unclaimed = Match.objects.filter(batch__in=own, status=Match.Status.SCHEDULED)
        return unclaimed[: run.batch_size].count() < run.batch_size
    holders = [batch.run_id for batch in live if batch.rated]
    waiting = [other for other in runs if other.rated and other.wants_wave]
    if not holders:
        return run == waiting[0]
    # A run queues only behind itself and only while nobody else waits, so that turns stay fair
    # and no run's results sit behind another's paused batch.
    alone = waiting == [run] and set(holders) == {run.pk}
    return run.overlap and alone and len(holders) <= QUEUED_WAVES


def next_request(run: Run) -> GamesRequest:
    return GamesRequest(
        games=min(run.batch_size, run.games - run.booked),
        engine=run.focus_id,
        strategy=run.strategy or None,
        seed=run.seed + run.waves,
        rated=run.rated,
        k_factor=run.k_factor,
    )


def pair_next(run: Run) -> list[Pair]:
    """The next wave's games, or a refusal. It may hash files, so it is called with no lock."""
    pairs = matchmaking.propose(run.pool, next_request(run), run.left_out)
    if run.rated:
        batches.require_unchanged(pairs, missing_ok=True)
    return pairs


def schedule_next(run: Run) -> bool:
    """Schedule a wave if one is still due under the lock, or fail the run that cannot have one.

    True if the pool is worth another look, as when the pairs were out of date.
    """
    try:
        book = books.for_conditions(run.played_under, run.pool.game)
        return _schedule(run.pool_id, run.pk, book, next_request(run), pair_next(run))
    except ArenaError as error:
        return _fail(run, str(error))


@transaction.atomic
def _schedule(
    pool_id: int, run_id: int, book: Book | None, request: GamesRequest, proposed: list[Pair]
) -> bool:
    pool = Pool.objects.lock(pool_id)
    runs, live = in_turn(pool_id), list(pool.batches.live())
    run = next((run for run in runs if run.pk == run_id), None)
    if run is None or not is_due(run, runs, live):
        return False
    books.require_playable(run.played_under, pool.game)
    pairs = proposals.refreshed(pool, proposed, rated=run.rated, left_out=run.left_out)
    if pairs is None or request != next_request(run):
        return True
    run.waves, run.last_wave_at = run.waves + 1, timezone.now()
    run.save(update_fields=["waves", "last_wave_at"])
    queued = run.rated and any(batch.rated for batch in live)
    batch = Batch(
        pool=pool,
        run=run,
        status=Batch.Status.QUEUED if queued else Batch.Status.OPEN,
        note=f"run {run.pk}, wave {run.waves}",
        conditions=run.conditions,
        book=book,
        dealt=True,
    )
    _, notices = batches.open_batch(batch, request, pairs)
    run.note(*notices)
    return True


@transaction.atomic
def _fail(run: Run, cause: str) -> bool:
    """The games a run has stay playable, so it fails only once they are done."""
    Pool.objects.lock(run.pool_id)
    run.refresh_from_db()
    if not run.wants_wave or run.batches.live().exists():
        return False
    closing.halt(run, Run.Status.FAILED, cause)
    return True
