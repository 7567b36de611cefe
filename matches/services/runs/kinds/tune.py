"""The tuning: a run that moves an engine's options toward the values that win.

The first stage is a `Tuner` experiment. If an ID to register was given, the final values become a
new version of the engine, unless the games cannot be trusted. Any later stage compares the tuned
values with the start values.
"""

from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace

from django.db import transaction

from matches.experiments.base import INCONCLUSIVE, PASSED, PairResult, Verdict
from matches.experiments.strength import StrengthTest
from matches.experiments.tuner import Fit, ModelTuner
from matches.experiments.tuning import START, Tuner, setting
from matches.models import Gate, Match, Run, Stage, Tuning
from matches.selectors import tunings, verdicts
from matches.services.ledger import closing
from matches.services.runs import faults, tuned_engines, tuning_games
from matches.services.runs.driver import ExperimentRun, Plan
from matches.services.runs.kinds import PoolState, RunSummary
from matches.services.runs.kinds.compare import ComparisonRun
from registry.errors import ArenaError, ConflictError, Remedy
from registry.inputs.text import count
from registry.models import Engine
from registry.services import engines, playability
from registry.services.audit import ARENA, Actor

RECENT_GAMES = 20
RECENT_FORFEITS = 18
"""A tuning fails when this many of its last `RECENT_GAMES` games were forfeited.

This applies only if the engine also forfeits when both sides have the same values.
"""


