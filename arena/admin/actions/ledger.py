"""Actions on runs, gates, batches and matches."""

from collections.abc import Sequence

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done, ReasonForm
from arena.admin.actions.together import LedgerAction
from arena.admin.forms import ConditionsForm
from matches.models import Batch, Gate, Match, Result, Run
from matches.services.ledger import exclusion, finalizing, records, results
from matches.services.queue import leases
from matches.services.runs import aborting, lifecycle, resuming
from matches.services.runs.effects import Effects, Mode
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ConflictError
from runner.services import workers


def _run_of(row: Run | Gate) -> Run:
    return row.run if isinstance(row, Gate) else row


class Pause(Action[Run | Gate]):
    name, label = "pause", "Pause"
    about = "Running games finish, and no more start."

    def offered(self, row: Run | Gate) -> bool:
        return _run_of(row).status == Run.Status.ACTIVE

    def run(self, row: Run | Gate, data: Data) -> Done:
        lifecycle.pause(_run_of(row).pk, actor=self.actor)
        return Done(f"{row} is paused.")


class Resume(Action[Run | Gate]):
    name, label = "resume", "Resume"
    about = "Standing workers go on with it, under its stored conditions."

    def offered(self, row: Run | Gate) -> bool:
        run = _run_of(row)
        return run.status not in Run.OVER and (run.status != Run.Status.ACTIVE or run.manual)

    def run(self, row: Run | Gate, data: Data) -> Done:
        run = resuming.resume(_run_of(row), {}, RunOwner(), actor=self.actor)
        if run.status != Run.Status.ACTIVE:
            return Done(f"{row} is {run.status}.")
        if waiting := lifecycle.waiting_for(run):
            return Done(f"{row} is active again.", warnings=[waiting, *workers.unserved(run)])
        return Done(f"{row} goes on.", warnings=workers.unserved(run))


class AbortRun(LedgerAction[Run | Gate]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It stops for good. Finalized waves stay, and an aborted gate changes nothing."

    def obstacle(self, row: Run | Gate) -> str:
        status = _run_of(row).status
        return f"is {status}" if status in Run.OVER else ""

    def apply(self, rows: Sequence[Run | Gate], data: Data, mode: Mode) -> Effects:
        ids = [_run_of(row).pk for row in rows]
        return aborting.abort_runs(ids, **data, mode=mode, actor=self.actor)


class AbortBatch(LedgerAction[Batch]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "A batch is cancelled with the later waves of its run. Game records are kept."

    def obstacle(self, row: Batch) -> str:
        return "" if row.status in Batch.LIVE else f"is {row.status}"

    def apply(self, rows: Sequence[Batch], data: Data, mode: Mode) -> Effects:
        return aborting.abort_batches([row.pk for row in rows], **data, mode=mode, actor=self.actor)


class Finalize(LedgerAction[Batch]):
    name, label = "finalize", "Finalize"
    about = "Applies the rating changes of a complete batch. That cannot be undone."

    def offered(self, row: Batch) -> bool:
        return row.status == Batch.Status.OPEN and not self.obstacle(row)

    def obstacle(self, row: Batch) -> str:
        if row.status not in Batch.LIVE:
            return f"is {row.status}"
        if row.closed_by_run:
            return "belongs to a gate, which only its games can decide"
        return "has unfinished matches" if row.matches.unfinished().exists() else ""

    def apply(self, rows: Sequence[Batch], data: Data, mode: Mode) -> Effects:
        return finalizing.finalize_batches([row.pk for row in rows], mode=mode, actor=self.actor)


class PlayOnWorkers(Action[Batch]):
    name, label, form = "play", "Play on workers", ConditionsForm
    about = "Conditions apply only to a batch that stores none."

    def offered(self, row: Batch) -> bool:
        played = row.run and row.run.status == Run.Status.ACTIVE and not row.run.manual
        return row.status in Batch.LIVE and not played and row.matches.unfinished().exists()

    def run(self, row: Batch, data: Data) -> Done:
        row.require_live()
        run = resuming.resume(row.run or row, data["conditions"], RunOwner(), actor=self.actor)
        return Done(f"{row} is with the workers.", links.page_of(run), workers.unserved(run))


class AbortMatch(LedgerAction[Match]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It counts for nothing. A batch with nothing left to play is finalized or cancelled."

    def obstacle(self, row: Match) -> str:
        if row.batch.status in Batch.LIVE and row.status != Match.Status.ABORTED:
            return ""
        return f"is {row.status} and its batch is {row.batch.status}"

    def apply(self, rows: Sequence[Match], data: Data, mode: Mode) -> Effects:
        return aborting.abort_matches([row.pk for row in rows], **data, mode=mode, actor=self.actor)


class ReportForm(forms.Form):
    result = forms.ChoiceField(choices=Result, widget=forms.RadioSelect)
    pgn = forms.FileField(label="PGN file", required=False)
    reason = forms.CharField(required=False, max_length=2000)
    hold = forms.BooleanField(
        label="Leave the batch open",
        required=False,
        help_text="Otherwise its last result finalizes it.",
    )


class Report(Action[Match]):
    name, label, form, one_row = "report", "Report a result", ReportForm, True

    def offered(self, row: Match) -> bool:
        return row.status in Match.UNFINISHED

    def consequence(self, row: Match) -> str:
        return f"{row.white_id} has White, {row.black_id} has Black"

    def run(self, row: Match, data: Data) -> Done:
        record = records.read(data["pgn"]) if data["pgn"] else ""
        report = results.Report(data["result"], record, data["reason"])
        receipt = results.report(row.pk, report, auto_finalize=not data["hold"], actor=self.actor)
        if receipt.record_added:
            return Done(f"{row} had the result {data['result']}. Its record is stored.")
        return Done(f"{row} {'had' if receipt.repeated else 'has'} the result {data['result']}.")


class ResetRunning(Action[Match]):
    name, label, form, destructive = "reset", "Play again", ReasonForm, True
    about = "The game in progress is dropped, and the match is scheduled again."

    def offered(self, row: Match) -> bool:
        return row.status == Match.Status.RUNNING

    def run(self, row: Match, data: Data) -> Done:
        return Done(f"{leases.reset_running(row.pk, **data, actor=self.actor)} is scheduled again.")


class Exclude(Action[Match]):
    name, label, form = "exclude_game", "Exclude from the fit", ReasonForm
    about = "Fitted ratings change, Elo does not. It can be undone."
    undo = False

    def offered(self, row: Match) -> bool:
        return row.status == Match.Status.COMPLETED and bool(row.exclusion) == self.undo

    def run(self, row: Match, data: Data) -> Done:
        state = "in the fit" if self.undo else "excluded"
        if not exclusion.exclude([row.pk], undo=self.undo, **data, actor=self.actor):
            raise ConflictError(f"{row} is {state} already.")
        return Done(f"{row} is {state}.")


class Include(Exclude):
    name, label, undo = "include_game", "Undo the exclusion", True
