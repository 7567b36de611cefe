"""The one driver of every experiment: it schedules the pairs, and tells their results in order.

Each pair is told in the transaction that stores the experiment's state, so no kill can lose a pair
or count one twice, and no verdict depends on the order in which games finish.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

from matches.experiments.base import INCONCLUSIVE, PASSED, PairResult, Verdict
from matches.experiments.requests import ExperimentRequest
from matches.models import EventType, Match, Run, Stage
from matches.selectors import verdicts
from matches.services.ledger import closing
from matches.services.ledger.matchmaking import Pair
from matches.services.runs import faults, stages, unread_options
from matches.services.runs.kinds import PoolState, RunKind, RunSummary
from registry.conditions import Given, as_flags
from registry.errors import ArenaError, ConflictError, Notice, Remedy
from registry.inputs.text import count
from registry.models import Engine


@dataclass(frozen=True)
class Then:
    """A further stage, by what differs from the one before it."""

    request: Mapping[str, Any] = field(default_factory=dict)
    conditions: Given = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """A request that has been checked, with its unsaved stages."""

    request: Any
    given: Given
    engines: list[Engine]
    """In the order of the request's fields. An engine that plays itself may come twice."""
    stages: list[Stage]

    def sides(self, stage: Stage) -> Pair:
        """Return the engines as they play in the stage's first pair."""
        pairing = stage.experiment.ask(0)
        assert pairing
        return stages.sides(stage, pairing, {engine.pk: engine for engine in self.engines})


