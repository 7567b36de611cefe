"""A test of one engine against another, with no title and no Elo at stake."""

from dataclasses import replace

from matches.experiments.base import Verdict
from matches.experiments.fixed import FixedRule
from matches.models import EventType, Gate, Stage
from matches.selectors import verdicts
from matches.services.runs.driver import ExperimentRun, Plan
from matches.services.runs.kinds import RunSummary
from registry.errors import ConflictError, InvalidError, Remedy
from registry.models import Engine
from registry.services import builds


class ComparisonRun(ExperimentRun):
    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Refuse a verdict on one engine against itself, which luck alone would decide."""

        def settings(side: Engine) -> tuple[object, ...]:
            options = {name.casefold(): value for name, value in side.options}
            return side.pk, options, side.limit_under(stage.conditions)

        new, base = plan.sides(stage)
        if stage.experiment.DECIDES and settings(new) == settings(base):
            cause = f"Both sides are {new} with the same settings, so a verdict would be luck."
            raise InvalidError(
                f"{cause} {builds.uncommitted(new)}".strip(),
                Remedy("only measure it", "field", name="games"),
            )

    def begin(self, plan: Plan) -> None:
        self.keep_sides(*plan.engines)

    def keep_sides(self, new: Engine, base: Engine) -> None:
        Gate.objects.create(
            run=self.run,
            candidate=new,
            champion=base,
            elo_before=new.rating,
            champion_elo=base.rating,
        )

    def settle(self, verdict: Verdict) -> None:  # noqa: ARG002
        run = self.run
        run.reason += f" {verdicts.forfeits_in_words(run)}"
        run.gate.elo_after = run.gate.elo_before
        run.gate.save()

    def abort(self, reason: str) -> None:
        """Its results are discarded, so its latest stage has no score either."""
        super().abort(reason)
        Stage.objects.filter(pk=self.run.stage.pk).rewind()
        EventType.GATE_ABORTED.log(self.run, " against ".join(self.run.test.names), reason=reason)

    def require_extendable(self) -> int:
        """A test of a fixed length gets the games that it lacks.

        Otherwise a share of a few games could win what a share of many was to decide.
        """
        super().require_extendable()
        run, test = self.run, self.run.test
        if run.verdict and test.state.mostly_repeats:
            raise ConflictError(
                f"Most games of {str(run).lower()} repeat each other, and so would more of them. "
                "Start a new one with a larger book."
            )
        if test.doubt:
            raise ConflictError(
                f"{test.doubt} More games would not undo that. Mend the engine and start a new "
                "test.",
                Remedy(
                    "let a new one's verdict stand all the same", "field", name="allow_forfeits"
                ),
            )
        return test.games_needed() if isinstance(test, FixedRule) else 0

    def extend(self, games: int) -> None:
        Gate.objects.filter(run=self.run).update(elo_after=None)
        super().extend(games)

    def summary(self) -> RunSummary:
        summary, run = super().summary(), self.run
        headline = summary.headline if run.is_aborted else f"{summary.headline}: {run.test.state}"
        return replace(summary, headline=headline, report=summary.report + verdicts.afterword(run))


KIND = ComparisonRun
