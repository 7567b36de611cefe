"""A tuning, whose values become a new version of its engine unless its games say nothing."""

from dataclasses import replace

from django.db import transaction

from matches.experiments.base import Verdict
from matches.experiments.spsa import Spsa
from matches.models import Run, Stage, Tuning
from matches.services.runs import faults
from matches.services.runs.driver import ExperimentRun, Plan
from matches.services.runs.kinds import RunKind, RunSummary
from registry.errors import ArenaError, ConflictError, Remedy
from registry.inputs.options import changed_options
from registry.inputs.text import count
from registry.models import Engine
from registry.services import artifacts, engines
from registry.services.audit import ARENA, Actor
from registry.services.specs import EngineSpec, inherit

RECENT_GAMES = 20
RECENT_FORFEITS = 18
"""A tuning is halted when this many of its recent games were forfeited."""


class TuningRun(ExperimentRun):
    _draft: engines.Draft | ArenaError | None = None

    @property
    def spsa(self) -> Spsa:
        experiment = self.run.stage.experiment
        assert isinstance(experiment, Spsa)
        return experiment

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        if stage.pool.spec.has_controller:
            raise ConflictError(
                f"A tuning sets options between games, and in pool {stage.pool} only the "
                "controller talks to the engines."
            )
        if plan.request.register:
            engines.require_new_id(plan.request.register)

    def begin(self, plan: Plan) -> None:
        Tuning.objects.create(run=self.run, register=plan.request.register)

    def prepare(self) -> None:
        if self.run.stage.counted == self.run.stage.games:
            self.prepare_to_stop()

    def prepare_to_stop(self) -> None:
        """Hash the files of the engine that is to be registered."""
        if self.run.tuning.register:
            try:
                self._draft = self._draft_version(self.run.tuning.register)
            except ArenaError as error:
                self._draft = error

    def require_sound(self, stage: Stage, *, at_end: bool) -> None:
        """Refuse the values of a tuning whose games were mostly forfeited."""
        games = stage.matches.decided()
        if at_end:
            most, among = (total := games.count()) // 2, f"its {count(total, 'game')}"
        else:
            games = games.filter(slot__gte=stage.counted - RECENT_GAMES, slot__lt=stage.counted)
            most, among = RECENT_FORFEITS - 1, f"its last {RECENT_GAMES} games"
        forfeits = list(games.exclude(fault="").values_list("pk", flat=True))
        if len(forfeits) > most and (at_end or stage.counted >= RECENT_GAMES):
            raise ConflictError(
                f"{self.spsa.engine} forfeited {len(forfeits):,} of {among}, so the values mean "
                f"nothing and no engine is registered. {faults.cause(max(forfeits))}",
                Remedy("read that game's log", "show_log", match=max(forfeits)),
            )
        super().require_sound(stage, at_end=at_end)

    def stop_unsound(self, error: ArenaError, why: str) -> None:  # noqa: ARG002
        # Only an active run can fail, and this one may be paused.
        self.run.activate()
        self.fail(error.notice)

    def conclude(self, verdict: Verdict) -> bool:
        run, register = self.run, self.run.tuning.register
        if register and not self._draft:
            return False
        self.close(run.stage, verdict)
        why = verdict.reason if run.stopped_early else ""
        try:
            if isinstance(self._draft, ArenaError):
                raise self._draft
            if self._draft and not run.stage.counted:
                raise ConflictError("No pair of games was finished.")
            if self._draft:
                self._save_version(self._draft, ARENA)
        except ArenaError as error:
            why = f"{why} {register} was not registered. {error}".strip()
        self.finish(why)
        return True

    require_extendable = RunKind.require_extendable

    def summary(self) -> RunSummary:
        summary, run = super().summary(), self.run
        report = [f"{run}: {summary.headline}, after {count(summary.counted, 'game')}"]
        if run.tuning.registered_id:
            report.append(f"Registered {run.tuning.registered_id} with these values.")
        return replace(summary, report=[*report, "", *self.spsa.text.splitlines()])

    def require_registrable(self) -> None:
        run = self.run
        if registered := run.tuning.registered_id:
            raise ConflictError(f"The values of tuning {run.pk} are in {registered}.")
        if run.status != Run.Status.FINISHED:
            raise ConflictError(f"{run} is {run.status}, and its values are not final.")
        if not run.stage.counted:
            raise ConflictError(f"{run} ended before a pair of games was finished.")
        self.require_sound(run.stage, at_end=True)

    def register(self, engine_id: str, *, actor: Actor) -> Engine:
        """Register a version of the tuned engine that has the final values as its options."""
        self.require_registrable()
        draft = self._draft_version(engine_id)
        with transaction.atomic():
            self.run = Run.objects.lock(self.run.pk)
            self.require_registrable()
            return self._save_version(draft, actor)

    def _draft_version(self, engine_id: str) -> engines.Draft:
        """Return a new version of the tuned engine. It hashes files, so call it without a lock."""
        engines.require_new_id(engine_id)
        tuned = Engine.objects.named(self.spsa.engine)
        artifacts.require_unchanged([tuned], missing_ok=True)
        return engines.build(inherit(tuned, EngineSpec(engine_id)), tuned)

    def _save_version(self, draft: engines.Draft, actor: Actor) -> Engine:
        values = [(one.name, one.text(value)) for one, value in self.spsa.values]
        draft.engine.options = [list(one) for one in changed_options(draft.engine.options, values)]
        tuning = self.run.tuning
        tuning.registered = engine = engines.save(draft, action="clone", actor=actor)
        tuning.register = engine.pk
        tuning.save()
        return engine


KIND = TuningRun
