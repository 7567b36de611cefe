"""Store, serve and delete the games of a self-play run.

A worker leases a chunk, which is a range of the run's games. It reports the games that it has
played as a shard, which is a compressed file that is kept in the database.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

from django.db import transaction
from django.db.models import F, Sum
from django.utils import timezone

from matches.models import Chunk, Run, SelfPlay, Shard
from matches.rating import duplicates
from matches.services.queue import chunks
from matches.services.queue.leases import MAX_FAILURES
from matches.services.runs import kinds
from registry.errors import InvalidError, NotFoundError, Notice, Remedy
from registry.formats import training_data
from registry.inputs.text import count
from registry.services.audit import Actor

DELETED_AT_ONCE = 50


@dataclass(frozen=True)
class Played:
    """A worker's report on the games that it played from the start of its chunk."""

    content: bytes
    """The shard: the valid games, compressed. Forfeited and void games are not in it."""
    games: int
    """How many games `content` has."""
    positions: int
    fingerprints: Sequence[int]
    """Hashes of the games, from which the number of duplicates is estimated."""
    forfeits: int
    voids: int
    causes: Sequence[str]
    """Why games were forfeited or void."""
    seconds: float

    @property
    def attempts(self) -> int:
        """How many of the chunk's games were used up, including forfeited and void games."""
        return self.games + self.forfeits + self.voids


def selfplay_of(run_id: int) -> SelfPlay:
    """Return the run's `SelfPlay` row. Raise `InvalidError` if the run is of another kind."""
    run = Run.objects.numbered(run_id)
    if not run.is_selfplay:
        raise InvalidError(f"{run} is no self-play run.", Remedy("see what there is", "list_runs"))
    return run.selfplay


def file_of(run_id: int, number: int) -> tuple[str, BytesIO]:
    """Return the file name and the content of the run's shard `number`, for a download.

    Raise `NotFoundError` if that shard does not exist or was deleted.
    """
    shard = selfplay_of(run_id).run.shards.filter(number=number).first()
    if not shard or shard.deleted:
        raise NotFoundError(f"{shard} was deleted." if shard else f"There is no shard {number}.")
    return f"run{run_id}-{number:06d}.jsonl.gz", BytesIO(shard.content)


def store(run_id: int, worker: str, token: str, played: Played) -> None:
    """Store the `played` games as a shard, and end the lease `token` that `worker` holds.

    The report is ignored if that lease was released or another claim has taken the chunk. A lease
    that has only expired is still accepted, unless the run is over. The chunk's unplayed games wait
    for the next claim. Each forfeited or void game is replaced by a game with a new number, and so
    with another opening. The run finishes when it has all its games. Raise `InvalidError` if the
    report's counts do not fit its content or the chunk.
    """
    distinct = len(set(played.fingerprints))
    if training_data.count_games(played.content) != played.games or distinct > played.games:
        raise InvalidError("The shard does not have the games that its report counts.")
    sha256 = training_data.digest(played.content)
    with transaction.atomic():
        run = Run.objects.lock(run_id)
        # Once a run is over and has no live lease, its readers stop and would miss a late shard.
        held = run.chunks.leased() if run.status in Run.OVER else run.chunks.all()
        chunk = held.filter(worker=worker, lease=token).first()
        if not chunk or not chunk.engine_id:
            return
        if played.attempts > chunk.games:
            raise InvalidError(f"The chunk has only {count(chunk.games, 'game')}.")
        plan = run.selfplay
        if played.games:
            plan.last_shard += 1
            Shard.objects.create(
                run=run,
                number=plan.last_shard,
                engine_id=chunk.engine_id,
                worker=worker,
                games=played.games,
                positions=played.positions,
                size=len(played.content),
                sha256=sha256,
                content=played.content,
            )
        _take_out(chunk, played.attempts)
        _add_to_totals(plan, played, distinct)
        if run.played == run.games and run.status not in Run.OVER:
            kinds.of(run).finish()


def _take_out(chunk: Chunk, games: int) -> None:
    """Remove the first `games` games from `chunk`, and release the rest for another claim."""
    row = Chunk.objects.filter(pk=chunk.pk)
    if games == chunk.games:
        row.delete()
    else:
        row.update(first=F("first") + games, games=F("games") - games)
        chunks.release(row)


def _add_to_totals(plan: SelfPlay, played: Played, distinct: int) -> None:
    """Add a report to the run's totals. `distinct` is how many different games it has."""
    if not played.attempts:
        return
    run, now = plan.run, timezone.now()
    run.played += played.games
    run.scheduled -= played.forfeits + played.voids
    if run.seconds_used is not None:
        run.seconds_used += played.seconds
    run.save(update_fields=["played", "scheduled", "seconds_used"])
    plan.positions += played.positions
    plan.size += len(played.content) if played.games else 0
    plan.forfeits += played.forfeits
    plan.voids += played.voids
    plan.causes = [*plan.causes, *played.causes][: training_data.MOST_CAUSES]
    plan.worker_seconds += played.seconds
    # Workers play side by side, so only the time since the last report is new.
    since = (now - plan.last_shard_at).total_seconds() if plan.last_shard_at else played.seconds
    plan.seconds += max(min(played.seconds, since), 0)
    plan.last_shard_at = now
    plan.distinct_in_shards += distinct
    plan.fingerprints = duplicates.with_shard(plan.fingerprints, played.fingerprints)
    plan.duplicates = duplicates.estimate(run.played, plan.distinct_in_shards, plan.fingerprints)
    plan.save()


def give_up(run_id: int, cause: str) -> None:
    """Fail an active run with `cause`. It can be resumed once the cause is fixed."""
    with transaction.atomic():
        resume = Remedy("continue, once that is fixed,", "resume_run", run=run_id)
        kinds.of(Run.objects.lock(run_id)).fail(Notice(cause, (resume,)))


def fail(chunk: Chunk, cause: str) -> None:
    """Release a chunk whose worker process has died. The chunk's third failure fails the run."""
    failures = (chunk.failures + 1) % MAX_FAILURES
    with transaction.atomic():
        Run.objects.lock(chunk.run_id)
        row = Chunk.objects.filter(pk=chunk.pk, lease=chunk.lease)
        is_held = row.update(failures=failures)
        chunks.release(row)
        if is_held and not failures:
            give_up(chunk.run_id, f"{MAX_FAILURES} workers have died in the same games. {cause}")


def delete(run_id: int, *, through: int | None = None, actor: Actor) -> int:
    """Delete the content of a run's shards, and return how many shards were deleted.

    With `through`, delete only the shards up to and including that number. The run's counts of
    games stay, and the games are not played again.
    """
    plan = selfplay_of(run_id)
    last = plan.last_shard if through is None else min(max(through, 0), plan.last_shard)
    kept = plan.run.shards.filter(deleted=False, number__lte=last)
    deleted = 0
    # Each transaction is short, so that workers can report in between.
    while numbers := list(
        kept.order_by("number").values_list("number", flat=True)[:DELETED_AT_ONCE]
    ):
        with transaction.atomic():
            Run.objects.lock(run_id)
            some = kept.filter(number__in=numbers)
            freed = some.aggregate(size=Sum("size", default=0))["size"]
            deleted += some.update(deleted=True, content=b"")
            SelfPlay.objects.filter(run=run_id).update(size=F("size") - freed)
    if deleted:
        actor.log("delete shards", f"run {run_id}", f"{count(deleted, 'shard')}, up to {last}")
    return deleted
