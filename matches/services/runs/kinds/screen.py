"""The screen: a run that tests many patches (commits or option values) with the same games.

The first stage is the `Screen` experiment. The patches that pass are merged and registered as an
engine, and the later stages compare that engine with the base.

A `Screen` follows one plan at a time, which says what patches each side has. A trial is a single
pair against the base, which shows that a side can be built and started.
"""

import socket
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain
from itertools import count as numbers
from typing import Any, NamedTuple

from matches.experiments.base import FAILED, INCONCLUSIVE, Player, Verdict
from matches.experiments.screen import SKIPPED, Screen
from matches.experiments.strength import StrengthTest
from matches.models import Match, Stage, bulk
from matches.selectors import screens
from matches.services.runs import driver, faults, patches, slots, stages
from matches.services.runs.driver import ExperimentRun, LaterStage, Plan
from matches.services.runs.kinds import PoolState, RunSummary
from matches.services.runs.kinds.compare import ComparisonRun
from registry.errors import ArenaError, ConflictError, InvalidError
from registry.games.outcomes import OUT_OF_TIME, Termination
from registry.models import MAX_ID_LENGTH, Build, Engine
from registry.services import engines, playability
from registry.services.audit import ARENA
from registry.services.git_merges import MergeError
from registry.services.specs import EngineSpec, inherit, placeholders

MOST_UNEXPLAINED = 3
"""A screen fails after this many failures that no patch could be blamed for."""
_NOT_BUILT = (Termination.BUILD_FAILURE, Termination.UNAVAILABLE)


class _Failure(NamedTuple):
    """A side that could not be merged, built or started, for `Screen.record_failure`."""

    patches: Sequence[int]
    verdict: str
    cause: str


