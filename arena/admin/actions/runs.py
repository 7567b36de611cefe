"""Actions on a run, which the pages of its gate, comparison or tuning have too."""

from collections.abc import Sequence
from dataclasses import replace

from django import forms

from arena.admin import links, run_rows
from arena.admin.actions.base import Action, Confirmation, Data, Done, ReasonForm, refusal
from arena.admin.actions.together import LedgerAction
from arena.wording import previews
from matches.models import Gate, Run, Tuning
from matches.selectors import dependents
from matches.services.runs import aborting, lifecycle, resuming, stopping
from matches.services.runs.effects import Effects, Mode
from matches.services.runs.kinds.rate import RatingRun
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ArenaError
from registry.inputs.text import count
from runner.services import workers

OfRun = Run | Gate | Tuning


def run_of(row: OfRun) -> Run:
    return row if isinstance(row, Run) else row.run


class Pause(Action[OfRun]):
    name, label = "pause", "Pause"
    about = "Running games finish, and no more start."

    def offered(self, row: OfRun) -> bool:
        return run_of(row).status == Run.Status.ACTIVE

    def consequence(self, row: OfRun) -> str:
        if not (others := dependents.held_up_by(run_of(row))):
            return "nothing else stops"
        return (
            f"its open wave keeps the pool's rated lock, so {run_rows.names(others)} will wait "
            "too. “Stop” ends it and frees the lock"
        )

    def run(self, row: OfRun, data: Data) -> Done:
        lifecycle.pause(run_of(row).pk, actor=self.actor)
        return Done(f"{row} is paused.")


class Resume(Action[OfRun]):
    name, label = "resume", "Resume"
    about = "Standing workers go on with it, under its stored conditions."
    at_once = only_if_stopped = True

    def offered(self, row: OfRun) -> bool:
        run = run_of(row)
        if run.status in (*Run.OVER, Run.Status.ACTIVE):
            return False
        # A run that broke by leaving engines out can be resumed, since they get another try.
        if run.status == Run.Status.FAILED and not run.left_out:
            if run.kind == Run.Kind.RATE:
                # Preparing a rating run's batch needs a fit, which is too slow for a live page.
                return not RatingRun(run).lack_of_players(run.rating_plan)
            try:
                resuming.require_next_batch(run.pk)
            except ArenaError:
                return False
        return not run.focus or run.focus.enabled or run.batches.live().exists()

    def run(self, row: OfRun, data: Data) -> Done:
        run = resuming.resume(
            run_of(row), {}, RunOwner(), only_if_stopped=self.only_if_stopped, actor=self.actor
        )
        if run.status != Run.Status.ACTIVE:
            return Done(f"{row} is {run.status}.")
        if waiting := lifecycle.waiting_for(run):
            return Done(f"{row} is active again.", warnings=[waiting, *workers.unserved(run)])
        return Done(f"{row} goes on.", warnings=workers.unserved(run))


class HandOver(Resume):
    name, label, at_once = "hand_over", "Play on workers", False
    about = "Standing workers play the games that no controller has claimed."
    only_if_stopped = False

    def offered(self, row: OfRun) -> bool:
        return run_of(row).is_active and run_of(row).manual


class AbortRun(LedgerAction[OfRun]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It stops for good. Finalized waves stay, and an aborted gate changes nothing."

    def obstacle(self, row: OfRun) -> str:
        status = run_of(row).status
        return f"is {status}" if status in Run.OVER else ""

    def apply(self, rows: Sequence[OfRun], data: Data, mode: Mode) -> Effects:
        ids = [run_of(row).pk for row in rows]
        return aborting.abort_runs(ids, **data, mode=mode, actor=self.actor)

    def confirmation(self, rows: Sequence[OfRun]) -> Confirmation:
        instead = [
            (f"Stop {str(row).lower()} instead, and keep its games", links.action(row, Stop.name))
            for row in rows[:5]
            if not self.obstacle(row)
        ]
        return replace(super().confirmation(rows), instead=instead)


class StopForm(forms.Form):
    reason = forms.CharField(required=False, max_length=2000, help_text="Kept in the audit log.")


class Stop(Action[OfRun]):
    name, label, form, one_row = "stop", "Stop", StopForm, True
    about = "It ends now. Its results count, and the games that are being played are dropped."

    def offered(self, row: OfRun) -> bool:
        return run_of(row).status not in Run.OVER

    def require(self, row: OfRun) -> None:
        run_of(row).require_transition(Run.Status.FINISHED)

    def confirmation(self, rows: Sequence[OfRun]) -> Confirmation:
        run = run_of(rows[0])
        try:
            effects = stopping.stop(run.pk, mode=Mode.PREVIEW, actor=self.actor)
        except ArenaError as error:
            return refusal(error)
        kept = f"{count(run.played, 'result')} will be kept."
        return Confirmation([kept, *previews.describe(effects, done=False)], bool(effects.changes))

    def run(self, row: OfRun, data: Data) -> Done:
        stopping.stop(run_of(row).pk, **data, actor=self.actor)
        run = Run.objects.get(pk=run_of(row).pk)
        if run.status == Run.Status.FAILED:
            return Done("", warnings=[f"{row} could not go on.", run.notice])
        return Done(f"{row} is stopped, and its games are kept.")


class ExtendForm(forms.Form):
    games = forms.IntegerField(help_text="How many more it may play.")


class Extend(Action[OfRun]):
    name, label, form, one_row = "extend", "Extend", ExtendForm, True
    about = "It goes on from its score, under the same rule."

    def require(self, row: OfRun) -> None:
        stopping.extendable(run_of(row))

    def initial(self, row: OfRun) -> Data:
        return {"games": stopping.fewest_more_games(run_of(row).gate) or None}

    def notices(self, row: OfRun) -> Sequence[str]:
        if not (fewest := stopping.fewest_more_games(gate := run_of(row).gate)):
            return ()
        return [
            f"Its verdict needs all of its {count(gate.games, 'game')}, so it gets at least "
            f"{count(fewest, 'more game')}."
        ]

    def run(self, row: OfRun, data: Data) -> Done:
        run = run_of(row)
        gate = stopping.extend(
            run.pk, data["games"], workers.standing_owner(run.pool), actor=self.actor
        )
        told = f"{row} goes on, for up to {count(gate.games - gate.score.games, 'more game')}."
        return Done(told, warnings=workers.unserved(gate.run))


class PriorityForm(forms.Form):
    priority = forms.IntegerField(help_text="Higher ones go first. Equal ones share the workers.")


class Prioritize(Action[OfRun]):
    name, label, form = "prioritize", "Prioritize", PriorityForm

    def offered(self, row: OfRun) -> bool:
        return run_of(row).status not in Run.OVER

    def initial(self, row: OfRun) -> Data:
        return {"priority": run_of(row).priority}

    def run(self, row: OfRun, data: Data) -> Done:
        lifecycle.prioritize(run_of(row).pk, data["priority"], actor=self.actor)
        return Done(f"{row} has the priority {data['priority']}.")


ALL = (Pause, Resume, HandOver, Prioritize, Stop, AbortRun)