class TuningRun(ComparisonRun):
    """A run that tunes in its first stage, and is a comparison in any later stage."""

    _draft: engines.Draft | ArenaError | None = None
    """The unsaved engine to register, or the error that drafting it raised. None until drafted."""
    _fit: Fit | None = None
    """The model that `prepare` or `prepare_to_stop` has fitted, for the tuner to adopt."""
    # `require_extendable` sets these two, because the run's verdict is cleared before `extend`.
    _extends_tuning = True
    """Whether an extension adds games to the tuning stage, and not to the test that follows it."""
    _last_result = ""
    """That test's result in words, which is kept as a note when the test is reset."""

    @property
    def is_tuning(self) -> bool:
        """Whether the run is in its first stage, which tunes the values."""
        return self.run.stage.number == 1

    # Starting

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Raise if the ID to register is taken, or the engine cannot take the tuned options."""
        if not isinstance(tuner := stage.experiment, Tuner):
            return
        if plan.request.register:
            engines.require_new_id(plan.request.register)
        # The tuned options are added for the check, because a pool's controller must accept options
        # even if the engine is registered with none.
        engine = copy(plan.engines[0])
        engine.options = [*engine.options, *(start[:2] for start in tuner.start_settings())]
        playability.resolve(engine.pool, plan.given, [engine])

    @classmethod
    def notes(cls, plan: Plan) -> list[str]:
        tuner = plan.stages[0].experiment
        assert isinstance(tuner, Tuner)
        return tunings.opening_notes(tuner)

    def begin(self, plan: Plan) -> None:
        Tuning.objects.create(run=self.run, register=plan.request.register)

    # Tuning

    def prepare(self) -> None:
        """Refit the tuner's model if that is due, and draft the new engine after the last game."""
        if not self.is_tuning:
            return
        stage, tuner = self.run.stage, self.run.tuner
        is_over = stage.counted == stage.games
        if isinstance(tuner, ModelTuner) and (is_over or tuner.is_fit_due) and not tuner.is_fitted:
            self._fit = tuner.refit()
        if is_over:
            self._prepare_version()

    def step(self, pool: PoolState) -> bool:
        """Adopt any prepared fit, take the usual step, and add a note for each narrowed range."""
        if not (self.is_tuning and self.run.stage.is_open):
            return super().step(pool)
        stage, failures = self.run.stage, self.run.tuner.state.failures
        known = len(failures.narrowings)
        self._adopt_fit()
        more = super().step(pool)
        for narrowing in failures.narrowings[known:]:
            example = tuning_games.example_of(stage, narrowing)
            cause = faults.cause(example.pk) if example else ""
            self.run.note(f"{tunings.narrowing_note(self.run.tuner, narrowing)} {cause}".strip())
        return more

    def _adopt_fit(self) -> None:
        if self._fit and isinstance(tuner := self.run.tuner, ModelTuner):
            tuner.adopt(self._fit)

    def to_replay(self, stage: Stage) -> list[Match]:
        gone = super().to_replay(stage)
        if not self.is_tuning:
            return gone
        return [tuning_games.as_replayed(match, self.run.tuner) for match in gone]

    def uncounted_pairs(self, stage: Stage) -> Iterator[PairResult]:
        if not self.is_tuning:
            return super().uncounted_pairs(stage)
        return tuning_games.uncounted_pairs(stage, stage.counted)

    def count(self, stage: Stage) -> Verdict | None:
        """Count the new results, and return the stage's verdict, or None if it has none yet.

        A finished tuning stage that a test follows passes, unless no value has moved.
        """
        verdict = super().count(stage)
        if not verdict or not self.is_tuning or len(self.run.stages) == 1:
            return verdict
        if self._is_prepared() and all(f.played == f.start for f in self.run.tuner.findings()):
            return Verdict(INCONCLUSIVE, "No value has moved, so there is nothing to test.")
        return replace(verdict, name=PASSED)

    def require_trustworthy(self, stage: Stage, *, at_end: bool) -> None:
        """Also raise `ConflictError` if most tuning games were forfeited for no known cause."""
        if stage.number == 1:
            self._require_few_forfeits(stage, at_end=at_end)
        super().require_trustworthy(stage, at_end=at_end)

    def _require_few_forfeits(self, stage: Stage, *, at_end: bool) -> None:
        """Raise `ConflictError` if too many of the tuning stage's games were forfeited.

        At the end, that is more than half of all games, unless narrowing a range has cured the
        forfeits. Before the end, it is `RECENT_FORFEITS` of the last `RECENT_GAMES`.
        """
        games, failures = stage.matches.decided(), self.run.tuner.state.failures
        if at_end and (failures.are_usual or not failures.narrowings):
            most, among = (total := games.count()) // 2, f"its {count(total, 'game')}"
        elif not at_end and failures.fails_unvaried and stage.counted >= RECENT_GAMES:
            games = games.filter(slot__gte=stage.counted - RECENT_GAMES, slot__lt=stage.counted)
            most, among = RECENT_FORFEITS - 1, f"its last {RECENT_GAMES} games"
        else:
            return
        if (forfeits := tuning_games.forfeited(games).count()) > most:
            latest = stage.matches.exclude(fault="").latest("pk").pk
            raise ConflictError(
                f"{self.run.tuner.engine} forfeited {forfeits:,} of {among}, so the values mean "
                f"nothing and no engine is registered. {faults.cause(latest)}",
                Remedy("read that game's log", "show_log", match=latest),
            )

    # Ending

    def _prepare_version(self) -> None:
        """Set `_draft` if an engine is to be registered. This hashes files, so hold no lock."""
        if self.run.tuning.register:
            try:
                self._draft = tuned_engines.draft(self.run, self.run.tuning.register)
            except ArenaError as error:
                self._draft = error

    def _is_prepared(self) -> bool:
        """Return whether the values are final, and their engine is ready to be saved.

        It is also ready if none is to be registered, or if drafting it has failed.
        """
        tuner = self.run.tuner
        is_fitted = not isinstance(tuner, ModelTuner) or tuner.is_fitted or self.run.stopped_early
        return is_fitted and bool(self._draft or not self.run.tuning.register)

    def prepare_to_stop(self) -> None:
        """Draft the new engine, and fit the model to include the pairs that the stop will count."""
        if not self.is_tuning:
            return
        self._prepare_version()
        if isinstance(ahead := deepcopy(self.run.tuner), ModelTuner):
            for result in tuning_games.complete_pairs(self.run.stage):
                ahead.tell(0, result)
            self._fit = ahead.refit()

    def stop_now(self, why: str) -> None:
        if self.is_tuning:
            self._adopt_fit()
        super().stop_now(why)

    def stop_untrustworthy(self, error: ArenaError, why: str) -> None:
        """Fail a run whose tuning games cannot be trusted, so that no engine is registered.

        A run that has reached its test ends as inconclusive instead.
        """
        if not self.is_tuning:
            super().stop_untrustworthy(error, why)
            return
        # Only an active run can fail, and this one may be paused.
        self.run.activate()
        self.fail(error.notice)

    def conclude(self, verdict: Verdict) -> bool:
        """Finish the run. In the tuning stage, also register the new engine if one was asked for.

        Return False if `prepare` must first make the final fit or draft that engine. If the engine
        cannot be registered, the run still finishes, and its message says why.
        """
        if not self.is_tuning:
            return super().conclude(verdict)
        if not self._is_prepared():
            return False
        run = self.run
        self.close(run.stage, verdict)
        sentences = [self._register_as_asked()]
        if verdict.name:
            run.verdict, run.reason = verdict.name, verdict.reason
            run.save(update_fields=["verdict", "reason"])
        elif run.stopped_early:
            sentences.insert(0, verdict.reason)
        self.finish(" ".join(filter(None, sentences)))
        return True

    def _register_as_asked(self) -> str:
        """Save the drafted engine, if there is one. Return why that failed, or an empty string."""
        try:
            if isinstance(self._draft, ArenaError):
                raise self._draft
            if self._draft and not self.run.stages[0].counted:
                raise ConflictError("No pair of games was finished.")
            if self._draft:
                tuned_engines.save(self.run, self._draft, ARENA)
        except ArenaError as error:
            return f"{self.run.tuning.register} was not registered. {error}"
        return ""

    def abort(self, reason: str) -> None:
        (ExperimentRun if self.is_tuning else ComparisonRun).abort(self, reason)

    def summary(self) -> RunSummary:
        run, summary = self.run, ExperimentRun.summary(self)
        report = tunings.report(run)
        if not self.is_tuning:
            report += ["", *summary.report, *verdicts.closing_lines(run)]
        elif run.verdict:
            report += ["", f"{run.outcome.title()}. {run.reason}"]
        return replace(summary, headline=run.tuner.summary().headline, report=report)

    # Testing

    def begin_next_stage(self, stage: Stage, verdict: Verdict) -> bool:
        """Open the next stage. After tuning, set the tests to play tuned against start values.

        The new engine is registered at that point too, if one was asked for. Return False if
        `prepare` must first make the final fit or draft that engine.
        """
        if not self.is_tuning:
            return super().begin_next_stage(stage, verdict)
        if not self._is_prepared():
            return False
        run, found = self.run, self.run.tuner.findings()
        run.note(*filter(None, [self._register_as_asked()]))
        engine = Engine.objects.named(run.tuner.engine)
        self.store_sides(engine, engine)
        tuned = [setting(finding.parameter, finding.value) for finding in found]
        start = [setting(finding.parameter, finding.start) for finding in found]
        for later in run.stages[1:]:
            test = later.experiment
            assert isinstance(test, StrengthTest)
            test.new = replace(test.new, role="tuned", tuned=tuned)
            test.base = replace(test.base, role=START, tuned=start)
            later.settings = test.stored()
            later.save(update_fields=["settings"])
        return super().begin_next_stage(stage, verdict)

    def passing_note(self, stage: Stage, verdict: Verdict) -> str:
        if stage.number > 1:
            return super().passing_note(stage, verdict)
        return f"The values of {count(stage.counted, 'game')} are now tested against their start."

    # Extending

    def require_extendable(self) -> int:
        """Raise unless the run can be extended, and return the fewest games to add.

        This also decides which stage `extend` gives them to: an inconclusive test that may yet
        reach a verdict, or otherwise the tuning stage.
        """
        run = self.run
        self._extends_tuning = self.is_tuning or run.verdict != INCONCLUSIVE or run.test.is_spoiled
        if not self._extends_tuning:
            return super().require_extendable()
        self._last_result = "" if self.is_tuning else f"{run.reason}\n{verdicts.commit_text(run)}"
        return self.require_more_games(run.stages[0], ["", *Run.Verdict.values])

    def extend(self, games: int) -> None:
        if not self._extends_tuning:
            super().extend(games)
            return
        if not self.is_tuning:
            self._queue_tests_again()
        tuned_engines.choose_next_id(self.run)
        ExperimentRun.extend(self, games)

    def _queue_tests_again(self) -> None:
        """Reset and queue the test stages, because new values need new games.

        The tests' scores and the run's `Gate` row are erased, and the last result is kept as a
        note. The old games stay in the run, but lose their slots and leave the fit.
        """
        run = self.run
        run.note(
            f"The values of {count(run.stages[0].counted, 'game')} were tested. {self._last_result}"
        )
        Gate.objects.filter(run=run).delete()
        last_match = Match.objects.latest("pk").pk
        for stage in run.stages[1:]:
            closing.set_in_fit(stage, in_fit=False)
            stage.matches.update(slot=None)
            stage.status, stage.last_final_match = Stage.Status.QUEUED, last_match
            stage.games = stage.asked_games or stage.games
            stage.slots, stage.counted, stage.state, stage.trace = 0, 0, {}, []
            stage.save()

    # Registering afterwards

    def require_registrable(self) -> None:
        """Raise an `ArenaError` unless the tuned values are final, sound and not yet registered."""
        run, stage = self.run, self.run.stages[0]
        if registered := run.tuning.registered_id:
            raise ConflictError(f"The values of tuning {run.pk} are in {registered}.")
        if run.status != Run.Status.FINISHED:
            raise ConflictError(f"{run} is {run.status}, and its values are not final.")
        if not stage.counted:
            raise ConflictError(f"{run} ended before a pair of games was finished.")
        self.require_trustworthy(stage, at_end=True)

    def register(self, engine_id: str, *, actor: Actor) -> Engine:
        """Register and return a new engine `engine_id` that has the final values as its options."""
        self.require_registrable()
        draft = tuned_engines.draft(self.run, engine_id)
        with transaction.atomic():
            self.run = Run.objects.lock(self.run.pk)
            self.require_registrable()
            return tuned_engines.save(self.run, draft, actor)


KIND = TuningRun
