"""A self-play run. It has no matches: workers lease its games in chunks, and report shards."""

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


def require_player(engine: Engine) -> Engine:
    """Refuse an engine that cannot play itself under its ID."""
    engine.require_eligible(rated=False)
    if engine.learns:
        raise ConflictError(
            f"{engine} changes as it plays, so its ID would not say what made the data.",
            Remedy("make a fixed version", "freeze", engine=engine),
        )
    return engine


class SelfPlayRun(RunKind):
    keeps_score = True

    def is_due(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Return whether the engine can no longer play. `prepare` then breaks the run."""
        if not self.run.is_active:
            return False
        try:
            self.prepare()
        except ArenaError:
            return True
        return False

    def prepare(self) -> None:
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
        """Return what somebody who trains on the games should know about them."""
        plan, told = self.run.selfplay, []
        if (plan.duplicate_share or 0) >= MANY_DUPLICATES:
            told.append(
                f"{plan.duplicate_share:.0%} of the games repeat another. They need more openings, "
                "or an engine that explores."
            )
        if plan.forfeits or plan.voids:
            kinds = ((plan.forfeits, "forfeit"), (plan.voids, "void game"))
            left_out = " and ".join(count(number, noun) for number, noun in kinds if number)
            told.append(f"Left out and replaced: {left_out}. So the data lacks such games.")
        return told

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
