"""A test of one engine against another, with no title and no Elo at stake."""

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
    @classmethod
    def notes(cls, plan: Plan) -> list[str]:
        if plan.request.KIND != Run.Kind.COMPARE:
            return []
        return _speed_notes(*plan.sides(plan.stages[0]))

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
            new=new,
            base=base,
            elo_before=new.rating,
            base_elo=base.rating,
        )

    def count(self, stage: Stage) -> Verdict | None:
        is_first_pair = (
            self.run.kind == Run.Kind.COMPARE and stage.number == 1 and not stage.counted
        )
        if is_first_pair and (pairing := stage.experiment.ask(0)):
            # The benches may have become known only as the workers built the two sides.
            self.run.note(*_speed_notes(*stages.sides(stage, pairing, stages.engines(stage))))
        return super().count(stage)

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


def _speed_notes(new: Engine, base: Engine) -> list[str]:
    """Point to a speed test if the sides are two builds that differ in nothing but speed."""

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
