"""The base class for runs that schedule their games in waves, one batch after another.

A pool has one open rated batch at a time (the rated lock), so its rated runs take turns. With
`run.overlap`, a rated run may queue further waves, which are played while the open one finishes.
"""

import math

from django.utils import timezone

from matches.models import Batch, Run
from matches.models.match import has_scheduled
from matches.services.ledger import closing
from matches.services.ledger.group_conditions import GroupConditions
from matches.services.ledger.matchmaking import eligible_engines
from matches.services.runs.kinds import PoolState, RunKind
from registry.errors import Notice
from registry.services import books

MOST_QUEUED_WAVES = 16
"""A rated run with more live waves than this queues no more, unless large chunks need them."""


class InWaves(RunKind):
    """A run that makes one batch after another. Subclasses pair them in `prepare` and `step`."""

    replaces_games = takes_turns = True

    def __init__(self, run: Run, wanted: int = 0) -> None:
        super().__init__(run, wanted)
        if wanted > 1:
            self.wanted = max(min(wanted, self.most_ahead()), 1)

    @property
    def wave_games(self) -> int:
        """How many games a full wave has."""
        return self.run.batch_size

    @property
    def waves_wanted(self) -> int:
        """How many waves the next step pairs."""
        return max(math.ceil(self.wanted / self.wave_games), 1)

    def most_ahead(self) -> int:
        """Return how many more games the run may schedule before it gets further results.

        This caps what waiting workers can ask for. By default, it is all the remaining games.
        """
        return self.run.games - self.run.scheduled

    def games_on_demand(self, pool: PoolState, slots: int) -> int:
        run = self.run
        if run.rated:
            # With a single worker process, each wave is paired from the latest ratings, unless
            # there is no choice of opponents.
            if slots == 1 and len(eligible_engines(run.pool_id, rated=True, limit=3)) > 2:
                return 0
            if not run.overlap or pool.want_rated_lock != [run]:
                return 0
        return self.most_ahead()

    def wants_batch(self) -> bool:
        return self.run.scheduled < self.run.games

    def waits_for_slowest(self) -> bool:
        return self.run.rated and not self.run.overlap

    def is_due(self, pool: PoolState) -> bool:
        return self.is_done(pool) or self.has_turn(pool)

    def new_waves(self, waves: int, conditions: GroupConditions, pool: PoolState) -> list[Batch]:
        """Return `waves` unsaved batches, and add them to the run's saved count of waves.

        A rated batch is marked as queued unless it gets the rated lock at once. Raise an
        `ArenaError` if the run's conditions or its book do not suit the pool's game.
        """
        run = self.run
        books.require_playable(run.played_under, run.pool.game)
        numbers = range(run.waves + 1, run.waves + waves + 1)
        run.waves, run.last_wave_at = run.waves + waves, timezone.now()
        run.save(update_fields=["waves", "last_wave_at"])
        batches = [
            Batch(run=run, note=f"run {run.pk}, wave {n}", **conditions.fields) for n in numbers
        ]
        if run.rated:
            for batch in batches if pool.rated else batches[1:]:
                batch.status = Batch.Status.QUEUED
        return batches

    def fail(self, why: Notice) -> bool:
        """Fail the run if it needs another batch and has no live one. Return whether it did.

        The games that the run already has stay playable, so the failure waits until they are done.
        """
        return self.wants_batch() and not self.run.batches.live().exists() and super().fail(why)

    def before_halt(self) -> None:
        """Cancel the live waves that come after the last wave with a valid result.

        If no live wave has a valid result, all are cancelled. Their unfinished games are aborted.
        """
        for batch in self.run.batches.live().reverse():
            if batch.matches.valid().exists():
                break
            reason = "the run stopped before this wave's first result"
            closing.take_out(batch.matches.unfinished().locked(), reason)
            batch.close(Batch.Status.CANCELLED)

    def can_continue(self) -> bool:
        run = self.run
        others = run.pool.engines.eligible(rated=run.rated).exclude(pk__in=run.left_out)
        return run.focus_id not in run.left_out and others.count() >= 2

    def is_done(self, pool: PoolState) -> bool:
        """Return whether the run should finish: all its games are played and its batches closed."""
        run = self.run
        return run.status in Run.UNFINISHED and run.played >= run.games and not pool.batches_of(run)

    def has_turn(self, pool: PoolState) -> bool:
        """Return whether the run should schedule a wave now.

        An unrated run does when too few of its games are waiting. A rated run does when it is next
        for the free rated lock, or when its waves may overlap and a worker is waiting.
        """
        run = self.run
        if not (run.is_active and self.wants_batch() and run.pool.game):
            return False
        if not run.rated:
            return not has_scheduled(run.pk, max(self.wave_games, self.wanted))
        if not pool.rated:
            return pool.want_rated_lock[:1] == [run]
        # A wave has only one game for each worker, so a worker's chunk of N games spans N waves.
        most = max(MOST_QUEUED_WAVES, 2 * self.wanted)
        # A run queues a wave only behind its own waves, and only while no other run waits. Turns
        # then stay fair, and no run's results sit behind another's paused batch.
        return (
            run.overlap
            and self.wanted > 0
            and len(pool.batches_of(run)) == len(pool.rated) <= most
            and not has_scheduled(run.pk, self.wanted)
            and pool.want_rated_lock == [run]
        )