class ExperimentRun(RunKind):
    """A kind of run has a subclass only if something beside its games is at stake."""

    keeps_score = True
    VERDICTS: ClassVar[Mapping[str, str]] = {}
    """The kind's own words for an experiment's verdicts."""

    @classmethod
    def completed(cls, request: Any, then: Sequence[Then]) -> tuple[Any, Sequence[Then]]:
        """Return the request and its further stages, with whatever the kind finds out or adds."""
        return request, then

    @classmethod
    def notes(cls, plan: Plan) -> list[str]:  # noqa: ARG003
        """Return what the user is to be told before the run starts."""
        return []

    @classmethod
    def players(cls, request: ExperimentRequest) -> list[Engine]:
        """Return the request's engines, or refuse one that may not play."""
        engines = [Engine.objects.named(id) for id in request.engines]
        for engine in engines:
            engine.require_eligible(rated=True)
        return engines

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Refuse a stage that could be played, but whose result would mean nothing."""

    @classmethod
    def earlier(cls, plan: Plan) -> Run | None:  # noqa: ARG003
        """Return a run that answers the request already. The caller holds the pool's lock."""
        return None

    def begin(self, plan: Plan) -> None:
        """Save what the kind keeps beside a new run."""

    def games_on_demand(self, pool: PoolState, slots: int) -> int:  # noqa: ARG002
        stage = self.run.stage
        # With one job, an experiment that adapts goes the same way whatever the games' speed.
        return 0 if slots == 1 and stage.experiment_class.ADAPTS else stages.games_on_demand(stage)

    def is_due(self, pool: PoolState) -> bool:  # noqa: ARG002
        stage = self.run.stage
        return stage.is_open and (
            stage.counted == stage.games
            or stages.next_pair_is_complete(stage)
            or bool(stages.emptied(stage.run_id, stage.pk))
            or stages.wants_pairs(stage, self.wanted)
        )

    def step(self, pool: PoolState) -> bool:  # noqa: ARG002
        stage = self.run.stage
        if not stage.is_open:
            return False
        # Counting stops at such a slot, however well the games after it go.
        hopeless = stages.refill(stage, self.to_replay(stage))
        trouble = hopeless and Notice(
            f"One of its games was void three times. {faults.cause(hopeless[0].pk)}"
        )
        try:
            if verdict := self.count(stage):
                self.require_sound(stage, at_end=True)
            elif stages.wants_pairs(stage, self.wanted):
                self.schedule(stage)
        except ArenaError as error:
            verdict, trouble = None, error.notice
        stage.save_progress()
        if verdict and verdict.name == PASSED and stage.number < len(self.run.stages):
            return not self.begin_next_stage(stage, verdict)
        if verdict:
            return not self.conclude(verdict)
        if trouble:
            # The pairs after the trouble are told next, or they would halt a resumed run again.
            return self.fail(trouble)
        return False

    def to_replay(self, stage: Stage) -> list[Match]:
        """Return the void and aborted games that are to be played again."""
        return stages.gone(stage)

    def untold_pairs(self, stage: Stage) -> Iterator[PairResult]:
        return stages.untold_pairs(stage)

    def count(self, stage: Stage) -> Verdict | None:
        """Tell the complete pairs up to the first gap, and stop at a verdict."""
        if stage.counted < unread_options.FIRST_GAMES:
            unread_options.require_read(stage, stage.games)
        for result in self.untold_pairs(stage):
            tell(stage, stage.counted // 2, result)
            if verdict := stage.experiment.verdict():
                return verdict
            has_forfeit = any(game.first_forfeited or game.second_forfeited for game in result)
            if has_forfeit and self.run.is_active:
                self.require_sound(stage, at_end=False)
        if stage.counted < stage.games:
            return None
        return stage.experiment.verdict() or Verdict("", f"All {stage.games} games are played.")

    def require_sound(self, stage: Stage, *, at_end: bool) -> None:
        """Refuse a stage whose counted games say nothing.

        It is asked at the stage's end, and after each pair that has a forfeit.
        """
        if at_end:
            unread_options.require_read(stage, stage.counted)

    def schedule(self, stage: Stage) -> None:
        engines = stages.engines(stage)
        if disabled := [engine for engine in engines.values() if not engine.enabled]:
            if not self.run.matches.unfinished().exists():
                disabled[0].require_eligible(rated=True)
            return
        stages.schedule_pairs(stage, engines, self.wanted)
        if stage.slots == stage.counted:
            raise ConflictError(f"{self.run} has no verdict, and asks for no more games.")

    def begin_next_stage(self, stage: Stage, verdict: Verdict) -> bool:
        """Close a stage that has passed, and open the next. False if it needs `prepare` first."""
        run, following = self.run, self.run.stages[stage.number]
        self.close(stage, verdict)
        limit = as_flags(verdicts.played_limit(following)) or verdicts.unlimited(run)
        run.note(
            f"{self.passing_note(stage, verdict)} Stage {following.number} plays at {limit}: "
            f"{following.experiment.describe()}."
        )
        following.experiment.follow(stage.experiment)
        stages.begin(following)
        return True

    def passing_note(self, stage: Stage, verdict: Verdict) -> str:
        place = f"Stage {stage.number} of {len(self.run.stages)}"
        return f"{place} has passed, after {count(stage.counted, 'game')}. {verdict.reason}"

    def close(self, stage: Stage, verdict: Verdict) -> None:
        unplayed = self.run.matches.unfinished().locked()
        closing.take_out(unplayed, f"{str(self.run).lower()} needed no more games")
        stage.status = Stage.Status.FINALIZED
        stage.save(update_fields=["status"])
        # A player that passes was lucky on average, so its games stay out of the fit.
        if verdict.name != PASSED:
            closing.set_in_fit(stage, in_fit=True)

    def conclude(self, verdict: Verdict) -> bool:
        """End the run with its last stage's verdict. Return False if it needs `prepare` first."""
        run = self.run
        self.close(run.stage, verdict)
        run.verdict, run.reason = self.VERDICTS.get(verdict.name, verdict.name), verdict.reason
        self.settle(verdict)
        run.save(update_fields=["verdict", "reason"])
        self.finish()
        EventType.VERDICT.log(run, f"{run.focus_id} {run.outcome}".strip(), reason=run.reason)
        return True

    def settle(self, verdict: Verdict) -> None:
        """Do what follows from the verdict, which the run has by now. It may add to the reason."""

    def stop_now(self, why: str) -> None:
        stage, verdict = self.run.stage, None
        with suppress(ArenaError):
            for result in self.untold_pairs(stage):
                tell(stage, stage.counted // 2, result)
                if verdict := stage.experiment.verdict():
                    break
            else:
                # Short games are too many among the pairs behind a gap, so they decide nothing.
                numbers = stages.close_gaps(stage)
                for number, result in zip(numbers, self.untold_pairs(stage), strict=True):
                    tell(stage, number, result)
                stage.slots = stage.counted
        stage.save_progress()
        has_next = stage.number < len(self.run.stages)
        if not verdict or (verdict.name == PASSED and has_next):
            verdict = Verdict(INCONCLUSIVE if stage.experiment.DECIDES or has_next else "", why)
        try:
            self.require_sound(stage, at_end=True)
        except ArenaError as error:
            self.stop_unsound(error, why)
        else:
            self.conclude(verdict)

    def stop_unsound(self, error: ArenaError, why: str) -> None:
        self.conclude(Verdict(INCONCLUSIVE, f"{error} {why}"))

    def abort(self, reason: str) -> None:
        super().abort(reason)
        self.run.reason = f"Aborted. {self.run.message}".strip()
        self.run.save(update_fields=["reason"])

    def require_extendable(self) -> int:
        return self.require_more_games(self.run.stage, ("", INCONCLUSIVE))

    def require_more_games(self, stage: Stage, allowed: Sequence[str]) -> int:
        """Refuse more games for this stage, unless the run has ended with an `allowed` verdict."""
        run = self.run
        if run.status not in Run.OVER:
            go_on = Remedy("go on", "watch_run" if run.is_active else "resume_run", run=run.pk)
            raise ConflictError(
                f"{run} is {run.shown_status}, and has not used up its games.", go_on
            )
        if run.is_aborted or run.verdict not in allowed:
            raise ConflictError(f"{run} is over ({run.verdict or run.status}). Start a new one.")
        if excluded := stage.matches.filter(slot__lt=stage.counted, exclusion__gt="").first():
            raise ConflictError(
                f"{excluded} is in its score, and has been excluded. Start a new one."
            )
        for engine in stages.engines(stage).values():
            engine.require_eligible(rated=True)
        return 0

    def extend(self, games: int) -> None:
        """Let the last stage go on from its state. The caller has made the run active again."""
        stage = self.run.stage
        # Half pairs were never counted. They stay in their rating list.
        stage.matches.filter(slot__gte=stage.counted).update(slot=None)
        stage.last_final_match = Match.objects.latest("pk").pk
        stage.slots, stage.games = stage.counted, stage.counted + games
        stage.experiment.games = stage.games
        closing.set_in_fit(stage, in_fit=False)
        stages.begin(stage)

    def can_go_on(self) -> bool:
        return False

    def played_limit(self) -> dict[str, Any]:
        return verdicts.played_limit(self.run.stage)

    def summary(self) -> RunSummary:
        run, stage = self.run, self.run.stage
        found = stage.experiment.summary()
        number = f"Stage {stage.number}: " if len(run.stages) > 1 else ""
        status = verdicts.status(run)
        report = [f"{run}: {found.headline} ({stage.experiment.describe()})", status]
        if run.reason:
            report.append(f"{run.outcome.title()}. {run.reason}" if run.verdict else run.reason)
        return RunSummary(
            found.headline,
            score=status,
            counted=stage.counted,
            nearness=number + found.nearness if found.nearness and not run.is_aborted else "",
            report=report,
            verdict=run.outcome,
            outcome=run.outcome,
        )


def tell(stage: Stage, pair: int, result: PairResult) -> None:
    """Tell one pair, and now and then add the experiment's point to the stage's trace."""
    experiment = stage.experiment
    stage.counted += 2
    experiment.tell(pair, result)
    # The points are evenly spaced, and move apart as the stage grows.
    spacing = 2 << ((stage.counted // 2 - 1) // experiment.TRACE_POINTS).bit_length()
    if stage.counted % spacing == 0 and (point := experiment.point()):
        if len(stage.trace) >= experiment.TRACE_POINTS:
            stage.trace = stage.trace[1::2]
        stage.trace.append([stage.counted, *(float(f"{value:.6g}") for value in point)])
