"""The rating run, which plays the most informative pairs until the ratings are precise enough.

The fit estimates all ratings from all games at once. Each fit leaves a queue of pairs in the run's
`RatingPlan`, so the waves (batches) between fits need no computation. `run.games` is how many games
the run expects to need, and each fit updates it.

A rating run with `rated=False` plays the fresh games that follow a gate. They count in the fit, and
move no Elo.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from django.db.models import Count

from matches.models import Batch, Match, RatingPlan, Run
from matches.models.snapshot import snapshot
from matches.selectors import standings
from matches.services.ledger import lists, openings
from matches.services.ledger.group_conditions import GroupConditions
from matches.services.runs import rating_games
from matches.services.runs.kinds import PoolState, RunKind, RunSummary
from matches.services.runs.lifecycle import MAX_GAMES
from matches.services.runs.paired_waves import Ids, PairedWaves, Wave
from registry.errors import ConflictError, Notice, Remedy
from registry.inputs.text import count, some

if TYPE_CHECKING:
    from matches.services.ledger.forecast import Forecast

# Two engines are not paired again once this many of their latest games have all been repeats.
REPEATS_IN_A_ROW = 4
# Early fits misjudge how many games a target error needs. So a run with such a target schedules
# ahead of its results, for workers that claim many games, by at most this fraction of its played
# games.
LEAD = 0.1


class RatingRun(PairedWaves):
    """A run that pairs engines from the latest fit, until it reaches its error or its games."""

    keeps_score = True
    _forecast: "Forecast | None" = None
    """The result of the fit that `prepare` made, or None if this step needed no fit."""
    _seen: tuple[int, int] | None = None
    """The run's counts of waves and of scheduled games when `prepare` was called."""

    @cached_property
    def players(self) -> dict[str, int]:
        if self.run.rated:
            return super().players
        opponents = rating_games.players(self.run)
        return {engine.pk: engine.max_parallel for engine in opponents}

    def most_ahead(self) -> int:
        left = super().most_ahead()
        if not self._plan().error:
            return left
        return min(left, max(int((1 + LEAD) * self.run.played) - self.run.scheduled, 0))

    def new_waves(self, waves: int, conditions: GroupConditions, pool: PoolState) -> list[Batch]:
        batches = super().new_waves(waves, conditions, pool)
        for batch in batches:
            batch.kind = Batch.Kind.GAMES if self.run.rated else Batch.Kind.RATING
        return batches

    def prepare(self) -> None:
        """Fill the next waves from the queue of pairs, after a new fit if one is needed.

        A fit is needed if the queue is too short, too few engines can play, or the run may be done.
        Raise `ConflictError` if too few can play and the target error is not reached.
        """
        run, plan = self.run, self._plan()
        self._seen = (run.waves, run.scheduled)
        self._was_settled = not run.batches.live().exists()
        self._queue = [(a, b) for a, b in plan.queue if {a, b} <= self.players.keys()]
        size = min(run.batch_size, _pairs_left(plan))
        obstacle = self.lack_of_players(plan) if size else None
        if obstacle or len(self._queue) < size or not self.wants_batch():
            self._forecast = self._look_ahead(plan)
            self._queue = list(self._forecast.pairs)
            worst = self._forecast.worst_error
            if obstacle and not (plan.error and worst is not None and worst <= plan.error):
                raise ConflictError(obstacle.text, *obstacle.remedies)
        self._waves: list[Wave] = []
        self._rest: list[Ids] = []
        slot, end = plan.slots, plan.slots + 2 * _pairs_left(plan)
        for pair in self._queue:
            if slot < end and self.place(self._waves, slot, pair):
                slot += 2
            else:
                self._rest.append(pair)
        self.prepare_waves(self._waves)

    def step(self, pool: PoolState) -> bool:
        """Schedule the prepared waves and store the fit's findings, or finish the run."""
        run = self.run
        if not self.is_due(pool):
            return False
        # Results may have arrived since `prepare`. That calls for a new fit only if they were the
        # run's last results.
        is_settled = not pool.batches_of(run)
        if self._seen != (run.waves, run.scheduled) or (
            is_settled and not self._was_settled and not self._waves
        ):
            return True
        plan, forecast, scheduled = self._plan(), self._forecast, run.scheduled
        if not self.has_turn(pool):
            plan.queue = self._queue
        elif self.open_waves(plan, self._waves, pool):
            plan.slots += 2 * sum(map(len, self._waves))
            plan.queue = self._rest
        else:
            return True
        self._expect(plan, scheduled)
        is_over = run.played >= run.games and not run.batches.live().exists()
        obstacle = ""
        if forecast:
            plan.worst, plan.worst_error = forecast.worst, forecast.worst_error
            obstacle = forecast.obstacle if _pairs_left(plan) else ""
            plan.seen = self._wanted(plan)
            plan.unreachable = is_over and bool(obstacle)
        plan.save()
        if is_over and forecast:
            self.finish(obstacle)
        return True

    def fail(self, why: Notice) -> bool:
        """Fail the run once it has no live batch, and return whether it failed.

        Unlike other runs in waves, it fails even if it has all the games that it expected, because
        only a fit can show that it is done.
        """
        return not self.run.batches.live().exists() and RunKind.fail(self, why)

    def _plan(self) -> RatingPlan:
        return RatingPlan.objects.get(run=self.run.pk)

    def _wanted(self, plan: RatingPlan) -> list[str]:
        """Return the IDs of the engines to be rated, including any that can no longer play."""
        return list(plan.engines) or sorted({*plan.seen, *self.players})

    def lack_of_players(self, plan: RatingPlan) -> Notice | None:
        """Return why too few engines can play for a game to be paired, or else None."""
        if plan.engines and self.players.keys().isdisjoint(plan.engines):
            cause = "None of the engines to be rated can play."
            disabled = self.run.pool.engines.filter(pk__in=plan.engines, enabled=False)
            if not (ids := [engine.pk for engine in disabled]):
                return Notice(cause)
            enable = Remedy("let it play again", "enable", engine=ids[0])
            return Notice(f"{cause} Disabled: {some(ids)}.", (enable,))
        if len(self.players) < 2:
            return Notice(f"Games need two engines that can play in pool {self.run.pool}.")
        return None

    def _expect(self, plan: RatingPlan, scheduled: int) -> None:
        """Update and save `run.games`, the number of games that the run expects to need.

        `scheduled` is the run's count of scheduled games from before this step's waves.
        """
        run, forecast, owed = self.run, self._forecast, plan.slots - plan.dropped
        if forecast and not forecast.pairs:
            run.games = run.scheduled
        else:
            expected = scheduled + forecast.games_left if forecast else run.games
            wanted = max(expected, owed + 2 * len(plan.queue)) if plan.error else MAX_GAMES
            run.games = min(wanted, owed + 2 * _pairs_left(plan))
        run.save(update_fields=["games"])

    def finish(self, why: str = "") -> None:
        if self.run.rated:
            super().finish(why)
        else:
            # The gate's notification has announced the promotion, so its fresh games send none.
            self.run.stop(Run.Status.FINISHED, why)

    def stop_now(self, why: str) -> None:
        # The stored error is out of date, because results have arrived since the last fit.
        RatingPlan.objects.filter(run=self.run).update(worst="", worst_error=None)
        super().stop_now(why)

    def assign_openings(self, batch: Batch, matches: Sequence[Match]) -> None:
        openings.assign(batch, matches)

    def can_continue(self) -> bool:
        wanted = self._plan().engines
        return super().can_continue() and not (wanted and set(wanted) <= set(self.run.left_out))

    def summary(self) -> RunSummary:
        run, plan = self.run, self._plan()
        named = plan.engines
        whom = ", ".join(named) if 0 < len(named) <= 3 else count(len(named), "engine")
        goals = [f"±{plan.error:g}"] if plan.error else []
        goals += [count(plan.max_games, "game")] if plan.max_games else []
        order = f"rating {whom if named else f'pool {run.pool}'}, up to {' or '.join(goals)}"
        score = ""
        if plan.worst_error is not None and len(named) == 1:
            score = f"The error of {plan.worst} is ±{plan.worst_error:.0f}."
        elif plan.worst_error is not None:
            among = " among the engines to be rated" if named else ""
            score = f"The worst error{among} is ±{plan.worst_error:.0f}, of {plan.worst}."
        elif plan.worst:
            score = f"{plan.worst} is not in one list with the others yet."
        if run.status not in Run.OVER:
            about = "About " if plan.error else ""
            score = f"{score} {about}{count(run.games - run.played, 'game')} to go.".strip()
        return replace(
            super().summary(),
            headline=f"R{order[1:]}",
            order=order,
            score=score,
            counted=run.played,
            report=[score] if score else [],
            verdict="gave up" if plan.unreachable else "",
            outcome="unreachable" if plan.unreachable else "",
        )

    def _look_ahead(self, plan: RatingPlan) -> "Forecast":
        """Fit the ratings, and return the best pairs to play next and the games still needed.

        Raise `ConflictError` if the run has left out every engine that the user named to be rated.
        """
        from matches.services.ledger import forecast  # noqa: PLC0415 (numpy is slow to import)

        run, pool = self.run, self.run.pool
        key = lists.key_for(pool, run.played_under)
        keys = lists.with_key(key, lists.own_key(pool)).keys
        in_play = Match.objects.filter(batch__in=run.batches.live()).exclude(
            status__in=Match.TAKEN_OUT
        )
        with snapshot():
            results = standings.evidence(pool, keys)
            unplayed = list(in_play.values_list("white", "black").annotate(Count("pk")))
            engines = list(pool.engines.values_list("pk", "initial_rating", "parent"))
        starts = {id: rating for id, rating, _ in engines}
        wanted = [id for id in self._wanted(plan) if id in starts]
        if plan.engines and set(wanted) <= set(run.left_out):
            raise ConflictError("None of the engines to be rated is left.")
        playing = [id for id in wanted if id in self.players] or wanted or list(starts)
        parents = {id: parent for id, _, parent in engines if parent}
        if not run.rated:
            # The best first guess at the rating of a gate's winner is that of the engine it beat.
            parents[run.follows_gate.new_id] = run.follows_gate.base_id
        known = {*results.whites, *results.blacks, *self.players}
        field = forecast.Field(
            results,
            starts,
            players=self.players,
            wanted=playing,
            dropped=sorted({*wanted} - {*playing}),
            anchors={id: rating for id, rating in pool.anchors if id in known},
            parents=parents,
            unplayed={(white, black): games for white, black, games in unplayed},
            repeating=self._repeating(),
            caps={id: cap for id in self.players if (cap := self.cap(id))},
        )
        return forecast.look_ahead(field, run.batch_size, plan.error, run.seed + run.waves)

    def _repeating(self) -> list[Ids]:
        """Return the pairs of engines whose last `REPEATS_IN_A_ROW` games were all repeats."""
        own = self.run.matches.filter(status=Match.Status.COMPLETED)
        repeats = own.filter(repeat=True, evidence=False).values_list("white", "black")
        suspects = repeats.annotate(games=Count("pk")).filter(games__gte=REPEATS_IN_A_ROW // 2)
        found = []
        for first, second in {(min(a, b), max(a, b)) for a, b, _ in suspects}:
            latest = own.involving(first).involving(second).order_by("-id")[:REPEATS_IN_A_ROW]
            if list(latest.values_list("evidence", flat=True)) == [False] * REPEATS_IN_A_ROW:
                found.append((first, second))
        return found


KIND = RatingRun


def _pairs_left(plan: RatingPlan) -> int:
    """Return how many more pairs the plan's limit on games allows."""
    return ((plan.max_games or MAX_GAMES) - plan.slots + plan.dropped) // 2
