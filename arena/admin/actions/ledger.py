"""Actions on batches and matches."""

from collections.abc import Sequence

from django import forms

from arena.admin import links
from arena.admin.actions.base import Action, Data, Done, ReasonForm
from arena.admin.actions.bulk_actions import LedgerAction
from arena.admin.forms import ConditionsForm
from matches.models import Batch, Match, Result
from matches.services.ledger import exclusion, records, results
from matches.services.queue import leases
from matches.services.runs import aborting, batch_actions, corrections, playing
from matches.services.runs.effects import Effects, Mode
from registry.errors import ConflictError
from runner.services import starting, workers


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
        return "has unfinished matches" if row.matches.unfinished().exists() else ""

    def apply(self, rows: Sequence[Batch], data: Data, mode: Mode) -> Effects:
        return batch_actions.finalize_batches([row.pk for row in rows], mode=mode, actor=self.actor)


class Hold(Action[Batch]):
    name, label, skips_form = "hold", "Hold open", True
    about = "No last result finalizes it, so results can be corrected until you do."

    def offered(self, row: Batch) -> bool:
        return row.status in Batch.LIVE and not row.keep_open

    def run(self, row: Batch, data: Data) -> Done:
        batch_actions.hold([row.pk], actor=self.actor)
        return Done(f"{row} stays open until somebody finalizes it.")


class Release(LedgerAction[Batch]):
    name, label = "release", "Stop holding open"
    about = "It is finalized as soon as it has all its results."

    def obstacle(self, row: Batch) -> str:
        return "" if row.keep_open and row.status in Batch.LIVE else "is not held open"

    def apply(self, rows: Sequence[Batch], data: Data, mode: Mode) -> Effects:
        return batch_actions.hold([row.pk for row in rows], undo=True, mode=mode, actor=self.actor)


class HandOverForm(ConditionsForm):
    priority = forms.IntegerField(required=False, help_text="Higher ones are played first.")
    folded = ("priority",)


class PlayOnWorkers(Action[Batch]):
    name, label, form = "play", "Play on workers", HandOverForm
    about = "Conditions apply only to a batch that stores none."

    def offered(self, row: Batch) -> bool:
        played = row.run and row.run.is_active
        return row.status in Batch.LIVE and not played and row.matches.unfinished().exists()

    def run(self, row: Batch, data: Data) -> Done:
        row.require_live()
        run = starting.hand_over(
            row, data["conditions"], priority=data["priority"], actor=self.actor
        )
        return Done(f"{row} is with the workers.", links.page_of(run), workers.unserved(run))


class AbortMatch(LedgerAction[Match]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It counts for nothing. A batch with nothing left to play is finalized or cancelled."

    def obstacle(self, row: Match) -> str:
        if row.is_open and row.status != Match.Status.ABORTED:
            return ""
        if not row.group:
            return "is imported"
        return (
            f"is {row.status} and its {'stage' if row.stage_id else 'batch'} is {row.group_status}"
        )

    def apply(self, rows: Sequence[Match], data: Data, mode: Mode) -> Effects:
        return aborting.abort_matches([row.pk for row in rows], **data, mode=mode, actor=self.actor)


class ReportForm(forms.Form):
    result = forms.ChoiceField(choices=Result, widget=forms.RadioSelect)
    pgn = forms.FileField(label="PGN file", required=False)
    reason = forms.CharField(required=False, max_length=2000)
    hold = forms.BooleanField(
        label="Hold the batch open",
        required=False,
        help_text="Until somebody finalizes it. Otherwise its last result does.",
    )


class Report(Action[Match]):
    name, label, form, one_row = "report", "Report a result", ReportForm, True

    def offered(self, row: Match) -> bool:
        return row.status in Match.UNFINISHED

    def adapt(self, form: forms.Form, row: Match) -> None:
        if not (row.batch and Hold(self.request).offered(row.batch)):
            del form.fields["hold"]

    def preview_line(self, row: Match) -> str:
        held = f". {row.batch} is held open" if row.batch and row.batch.keep_open else ""
        return f"{row.white_id} has White, {row.black_id} has Black{held}"

    def run(self, row: Match, data: Data) -> Done:
        record = records.read(data["pgn"]) if data["pgn"] else ""
        report = results.Report(data["result"], record, data["reason"])
        receipt = playing.report(
            row.pk, report, auto_finalize=not data.get("hold"), actor=self.actor
        )
        if row.batch_id and data.get("hold"):
            batch_actions.hold([row.batch_id], actor=self.actor)
        if receipt.record_added:
            return Done(f"{row} had the result {data['result']}. Its record is stored.")
        return Done(f"{row} {'had' if receipt.repeated else 'has'} the result {data['result']}.")


class CorrectForm(ReasonForm):
    result = forms.ChoiceField(choices=Result, widget=forms.RadioSelect)
    pgn = forms.FileField(label="PGN file", required=False, help_text="It replaces the record.")
    drop_record = forms.BooleanField(
        label="Drop its record", required=False, help_text="If that belongs to another game."
    )
    field_order = ("result", "pgn", "drop_record", "reason")


class Correct(Action[Match]):
    name, label, form, one_row = "correct", "Correct the result", CorrectForm, True
    about = "Change the result, the record or both. No rating or verdict rests on them yet."

    def initial(self, row: Match) -> Data:
        return {"result": row.result}

    def require(self, row: Match) -> None:
        corrections.require_correctable(row)

    def preview_line(self, row: Match) -> str:
        now = Result(row.result).label
        return f"{row.white_id} has White, {row.black_id} has Black. The result is now “{now}”"

    def run(self, row: Match, data: Data) -> Done:
        match = corrections.correct(
            row.pk,
            data["result"],
            record=records.read(data["pgn"]) if data["pgn"] else "",
            drop_record=data["drop_record"],
            reason=data["reason"],
            actor=self.actor,
        )
        return Done(f"{match} is corrected. Its result is {match.result}.")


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
        is_final = row.status == Match.Status.COMPLETED and not row.is_open
        return is_final and bool(row.exclusion) == self.undo

    def run(self, row: Match, data: Data) -> Done:
        state = "in the fit" if self.undo else "excluded"
        if not exclusion.exclude([row.pk], undo=self.undo, **data, actor=self.actor):
            raise ConflictError(f"{row} is {state} already.")
        return Done(f"{row} is {state}.")


class Include(Exclude):
    name, label, undo = "include_game", "Undo the exclusion", True
