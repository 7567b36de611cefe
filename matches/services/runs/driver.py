"""The driver of every experiment: it schedules pairs of games and counts their results.

An experiment, such as an SPRT, is a class in `matches.experiments` that knows nothing of the
database. The driver gets the players of each pair from the experiment's `ask`, and passes each
result to its `tell`. A pair is "counted", or "told", once `tell` has been called for it.
`ExperimentRun.step` is the place to start reading.

Pairs are counted in the order of their numbers, so no verdict depends on the order in which games
finish. Each pair is counted in the transaction that stores the experiment's state, so a killed
process can neither lose a pair nor count one twice.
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
class LaterStage:
    """A request for a later stage (`--then`), given as its changes from the stage before it."""

    request: Mapping[str, Any] = field(default_factory=dict)
    """The request's fields that change, by name."""
    conditions: Given = field(default_factory=dict)
    """The conditions that change."""


@dataclass(frozen=True)
class Plan:
    """A checked request for an experiment, with the unsaved stages that it would play."""

    request: Any
    """The first stage's `ExperimentRequest`, as `ExperimentRun.completed` returned it."""
    given: Given
    """The conditions that the user gave for the first stage."""
    engines: list[Engine]
    """The engines in the order of the request's fields. One that plays itself may come twice."""
    stages: list[Stage]

    def sides(self, stage: Stage) -> Pair:
        """Return the two engines of the stage's first pair, with their options and odds applied."""
        pairing = stage.experiment.ask(0)
        assert pairing
        return stages.sides(stage, pairing, {engine.pk: engine for engine in self.engines})


