"""A number of games, paired a wave at a time. Rated runs take turns."""

from dataclasses import replace

from django.utils import timezone

from matches.models import Batch, Match, Run
from matches.services.ledger import batches, closing, matchmaking
from matches.services.ledger.batch_conditions import BatchConditions
from matches.services.ledger.matchmaking import GamesRequest, Pair
from matches.services.runs import kinds
from matches.services.runs.kinds import PoolState, RunKind, Summary
from registry.errors import Notice
from registry.services import books

QUEUED_WAVES = 2


class Waves(RunKind):
    replaces_games = True
    _proposal: tuple[GamesRequest, list[Pair], BatchConditions] | None = None

    def wants_batch(self) -> bool:
        return self.run.booked < self.run.games

    def waits_for_slowest(self) -> bool:
        return self.run.rated and not self.run.overlap

    def is_due(self, pool: PoolState) -> bool:
        return self._is_done(pool) or self._has_turn(pool)

    def prepare(self) -> None:
        if self.wants_batch():
            run, request = self.run, self._request()
            conditions = BatchConditions(run.pool, run.conditions)
            pairs = matchmaking.propose(run.pool, request, run.left_out)
            if run.rated:
                batches.require_unchanged(pairs, missing_ok=True)
            self._proposal = request, pairs, conditions

    def step(self) -> bool:
        run, pool = self.run, PoolState(self.run.pool_id)
        if self._is_done(pool):
            self.finish()
            return True
        if not self._has_turn(pool):
            return False
        if not self._proposal:
            return True
        books.require_playable(run.played_under, run.pool.game)
        request, proposed, conditions = self._proposal
        pairs = matchmaking.refreshed(run.pool, proposed, rated=run.rated, left_out=run.left_out)
        if pairs is None or request != self._request():
            return True
        run.waves, run.last_wave_at = run.waves + 1, timezone.now()
        run.save(update_fields=["waves", "last_wave_at"])
        status = Batch.Status.QUEUED if run.rated and pool.rated else Batch.Status.OPEN
        batch = conditions.new_batch(run=run, status=status, note=f"run {run.pk}, wave {run.waves}")
        _, notices = batches.open_batch(batch, request, pairs)
        run.note(*notices)
        return True

    def fail(self, why: Notice) -> bool:
        """The games that a run has stay playable, so it fails only once they are done."""
        return self.wants_batch() and not self.run.batches.live().exists() and super().fail(why)

    def before_halt(self) -> None:
        """Waves after the last one with a result are cancelled."""
        for batch in self.run.batches.live().reverse():
            if batch.matches.valid().exists():
                break
            reason = "the run stopped before this wave's first result"
            closing.take_out(batch, batch.matches.unfinished().locked(), reason)
            batch.close(Batch.Status.CANCELLED)

    def can_go_on(self) -> bool:
        run = self.run
        others = run.pool.engines.eligible(rated=run.rated).exclude(pk__in=run.left_out)
        return run.focus_id not in run.left_out and others.count() >= 2

    def summary(self) -> Summary:
        summary, overlap = super().summary(), " that overlap" if self.run.overlap else ""
        return replace(
            summary, order=f"{summary.order}, in waves of {self.run.batch_size}{overlap}"
        )

    def _is_done(self, pool: PoolState) -> bool:
        run = self.run
        return run.status in Run.UNFINISHED and run.played >= run.games and not pool.batches_of(run)

    def _has_turn(self, pool: PoolState) -> bool:
        run = self.run
        if not (run.is_active and self.wants_batch() and run.pool.game):
            return False
        if not run.rated:
            own = Match.objects.filter(batch__in=pool.batches_of(run))
            return (
                own.filter(status=Match.Status.SCHEDULED)[: run.batch_size].count() < run.batch_size
            )
        waiting = [r for r in pool.runs if r.rated and r.is_active and kinds.of(r).wants_batch()]
        if not pool.rated:
            return run == waiting[0]
        # A run queues only behind itself and only while nobody else waits, so that turns stay fair
        # and no run's results sit behind another's paused batch.
        alone = waiting == [run] and pool.rated == pool.batches_of(run)
        return run.overlap and alone and len(pool.rated) <= QUEUED_WAVES

    def _request(self) -> GamesRequest:
        run = self.run
        return GamesRequest(
            games=min(run.batch_size, run.games - run.booked),
            engine=run.focus_id,
            strategy=run.strategy or None,
            seed=run.seed + run.waves,
            rated=run.rated,
            k_factor=run.k_factor,
        )


KIND = Waves
