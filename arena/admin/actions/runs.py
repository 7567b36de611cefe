"""Actions on a run, which the pages of its gate, comparison or tuning have too."""

from collections.abc import Sequence
from dataclasses import replace

from django import forms

from arena import consequences, remedies
from arena.admin import links
from arena.admin.actions.base import Action, Confirmation, Data, Done, ReasonForm
from arena.admin.actions.together import LedgerAction
from matches.models import Gate, Run, Tuning
from matches.services.runs import aborting, lifecycle, resuming, stopping
from matches.services.runs.effects import Effects, Mode
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ArenaError
from registry.text import count
from runner.services import workers

OfRun = Run | Gate | Tuning


def _run_of(row: OfRun) -> Run:
    return row if isinstance(row, Run) else row.run


class Pause(Action[OfRun]):
    name, label = "pause", "Pause"
    about = "Running games finish, and no more start."

    def offered(self, row: OfRun) -> bool:
        return _run_of(row).status == Run.Status.ACTIVE

    def run(self, row: OfRun, data: Data) -> Done:
        lifecycle.pause(_run_of(row).pk, actor=self.actor)
        return Done(f"{row} is paused.")


class Resume(Action[OfRun]):
    name, label = "resume", "Resume"
    about = "Standing workers go on with it, under its stored conditions."

    def offered(self, row: OfRun) -> bool:
        run = _run_of(row)
        return run.status not in Run.OVER and (run.status != Run.Status.ACTIVE or run.manual)

    def run(self, row: OfRun, data: Data) -> Done:
        run = resuming.resume(_run_of(row), {}, RunOwner(), actor=self.actor)
        if run.status != Run.Status.ACTIVE:
            return Done(f"{row} is {run.status}.")
        if waiting := lifecycle.waiting_for(run):
            return Done(f"{row} is active again.", warnings=[waiting, *workers.unserved(run)])
        return Done(f"{row} goes on.", warnings=workers.unserved(run))


class AbortRun(LedgerAction[OfRun]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It stops for good. Finalized waves stay, and an aborted gate changes nothing."

    def obstacle(self, row: OfRun) -> str:
        status = _run_of(row).status
        return f"is {status}" if status in Run.OVER else ""

    def apply(self, rows: Sequence[OfRun], data: Data, mode: Mode) -> Effects:
        ids = [_run_of(row).pk for row in rows]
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
        return _run_of(row).status not in Run.OVER

    def require(self, row: OfRun) -> None:
        _run_of(row).require_transition(Run.Status.FINISHED)

    def confirmation(self, rows: Sequence[OfRun]) -> Confirmation:
        run = _run_of(rows[0])
        try:
            effects = stopping.stop(run.pk, mode=Mode.PREVIEW, actor=self.actor)
        except ArenaError as error:
            return Confirmation([f"It will be refused. {remedies.word(error, 'admin')}"])
        kept = f"{count(run.played, 'result')} will be kept."
        return Confirmation(
            [kept, *consequences.describe(effects, done=False)], bool(effects.changes)
        )

    def run(self, row: OfRun, data: Data) -> Done:
        stopping.stop(_run_of(row).pk, **data, actor=self.actor)
        return Done(f"{row} is stopped, and its games are kept.")


class ExtendForm(forms.Form):
    games = forms.IntegerField(help_text="How many more it may play.")


class Extend(Action[OfRun]):
    name, label, form, one_row = "extend", "Extend", ExtendForm, True
    about = "It goes on from its score, under the same rule."

    def offered(self, row: OfRun) -> bool:
        try:
            self.require(row)
        except ArenaError:
            return False
        return True

    def require(self, row: OfRun) -> None:
        stopping.extendable(_run_of(row))

    def run(self, row: OfRun, data: Data) -> Done:
        run = _run_of(row)
        gate = stopping.extend(
            run.pk, data["games"], workers.standing_owner(run.pool), actor=self.actor
        )
        return Done(f"{row} goes on.", warnings=workers.unserved(gate.run))


class PriorityForm(forms.Form):
    priority = forms.IntegerField(help_text="Higher ones go first. Equal ones share the workers.")


class Prioritize(Action[OfRun]):
    name, label, form = "prioritize", "Prioritize", PriorityForm

    def offered(self, row: OfRun) -> bool:
        return _run_of(row).status not in Run.OVER

    def initial(self, row: OfRun) -> Data:
        return {"priority": _run_of(row).priority}

    def run(self, row: OfRun, data: Data) -> Done:
        lifecycle.prioritize(_run_of(row).pk, data["priority"], actor=self.actor)
        return Done(f"{row} has the priority {data['priority']}.")


ALL = (Pause, Resume, Prioritize, Stop, AbortRun)
