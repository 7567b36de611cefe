"""The kind of run in which one engine plays itself to make training data.

Such a run has no `Match` rows. A worker leases a chunk of its games, and reports them as a shard,
which is a compressed file of games.
"""

from django.db.models import F
from django.template.defaultfilters import filesizeformat

from matches.models import Run
from matches.services.runs.kinds import PoolState, RunKind, RunSummary
from registry.conditions import search_limit
from registry.errors import ArenaError, ConflictError, Remedy
from registry.inputs.text import count
from registry.models import Book, Engine
from registry.services import playability

MANY_DUPLICATES = 0.05
"""The share of duplicate games from which the run warns about them."""


def require_player(engine: Engine) -> Engine:
    """Return `engine`, or raise `ConflictError` if it cannot play or changes as it plays."""
    engine.require_eligible(rated=False)
    if engine.learns:
        raise ConflictError(
            f"{engine} changes as it plays, so its ID would not say what made the data.",
            Remedy("make a fixed version", "freeze", engine=engine),
        )
    return engine


class SelfPlayRun(RunKind):
    """Describes a self-play run, and fails it if its engine cannot play. `shards` finishes it."""

    keeps_score = True

    def is_due(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Return whether the run is active but its engine cannot play.

        `prepare` then raises the cause, which makes the run fail.
        """
        if not self.run.is_active:
            return False
        try:
            self.prepare()
        except ArenaError:
            return True
        return False

    def prepare(self) -> None:
        """Raise an `ArenaError` if the run has no engine that can play under its conditions."""
        run = self.run
        if not (engine := run.selfplay.engine):
            raise ConflictError(f"Pool {run.pool} has no champion.")
        playability.require_limits_honoured(run.pool, [require_player(engine)], run.played_under)

    def abort(self, reason: str) -> None:
        self.run.chunks.all().delete()
        Run.objects.filter(pk=self.run.pk).update(scheduled=F("played"))
        super().abort(reason)

    def played_limit(self) -> dict[str, object]:
        engine = self.run.selfplay.engine
        return {} if engine and engine.limit else search_limit(self.run.conditions)

    def summary(self) -> RunSummary:
        run, plan = self.run, self.run.selfplay
        speed = plan.positions_per_second
        return RunSummary(
            str(plan),
            order=f"{count(run.games, 'game')} from {self.openings()}",
            score=f"{count(plan.positions, 'position')}, {speed:,.0f} a second" if speed else "",
            counted=run.played,
            report=self._report() if run.status == Run.Status.FINISHED else [],
        )

    def openings(self) -> str:
        """Return in words where the games' openings come from."""
        plan, conditions = self.run.selfplay, self.run.played_under
        if book := Book.objects.filter(pk=conditions.book or 0).first():
            start = f"the book {book}"
            if plan.random_plies is None and self.run.games > (book.size or 0):
                return f"{start}, with random plies once it is used up"
        elif plan.genfens:
            start = "the engine's genfens"
        elif plan.random_plies is None and not conditions.no_book:
            return "random openings"
        else:
            start = "the start position"
        if plies := plan.random_plies:
            return f"{start} and {plies} random {'ply' if plies == 1 else 'plies'}"
        return start

    def warnings(self) -> list[str]:
        """Return warnings about duplicate and discarded games, for whoever trains on the data."""
        plan, warnings = self.run.selfplay, []
        if (plan.duplicate_share or 0) >= MANY_DUPLICATES:
            warnings.append(
                f"{plan.duplicate_share:.0%} of the games repeat another. They need more openings, "
                "or an engine that explores."
            )
        if plan.forfeits or plan.voids:
            kinds = ((plan.forfeits, "forfeit"), (plan.voids, "void game"))
            left_out = " and ".join(count(number, noun) for number, noun in kinds if number)
            warnings.append(f"Left out and replaced: {left_out}. So the data lacks such games.")
        return warnings

    def _report(self) -> list[str]:
        run, plan = self.run, self.run.selfplay
        if not run.played:
            return [f"{plan} has no games.", *self.warnings(), *plan.causes]
        size = filesizeformat(plan.size).replace("\N{NO-BREAK SPACE}", " ")
        totals = (
            f"{plan}: {run.done()} and {count(plan.positions, 'position')} in "
            f"{count(plan.last_shard, 'shard')} ({size}), at {plan.positions_per_second or 0:,.0f} "
            f"positions a second. Duplicate games: {plan.duplicate_share:.1%}."
        )
        return [totals, *self.warnings(), *plan.causes]


KIND = SelfPlayRun