class ScreenRun(ComparisonRun):
    """A run that screens patches in its first stage, and is a comparison in its later stages."""

    _unmerged: dict[int, _Failure]
    """The merge that `prepare` failed to make, keyed by the number of the plan that needed it."""
    _has_merged = False
    """Whether `prepare` has made a merge, so that another step should follow."""
    _draft: engines.Draft | None = None
    """The unsaved merged engine, which `prepare` leaves for `begin_next_stage`."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._unmerged = {}

    @property
    def is_screening(self) -> bool:
        """Whether the run is in its first stage, which screens the patches."""
        return self.run.stage.number == 1

    # Starting

    @classmethod
    def completed(
        cls, request: Any, then: Sequence[LaterStage]
    ) -> tuple[Any, Sequence[LaterStage]]:
        """Look up the request's patches in git, and add a confirming stage if one is needed."""
        if not request.found:
            base = Engine.objects.named(request.base)
            request = replace(request, found=patches.find(request, base))
        # A single patch is not screened. An added stage, which is a plain comparison, tests it.
        is_single = sum(not patch.problem for patch in request.found.patches) == 1
        return request, [LaterStage(), *then] if is_single or not then else then

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Raise if the ID to register is taken, or the base cannot take the patches' options."""
        if not isinstance(screen := stage.experiment, Screen):
            return
        if screen.register:
            engines.require_new_id(screen.register)
        base = copy(plan.engines[0])
        base.options = [*base.options, *(patch.option for patch in screen.patches if patch.option)]
        playability.resolve(base.pool, plan.given, [base])
        known = {artifact.name for artifact in base.artifacts.all()}
        if unknown := placeholders(base.command, base.options) - known:
            raise InvalidError(f"{base} has no artifact {min(unknown)}.")

    @classmethod
    def notes(cls, plan: Plan) -> list[str]:
        screen = plan.stages[0].experiment
        assert isinstance(screen, Screen)
        return screens.forecast(screen, plan.request.found)

    def begin(self, plan: Plan) -> None:
        """Save nothing. The `Gate` row is created later, when the merged engine is known."""

    # Screening

    def games_on_demand(self, pool: PoolState, slots: int) -> int:  # noqa: ARG002
        """Return how many more games the stage may schedule, even for a single worker process.

        Pairs that were scheduled too early are withdrawn when the plan changes, so scheduling ahead
        cannot change a screen's course.
        """
        return stages.games_on_demand(self.run.stage)

    def is_due(self, pool: PoolState) -> bool:
        is_over = self.is_screening and self.run.stage.is_open and self.run.screen.verdict()
        return bool(is_over) or super().is_due(pool)

    def prepare(self) -> None:
        """Make the git merges that the next pairs need, or draft the final merged engine.

        Patches that cannot be merged raise no error: `count` reports them to the experiment. Raise
        `ConflictError` if the base itself cannot be read.
        """
        run, screen = self.run, self.run.screen
        if not self.is_screening:
            return
        if screen.state.merged:
            self._draft = self._draft_engine()
            return
        merges, first = stages.merges_of(run.pk), run.stage.slots // 2
        asked = map(screen.ask, range(first, first + stages.pairs_ahead(run.stage, self.wanted)))
        lacking = (stages.lacking_merges(pairing, merges) for pairing in asked if pairing)
        for player in next(filter(None, lacking), []):
            try:
                self._has_merged = patches.make_merge(run, screen, player.merge)
            except MergeError as error:
                if not player.patches:
                    raise ConflictError(f"{screen.base} cannot be read: {error}.") from None
                cause = f"It cannot be merged onto {screen.base}: {error}."
                self._unmerged = {screen.state.plans: _Failure(player.patches, SKIPPED, cause)}
                return

    def prepare_to_resume(self) -> None:
        """Copy the screen's commits to this host if possible, so that it can merge them."""
        with suppress(ArenaError):
            patches.keep_commits(self.run.screen)

    def step(self, pool: PoolState) -> bool:
        """Take the usual step, and ask for another if the plan changed or a merge was made.

        Either may call for a further merge, which only `prepare` can make.
        """
        plans = self.run.screen.state.plans
        more = super().step(pool)
        return more or self._has_merged or plans != self.run.screen.state.plans

    def to_replay(self, stage: Stage) -> list[Match]:
        """Return the games to replay.

        While screening, games that were counted already are not replayed, and lose their slots. Nor
        are games that `_is_hopeless` blames on their patches.
        """
        if not self.is_screening:
            return super().to_replay(stage)
        # A counted result stays in the scores even if it is aborted, so it is not replayed.
        gone = stages.lock_emptied(stage)
        counted = [match.pk for match in gone if (match.slot or 0) < stage.counted]
        for some in bulk.in_parts(Match.objects.all(), "pk", counted):
            some.update(slot=None)
        return [
            match
            for match in gone
            if (match.slot or 0) >= stage.counted and not _is_hopeless(match)
        ]

    def count(self, stage: Stage) -> Verdict | None:
        """Count the new results, and return the stage's verdict, or None if it has none yet.

        While screening, also report sides that could not be merged, built or started to the
        experiment, and withdraw the uncounted pairs if its plan changes. Raise `ConflictError` if
        no patch can be tested, or if games keep failing with no patch to blame.
        """
        if not self.is_screening:
            return super().count(stage)
        screen = self.run.screen
        plans, before = screen.state.plans, [finding.verdict for finding in screen.state.findings]
        clashes = len(screen.state.clash_causes)
        self._tell_pairs(stage, screen)
        if plans == screen.state.plans and (failure := self._failure(stage, screen)):
            screen.record_failure(*failure)
        if plans != screen.state.plans:
            stages.withdraw(stage, "the screen went on with other patches")
        self.run.note(*screens.news(screen, before, clashes))
        if len(causes := screen.state.unexplained) >= MOST_UNEXPLAINED:
            screen.state.unexplained = []
            raise ConflictError(f"Games keep failing, and no patch is to blame. {causes[-1]}")
        if screen.is_untestable:
            raise ConflictError("No patch could be tested. Mend them, and start a new screen.")
        # A plan's trials are played even if the stage's games are used up.
        if (more := 2 * (screen.state.first_pair + len(screen.state.trials)) - stage.games) > 0:
            stage.games, self.run.games = stage.games + more, self.run.games + more
            stage.save(update_fields=["games"])
            self.run.save(update_fields=["games"])
        return screen.verdict()

    def _tell_pairs(self, stage: Stage, screen: Screen) -> None:
        """Count the complete pairs in order, until the screen changes its plan or has a verdict."""
        plans, findings = screen.state.plans, screen.state.findings
        for result in () if screen.verdict() else stages.uncounted_pairs(stage):
            games = stage.matches.filter(slot__in=(stage.counted, stage.counted + 1))
            if screen.state.is_trying:
                _skip_unread_patches(screen, stage.counted // 2, games)
            has_forfeit = any(game.first_forfeited or game.second_forfeited for game in result)
            innocent = (
                [found for found in findings if found.verdict != FAILED] if has_forfeit else []
            )
            driver.tell(stage, stage.counted // 2, result)
            for finding in innocent:
                crash = games.exclude(fault="").exclude(termination__in=OUT_OF_TIME)
                if finding.causes_crashes and (match := crash.first()):
                    finding.reason += f" {faults.cause(match.pk)}"
            if plans != screen.state.plans or screen.verdict():
                return

    def _failure(self, stage: Stage, screen: Screen) -> _Failure | None:
        """Return a side that could not be merged, built or started, or None if there is none."""
        if unmerged := self._unmerged.get(screen.state.plans):
            return unmerged
        # Until the base has had its trial, the fault may be the base's.
        for match in filter(_is_hopeless, stages.lock_emptied(stage) if stage.counted else []):
            verdict = SKIPPED if match.termination in _NOT_BUILT else FAILED
            return _Failure(match.blamed_patches, verdict, faults.cause(match.pk))
        return None

    def require_trustworthy(self, stage: Stage, *, at_end: bool) -> None:
        if not self.is_screening:
            super().require_trustworthy(stage, at_end=at_end)

    def schedule(self, stage: Stage) -> None:
        """Schedule the next pairs, unless the first of them still waits for its git merge."""
        if not self._lacks_merge():
            super().schedule(stage)

    def waiting_for(self) -> str:
        host, stage = self.run.screen.host, self.run.stage
        if host == socket.gethostname() or stage.slots > stage.counted or not self._lacks_merge():
            return ""
        return (
            f"Waiting for {host} to merge the next patches, so a worker or the site must run "
            "there. To merge on another host, pause the screen and resume it on that host."
        )

    def _lacks_merge(self) -> bool:
        """Return whether the next pair to be scheduled needs a merge that is yet to be made."""
        pairing = self.is_screening and self.run.screen.ask(self.run.stage.slots // 2)
        return bool(pairing and stages.lacking_merges(pairing, stages.merges_of(self.run.pk)))

    # Confirming

    def _draft_engine(self) -> engines.Draft:
        """Return the unsaved engine that has the merged patches, under an ID that is free.

        This hashes files, so call it without a lock.
        """
        run, screen = self.run, self.run.screen
        base, merged = Engine.objects.named(screen.base), screen.player(screen.state.merged)
        usual = f"{base.pk[: MAX_ID_LENGTH - 30]}+screen{run.pk}"
        # Another engine may have taken the ID that was asked for since the screen began.
        ids = chain([screen.register, usual], (f"{usual}.{n}" for n in numbers(2)))
        free = next(id for id in ids if id and not Engine.objects.filter(pk=id).exists())
        spec = inherit(base, EngineSpec(free, options=screen.options_of(merged.patches)))
        if merged.merge:
            spec = replace(spec, build=Build.objects.get(merges__run=run, merges__key=merged.merge))
        return engines.build(spec, base)

    def begin_next_stage(self, stage: Stage, verdict: Verdict) -> bool:
        """Open the next stage. After screening, first register the merged engine as its new side.

        Return False if `prepare` has not drafted that engine yet.
        """
        if not self.is_screening:
            return super().begin_next_stage(stage, verdict)
        if not self._draft:
            return False
        run, screen = self.run, self.run.screen
        new, base = engines.save(self._draft, action="clone", actor=ARENA), run.focus
        assert base
        self.store_sides(new, base)
        tried = {name.casefold() for name, _ in screen.options_of(screen.state.merged)}
        for later in run.stages[1:]:
            test = later.experiment
            assert isinstance(test, StrengthTest)
            # An option of both sides must not undo a patch that sets the same option.
            own = [option for option in test.base.options if option[0].casefold() not in tried]
            if test.base.options:
                test.new = Player(new.pk, "new", own)
            else:
                test.new, test.base = Player(new.pk), Player(base.pk)
            later.engines, later.settings = [new.pk, base.pk], test.stored()
            later.save(update_fields=["engines", "settings"])
        return super().begin_next_stage(stage, verdict)

    def passing_note(self, stage: Stage, verdict: Verdict) -> str:
        if stage.number > 1:
            return super().passing_note(stage, verdict)
        return f"{verdict.reason} It is registered as {self.run.gate.new_id}."

    # Ending

    def settle(self, verdict: Verdict) -> None:
        if not self.is_screening:
            self.run.reason = f"The merge was tested against the base. {self.run.reason}"
            super().settle(verdict)

    def stop_now(self, why: str) -> None:
        """End the run early.

        A run that is still screening ends as inconclusive, unless its complete pairs already show
        that no patch passes.
        """
        if not self.is_screening:
            super().stop_now(why)
            return
        stage, screen = self.run.stage, self.run.screen
        self._tell_pairs(stage, screen)
        stage.save_progress()
        verdict = screen.verdict()
        self.conclude(verdict if verdict and verdict.name == FAILED else Verdict(INCONCLUSIVE, why))

    def abort(self, reason: str) -> None:
        (ExperimentRun if self.is_screening else ComparisonRun).abort(self, reason)

    def require_extendable(self) -> int:
        if not self.is_screening:
            return super().require_extendable()
        ExperimentRun.require_extendable(self)
        if self.run.screen.is_spoiled:
            raise ConflictError(
                f"More games would decide nothing in {str(self.run).lower()}. Start another screen."
            )
        return 0

    def extend(self, games: int) -> None:
        if self.is_screening:
            self.run.screen.state.is_out_of_games = False
            self.run.screen.plan()
        super().extend(games)

    def summary(self) -> RunSummary:
        run = self.run
        summary = ExperimentRun.summary(self)
        return replace(summary, headline=run.screen.summary().headline, report=screens.report(run))


KIND = ScreenRun


def _is_hopeless(match: Match) -> bool:
    """Return whether a side with patches voided `match` in a way that a replay would not fix.

    That holds after a failed build, and after the third void in a row of the same scheduled game.
    """
    is_final = match.termination == Termination.BUILD_FAILURE or slots.is_last_void(match)
    return bool(match.blamed_patches) and is_final


def _skip_unread_patches(screen: Screen, pair: int, games: Any) -> None:
    """Mark a patch as skipped if the agent read its option in neither game of its trial.

    `pair` is the number of the trial's pair, and `games` are its two matches.
    """
    for number in screen.state.trials[pair - screen.state.first_pair]:
        if not (option := screen.patches[number].option):
            continue
        rows = games.filter(fault="").values_list("slot", "record__diagnostics")
        unread = [
            option[0] in diagnostics.get("unread_options", {}).get(slots.colours(slot)[0], ())
            for slot, diagnostics in rows
        ]
        if unread == [True, True]:
            reason = f"{screen.base} has played 2 games without reading the option {option[0]!r}."
            screen.set_aside(number, SKIPPED, f"{reason} Check the spelling and the case.")
