"""What the kinds of run share that make one batch after another. Rated ones take turns."""

from django.utils import timezone

from matches.models import Batch, Match, Run
from matches.services.ledger import closing
from matches.services.ledger.group_conditions import GroupConditions
from matches.services.runs.kinds import PoolState, RunKind
from registry.errors import Notice
from registry.services import books

MOST_QUEUED_WAVES = 16


class InWaves(RunKind):
    replaces_games = takes_turns = True

    @property
    def wave_games(self) -> int:
        return self.run.batch_size

    def wants_batch(self) -> bool:
        return self.run.booked < self.run.games

    def waits_for_slowest(self) -> bool:
        return self.run.rated and not self.run.overlap

    def is_due(self, pool: PoolState) -> bool:
        return self.is_done(pool) or self.has_turn(pool)

    def new_wave(self, conditions: GroupConditions, pool: PoolState) -> Batch:
        """The next batch, unsaved."""
        run = self.run
        books.require_playable(run.played_under, run.pool.game)
        run.waves, run.last_wave_at = run.waves + 1, timezone.now()
        Run.objects.update_rows([run], "waves", "last_wave_at")
        status = Batch.Status.QUEUED if run.rated and pool.rated else Batch.Status.OPEN
        return Batch(
            run=run, status=status, note=f"run {run.pk}, wave {run.waves}", **conditions.fields
        )

    def fail(self, why: Notice) -> bool:
        """The games that a run has stay playable, so it fails only once they are done."""
        return self.wants_batch() and not self.run.batches.live().exists() and super().fail(why)

    def before_halt(self) -> None:
        """Waves after the last one with a result are cancelled."""
        for batch in self.run.batches.live().reverse():
            if batch.matches.valid().exists():
                break
            reason = "the run stopped before this wave's first result"
            closing.take_out(batch.matches.unfinished().locked(), reason)
            batch.close(Batch.Status.CANCELLED)

    def can_go_on(self) -> bool:
        run = self.run
        others = run.pool.engines.eligible(rated=run.rated).exclude(pk__in=run.left_out)
        return run.focus_id not in run.left_out and others.count() >= 2

    def is_done(self, pool: PoolState) -> bool:
        run = self.run
        return run.status in Run.UNFINISHED and run.played >= run.games and not pool.batches_of(run)

    def has_turn(self, pool: PoolState) -> bool:
        run = self.run
        if not (run.is_active and self.wants_batch() and run.pool.game):
            return False
        if not run.rated:
            return not Match.objects.has_scheduled(run.pk, self.wave_games)
        if not pool.rated:
            return pool.want_rated_lock[:1] == [run]
        # A run queues only behind itself and only while nobody else waits, so that turns stay fair
        # and no run's results sit behind another's paused batch.
        return (
            run.overlap
            and pool.worker_waits
            and len(pool.batches_of(run)) == len(pool.rated) <= MOST_QUEUED_WAVES
            and not Match.objects.has_scheduled(run.pk, 1)
            and pool.want_rated_lock == [run]
        )
