"""Actions that apply to runs of any kind, such as pausing, resuming, stopping and aborting."""

from collections.abc import Sequence
from dataclasses import replace

from django import forms

from arena.admin import links, run_rows
from arena.admin.actions.base import Action, Confirmation, Data, Done, ReasonForm, refusal
from arena.admin.actions.bulk_actions import LedgerAction
from arena.wording import previews
from matches.models import Run
from matches.selectors import dependents
from matches.services.runs import aborting, kinds, lifecycle, resuming, stopping
from matches.services.runs.effects import Effects, Mode
from matches.services.runs.kinds.rate import RatingRun
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ArenaError
from registry.inputs.text import count
from runner.services import workers


class Pause(Action[Run]):
    name, label = "pause", "Pause"
    about = "Running games finish, and no more start."

    def offered(self, row: Run) -> bool:
        return row.status == Run.Status.ACTIVE

    def preview_line(self, row: Run) -> str:
        if not (others := dependents.held_up_by(row)):
            return "nothing else stops"
        return (
            f"its open wave keeps the pool's rated lock, so {run_rows.names(others)} will wait "
            "too. “Stop” ends it and frees the lock"
        )

    def run(self, row: Run, data: Data) -> Done:
        lifecycle.pause(row.pk, actor=self.actor)
        return Done(f"{row} is paused.")


class Resume(Action[Run]):
    name, label = "resume", "Resume"
    about = "Standing workers go on with it, under its stored conditions."
    skips_form = only_if_stopped = True

    def offered(self, row: Run) -> bool:
        if row.status in (*Run.OVER, Run.Status.ACTIVE):
            return False
        # A run that broke after leaving engines out can be resumed, which tries them again.
        if row.status == Run.Status.FAILED and not row.left_out:
            if row.kind == Run.Kind.RATE:
                # Preparing a rating run's batch needs a fit, which is too slow for a live page.
                return not RatingRun(row).lack_of_players(row.rating_plan)
            try:
                resuming.require_next_batch(row.pk)
            except ArenaError:
                return False
        is_playable = not row.focus or row.focus.enabled
        return is_playable or row.is_experiment or row.batches.live().exists()

    def run(self, row: Run, data: Data) -> Done:
        run = resuming.resume(
            row, {}, RunOwner(), only_if_stopped=self.only_if_stopped, actor=self.actor
        )
        if run.status != Run.Status.ACTIVE:
            return Done(f"{row} is {run.status}.")
        if waiting := lifecycle.waiting_for(run):
            return Done(f"{row} is active again.", warnings=[waiting, *workers.unserved(run)])
        return Done(f"{row} goes on.", warnings=workers.unserved(run))


class HandOver(Resume):
    """Lets the standing workers play a manual run."""

    name, label, skips_form = "hand_over", "Play on workers", False
    about = "Standing workers play the games that no controller has claimed."
    only_if_stopped = False

    def offered(self, row: Run) -> bool:
        return row.is_active and row.manual


class AbortRun(LedgerAction[Run]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = (
        "It stops for good. Finalized waves stay, an aborted gate changes nothing, and an import "
        "is undone."
    )

    def obstacle(self, row: Run) -> str:
        can_be_undone = row.kind == Run.Kind.IMPORT and not row.is_aborted
        return f"is {row.status}" if row.status in Run.OVER and not can_be_undone else ""

    def apply(self, rows: Sequence[Run], data: Data, mode: Mode) -> Effects:
        ids = [row.pk for row in rows]
        return aborting.abort_runs(ids, **data, mode=mode, actor=self.actor)

    def confirmation(self, rows: Sequence[Run]) -> Confirmation:
        instead = [
            (f"Stop {str(row).lower()} instead, and keep its games", links.action(row, Stop.name))
            for row in rows[:5]
            if row.status not in Run.OVER
        ]
        return replace(super().confirmation(rows), instead=instead)


class StopForm(forms.Form):
    reason = forms.CharField(required=False, max_length=2000, help_text="Kept in the audit log.")


class Stop(Action[Run]):
    name, label, form, one_row = "stop", "Stop", StopForm, True
    about = "It ends now. Its results count, and the games that are being played are dropped."

    def offered(self, row: Run) -> bool:
        return row.status not in Run.OVER

    def require(self, row: Run) -> None:
        row.require_transition(Run.Status.FINISHED)

    def confirmation(self, rows: Sequence[Run]) -> Confirmation:
        run = rows[0]
        try:
            effects = stopping.stop(run.pk, mode=Mode.PREVIEW, actor=self.actor)
        except ArenaError as error:
            return refusal(error)
        kept = f"{run.done('result')} will be kept."
        return Confirmation([kept, *previews.describe(effects, done=False)], bool(effects.changes))

    def run(self, row: Run, data: Data) -> Done:
        stopping.stop(row.pk, **data, actor=self.actor)
        run = Run.objects.get(pk=row.pk)
        if run.status == Run.Status.FAILED:
            return Done("", warnings=[f"{row} could not go on.", run.notice])
        return Done(f"{row} is stopped, and its games are kept.")


class ExtendForm(forms.Form):
    games = forms.IntegerField(help_text="How many more it may play.")


class Extend(Action[Run]):
    name, label, form, one_row = "extend", "Extend", ExtendForm, True
    about = "It goes on from what its games have shown, under the same rule."

    def require(self, row: Run) -> None:
        kinds.of(row).require_extendable()

    def initial(self, row: Run) -> Data:
        return {"games": kinds.of(row).require_extendable() or None}

    def notices(self, row: Run) -> Sequence[str]:
        if not (fewest := kinds.of(row).require_extendable()):
            return ()
        return [
            f"Its verdict needs all of its {count(row.stage.games, 'game')}, so it gets at least "
            f"{count(fewest, 'more game')}."
        ]

    def run(self, row: Run, data: Data) -> Done:
        owner = workers.standing_owner(row.pool)
        run = stopping.extend(row.pk, data["games"], owner, actor=self.actor)
        more = count(run.stage.games - run.stage.counted, "more game")
        return Done(f"{run} goes on, for up to {more}.", warnings=workers.unserved(run))


class PriorityForm(forms.Form):
    priority = forms.IntegerField(help_text="Higher ones go first. Equal ones share the workers.")


class Prioritize(Action[Run]):
    name, label, form = "prioritize", "Prioritize", PriorityForm

    def offered(self, row: Run) -> bool:
        return row.status not in Run.OVER

    def initial(self, row: Run) -> Data:
        return {"priority": row.priority}

    def run(self, row: Run, data: Data) -> Done:
        lifecycle.prioritize(row.pk, data["priority"], actor=self.actor)
        return Done(f"{row} has the priority {data['priority']}.")


ALL = (Pause, Resume, HandOver, Prioritize, Stop, AbortRun, Extend)
