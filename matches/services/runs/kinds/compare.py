"""The comparison: a test of a new engine against a base, which changes no title and no Elo."""

from dataclasses import replace

from matches.experiments.base import Verdict
from matches.experiments.fixed import FixedRule
from matches.models import EventType, Gate, Run, Stage
from matches.selectors import verdicts
from matches.services.runs import stages
from matches.services.runs.driver import ExperimentRun, Plan
from matches.services.runs.kinds import RunSummary
from registry.errors import ConflictError, InvalidError, Remedy
from registry.models import Engine
from registry.services import builds


class ComparisonRun(ExperimentRun):
    """A run that tests a new side against a base side, and ends with a verdict or a measurement.

    `ExperimentRun` schedules and counts the games. This class stores the two sides in a `Gate` row,
    and adds the checks and the report of a two-sided test. Gates, screens and tunings subclass it.
    """

    @classmethod
    def notes(cls, plan: Plan) -> list[str]:
        """Suggest a speed test if the two sides of a comparison seem to differ only in speed."""
        if plan.request.KIND != Run.Kind.COMPARE:
            return []
        return _speed_notes(*plan.sides(plan.stages[0]))

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Raise `InvalidError` if `stage` would give a verdict on two identical sides.

        Luck alone would decide that verdict. A stage that only measures may have identical sides.
        """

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
        self.store_sides(*plan.engines)

    def store_sides(self, new: Engine, base: Engine) -> None:
        """Create the run's `Gate` row, which records `new` and `base` with their current Elo."""
        Gate.objects.create(
            run=self.run,
            new=new,
            base=base,
            elo_before=new.rating,
            base_elo=base.rating,
        )

    def count(self, stage: Stage) -> Verdict | None:
        """Count the new results, and return the stage's verdict, or None if it has none yet.

        Until a comparison's first pair is counted, also check whether to suggest a speed test.
        """
        is_first_pair = (
            self.run.kind == Run.Kind.COMPARE and stage.number == 1 and not stage.counted
        )
        if is_first_pair and (pairing := stage.experiment.ask(0)):
            # `notes` may have missed this, because a bench may be unknown until a worker has built
            # the engine.
            self.run.note(*_speed_notes(*stages.sides(stage, pairing, stages.engines(stage))))
        return super().count(stage)

    def settle(self, verdict: Verdict) -> None:  # noqa: ARG002
        """Add the forfeits to the run's reason, and record the new side's Elo as unchanged."""
        run = self.run
        run.reason += f" {verdicts.forfeits_in_words(run)}"
        run.gate.elo_after = run.gate.elo_before
        run.gate.save()

    def abort(self, reason: str) -> None:
        """Abort the run, and reset its current stage's score, whose games are discarded."""
        super().abort(reason)
        Stage.objects.filter(pk=self.run.stage.pk).rewind()
        EventType.GATE_ABORTED.log(self.run, " against ".join(self.run.test.names), reason=reason)

    def require_extendable(self) -> int:
        """Raise `ConflictError` unless more games could help, and return the fewest to add.

        More games cannot help a test that repeats or forfeits have spoiled. A fixed-length test
        with a threshold must get all the games that it lacks. Otherwise a win rate over a few games
        could pass a threshold that was set for many.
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
        return replace(
            summary, headline=headline, report=summary.report + verdicts.closing_lines(run)
        )


def _speed_notes(new: Engine, base: Engine) -> list[str]:
    """Return a note that suggests a speed test, if `new` and `base` seem to differ only in speed.

    That holds for two different builds with the same bench node count and the same settings. For
    any other sides, return an empty list.
    """

    def settings(side: Engine) -> tuple[object, ...]:
        options = {name.casefold(): value for name, value in side.options}
        files = {(file.name, file.sha256) for file in side.artifacts.all()}
        return side.command, options, side.limit, files

    if not (new.build and base.build and new.build.bench) or new.build == base.build:
        return []
    if new.build.bench != base.build.bench or settings(new) != settings(base):
        return []
    return [
        f"Both benches count {new.build.bench:,} nodes, so probably only speed has changed. A "
        f"speed test tells that far sooner than games do: `speed {new} {base}`."
    ]


KIND = ComparisonRun