class ExperimentRun(RunKind):
    """The behaviour of a run whose stages are experiments.

    An experiment that only plays games and reaches a verdict can use this class as it is. A kind of
    run needs a subclass only if it does more, such as moving the title or registering an engine.
    The class methods are hooks for `experiment_runs`, which calls them before the run exists.
    `step` and the methods that it calls run under the pool's lock.
    """

    keeps_score = True
    VERDICTS: ClassVar[Mapping[str, str]] = {}
    """Maps an experiment's verdict to the word that this kind stores, such as "promoted"."""

    @classmethod
    def completed(
        cls, request: Any, then: Sequence[LaterStage]
    ) -> tuple[Any, Sequence[LaterStage]]:
        """Return `request` and its later stages `then`, with whatever this kind fills in.

        This hook is called while a request is checked, before its stages are built. A request may
        be checked twice, so the hook must accept its own output.
        """
        return request, then

    @classmethod
    def notes(cls, plan: Plan) -> list[str]:  # noqa: ARG003
        """Return this kind's notes for the user, which are shown at the start and stored."""
        return []

    @classmethod
    def players(cls, request: ExperimentRequest) -> list[Engine]:
        """Return the engines that `request` names, or raise if any of them may not play.

        This hook is called while a request is checked. The engine under test comes first.
        """
        engines = [Engine.objects.named(id) for id in request.engines]
        for engine in engines:
            engine.require_eligible(rated=True)
        return engines

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Raise an `ArenaError` if `stage` could be played but its result would mean nothing.

        This hook is called for each unsaved stage while a request is checked.
        """

    @classmethod
    def earlier(cls, plan: Plan) -> Run | None:  # noqa: ARG003
        """Return an existing run that already answers `plan`, or None to start a new run.

        This hook is called under the pool's lock, just before the new run would be saved.
        """
        return None

    def begin(self, plan: Plan) -> None:
        """Save the rows that this kind keeps beside a new run, such as its `Gate`.

        This hook is called once, after the run and its stages are saved and before the first games
        are scheduled.
        """

    def games_on_demand(self, pool: PoolState, slots: int) -> int:  # noqa: ARG002
        stage = self.run.stage
        # With a single worker process, an experiment whose pairs depend on its results schedules no
        # extra games. Its course then does not depend on how fast the games are.
        return 0 if slots == 1 and stage.experiment_class.ADAPTS else stages.games_on_demand(stage)

    def is_due(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Return whether the open stage has games to count, replay or schedule, or is complete."""
        stage = self.run.stage
        return stage.is_open and (
            stage.counted == stage.games
            or stages.next_pair_is_complete(stage)
            or bool(stages.emptied_ids(stage.run_id, stage.pk))
            or stages.wants_pairs(stage, self.wanted)
        )

    def step(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Replay void and aborted games, count new results, and schedule more pairs if needed.

        A verdict ends the run, unless it is a pass and another stage follows. The run fails if a
        game was void three times, or if counting or scheduling raises an `ArenaError`. Return True
        if another step should follow at once.
        """
        stage = self.run.stage
        if not stage.is_open:
            return False
        # Pairs are counted in order, so a game that is void every time would block the stage,
        # however well the later games go.
        third_voids = stages.refill(stage, self.to_replay(stage))
        failure: Notice | None = None
        if third_voids:
            failure = Notice(
                f"One of its games was void three times. {faults.cause(third_voids[0].pk)}"
            )
        try:
            if verdict := self.count(stage):
                self.require_trustworthy(stage, at_end=True)
            elif stages.wants_pairs(stage, self.wanted):
                self.schedule(stage)
        except ArenaError as error:
            verdict, failure = None, error.notice
        stage.save_progress()
        # `begin_next_stage` and `conclude` return False if they need another `prepare` and step.
        if verdict and verdict.name == PASSED and stage.number < len(self.run.stages):
            return not self.begin_next_stage(stage, verdict)
        if verdict:
            return not self.conclude(verdict)
        if failure:
            # `fail` returns True, so another step follows and counts the pairs after the failure.
            # Left uncounted, they would halt the run again as soon as it is resumed.
            return self.fail(failure)
        return False

    def to_replay(self, stage: Stage) -> list[Match]:
        """Return the void and aborted games of `stage` that are to be played again.

        This hook is called at the start of each step. A subclass may drop or change games.
        """
        return stages.lock_emptied(stage)

    def uncounted_pairs(self, stage: Stage) -> Iterator[PairResult]:
        """Yield the results of the uncounted pairs in order, up to the first incomplete pair.

        This hook supplies what is passed to the experiment's `tell`. A tuning overrides it to add
        the parameter values of each game.
        """
        return stages.uncounted_pairs(stage)

    def count(self, stage: Stage) -> Verdict | None:
        """Pass the new results to the experiment, and return the stage's verdict if it has one.

        This is called in each step. Counting stops at the first incomplete pair or at a verdict.
        None means that the stage needs more results. If all games are counted and the experiment
        gives no verdict, the returned verdict has an empty name. The caller saves the stage. Raise
        an `ArenaError`, which fails the run, if the games cannot be trusted, as when an agent never
        reads an option under test.
        """
        if stage.counted < unread_options.FIRST_GAMES:
            unread_options.require_read(stage, stage.games)
        for result in self.uncounted_pairs(stage):
            tell(stage, stage.counted // 2, result)
            if verdict := stage.experiment.verdict():
                return verdict
            has_forfeit = any(game.first_forfeited or game.second_forfeited for game in result)
            if has_forfeit and self.run.is_active:
                self.require_trustworthy(stage, at_end=False)
        if stage.counted < stage.games:
            return None
        return stage.experiment.verdict() or Verdict("", f"All {stage.games} games are played.")

    def require_trustworthy(self, stage: Stage, *, at_end: bool) -> None:
        """Raise an `ArenaError` if the counted games of `stage` cannot be trusted.

        This hook is called with `at_end=True` when the stage ends, and with `at_end=False` after
        each pair that has a forfeit while the run is active. By default, it refuses a finished
        stage whose agent never read an option under test.
        """
        if at_end:
            unread_options.require_read(stage, stage.counted)

    def schedule(self, stage: Stage) -> None:
        """Schedule the next pairs of `stage`. `step` calls this when too few games are waiting.

        While one of the stage's engines is disabled, nothing is scheduled, and `ConflictError` is
        raised once the remaining games are finished. It is also raised if all games are counted and
        the experiment asks for no more.
        """
        engines = stages.engines(stage)
        if disabled := [engine for engine in engines.values() if not engine.enabled]:
            if not self.run.matches.unfinished().exists():
                disabled[0].require_eligible(rated=True)
            return
        stages.schedule_pairs(stage, engines, self.wanted)
        if stage.slots == stage.counted:
            raise ConflictError(f"{self.run} has no verdict, and asks for no more games.")

    def begin_next_stage(self, stage: Stage, verdict: Verdict) -> bool:
        """Close `stage`, which has passed with `verdict`, open the next stage, and return True.

        An override returns False, and changes nothing, if it needs `prepare` to run first.
        """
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
        """Return the text that begins the run's note when `stage` passes and another follows."""
        place = f"Stage {stage.number} of {len(self.run.stages)}"
        return f"{place} has passed, after {count(stage.counted, 'game')}. {verdict.reason}"

    def close(self, stage: Stage, verdict: Verdict) -> None:
        """Finalize `stage`, and abort the run's unfinished games.

        Unless `verdict` is a pass, the stage's games enter the rating fit.
        """
        unplayed = self.run.matches.unfinished().locked()
        closing.take_out(unplayed, f"{str(self.run).lower()} needed no more games")
        stage.status = Stage.Status.FINALIZED
        stage.save(update_fields=["status"])
        # A player that passes was lucky on average, so its games stay out of the fit.
        if verdict.name != PASSED:
            closing.set_in_fit(stage, in_fit=True)

    def conclude(self, verdict: Verdict) -> bool:
        """Close the current stage, finish the run with `verdict`, and return True.

        An override returns False, and changes nothing, if it needs `prepare` to run first.
        """
        run = self.run
        self.close(run.stage, verdict)
        run.verdict, run.reason = self.VERDICTS.get(verdict.name, verdict.name), verdict.reason
        self.settle(verdict)
        run.save(update_fields=["verdict", "reason"])
        self.finish()
        EventType.VERDICT.log(run, f"{run.focus_id} {run.outcome}".strip(), reason=run.reason)
        return True

    def settle(self, verdict: Verdict) -> None:
        """Apply the consequences of the final `verdict`, such as a change of Elo or of the title.

        `conclude` calls this hook after it has set `run.verdict` and `run.reason`, and before it
        saves them. The hook may add to `run.reason`.
        """

    def stop_now(self, why: str) -> None:
        """Count all complete pairs, and end the run early.

        If the pairs before the first incomplete one reach a final verdict, that verdict stands.
        Otherwise the run ends with `why` as its reason: as inconclusive, or with no verdict if it
        only measures.
        """
        stage, verdict = self.run.stage, None
        with suppress(ArenaError):
            for result in self.uncounted_pairs(stage):
                tell(stage, stage.counted // 2, result)
                if verdict := stage.experiment.verdict():
                    break
            else:
                # Short games finish first, so they are overrepresented among the pairs that follow
                # an incomplete one. Those pairs are counted, but may not bring a verdict.
                numbers = stages.close_gaps(stage)
                for number, result in zip(numbers, self.uncounted_pairs(stage), strict=True):
                    tell(stage, number, result)
                stage.slots = stage.counted
        stage.save_progress()
        has_next = stage.number < len(self.run.stages)
        if not verdict or (verdict.name == PASSED and has_next):
            verdict = Verdict(INCONCLUSIVE if stage.experiment.DECIDES or has_next else "", why)
        try:
            self.require_trustworthy(stage, at_end=True)
        except ArenaError as error:
            self.stop_untrustworthy(error, why)
        else:
            self.conclude(verdict)

    def stop_untrustworthy(self, error: ArenaError, why: str) -> None:
        """End a run that is being stopped after `require_trustworthy` has raised `error`.

        `stop_now` calls this hook. By default, the run ends as inconclusive.
        """
        self.conclude(Verdict(INCONCLUSIVE, f"{error} {why}"))

    def abort(self, reason: str) -> None:
        super().abort(reason)
        self.run.reason = f"Aborted. {self.run.message}".strip()
        self.run.save(update_fields=["reason"])

    def require_extendable(self) -> int:
        """Raise `ConflictError` unless the run finished with no verdict or an inconclusive one.

        `require_more_games` has further conditions. Return 0, so an extension has no minimum size.
        """
        return self.require_more_games(self.run.stage, ("", INCONCLUSIVE))

    def require_more_games(self, stage: Stage, allowed: Sequence[str]) -> int:
        """Raise `ConflictError` unless `stage` may be given more games.

        The run must have finished with a verdict in `allowed`, no counted game may be excluded, and
        the stage's engines must be able to play. Return 0, which means that the extension has no
        minimum size.
        """
        run = self.run
        if run.status not in Run.OVER:
            remedy = Remedy("go on", "watch_run" if run.is_active else "resume_run", run=run.pk)
            raise ConflictError(
                f"{run} is {run.shown_status}, and has not used up its games.", remedy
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
        """Reopen the current stage for `games` more games, keeping its experiment's state.

        The stage's games leave the fit while it is open. The caller has made the run active again.
        """
        stage = self.run.stage
        # Games that were never counted, such as half pairs, give up their slots. They stay in their
        # rating list.
        stage.matches.filter(slot__gte=stage.counted).update(slot=None)
        stage.last_final_match = Match.objects.latest("pk").pk
        stage.slots, stage.games = stage.counted, stage.counted + games
        stage.experiment.games = stage.games
        closing.set_in_fit(stage, in_fit=False)
        stages.begin(stage)

    def can_continue(self) -> bool:
        """Return False, because an experiment needs every one of its engines."""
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
    """Pass the `result` of pair number `pair` to the stage's experiment, and count its games.

    At intervals, this also adds a point to `stage.trace`, from which the charts are drawn. The
    caller saves the stage.
    """
    experiment = stage.experiment
    stage.counted += 2
    experiment.tell(pair, result)
    # The points are evenly spaced. Whenever the trace is full, every other point is dropped and the
    # spacing doubles.
    spacing = 2 << ((stage.counted // 2 - 1) // experiment.TRACE_POINTS).bit_length()
    if stage.counted % spacing == 0 and (point := experiment.point()):
        if len(stage.trace) >= experiment.TRACE_POINTS:
            stage.trace = stage.trace[1::2]
        stage.trace.append([stage.counted, *(float(f"{value:.6g}") for value in point)])
