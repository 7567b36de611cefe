"""Actions on runs, gates, batches and matches."""

from collections import Counter
from collections.abc import Sequence

from django import forms
from django.db.models import Count

from arena.site import links
from arena.site.actions.base import Action, Data, Done, ReasonForm
from arena.site.forms import ConditionsForm
from matches.models import Batch, Gate, Match, Result, Run
from matches.models.match import MatchQuerySet
from matches.services import aborting, exclusion, leases, records, results, resuming, runs
from matches.services.runs import Staffing
from registry.errors import ArenaError, ConflictError
from registry.text import count
from runner.services import workers


def _at_stake(matches: MatchQuerySet) -> str:
    found = Counter(dict(matches.values_list("status").annotate(Count("pk"))))
    return (
        f"{count(found['reported'], 'result')} will be cleared, {count(found['running'], 'game')} "
        f"stopped and {count(found['scheduled'], 'unplayed match')} dropped"
    )


def _run_of(row: Run | Gate) -> Run:
    return row.run if isinstance(row, Gate) else row


class Pause(Action[Run | Gate]):
    name, label = "pause", "Pause"
    about = "Running games finish, and no more start."

    def offered(self, row: Run | Gate) -> bool:
        return _run_of(row).status == Run.Status.ACTIVE

    def run(self, row: Run | Gate, data: Data) -> Done:
        runs.pause(_run_of(row).pk, actor=self.actor)
        return Done(f"{row} is paused.")


class Resume(Action[Run | Gate]):
    name, label = "resume", "Resume"
    about = "Standing workers go on with it, under its stored conditions."

    def offered(self, row: Run | Gate) -> bool:
        run = _run_of(row)
        return run.status not in Run.OVER and (run.status != Run.Status.ACTIVE or run.manual)

    def run(self, row: Run | Gate, data: Data) -> Done:
        run = resuming.resume(_run_of(row), {}, Staffing(), actor=self.actor)
        return Done(f"{row} goes on.", warnings=workers.unserved(run))


class AbortRun(Action[Run | Gate]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It stops for good. Finalized waves stay, and an aborted gate changes nothing."

    def offered(self, row: Run | Gate) -> bool:
        return _run_of(row).status not in Run.OVER

    def consequence(self, row: Run | Gate) -> str:
        return _at_stake(Match.objects.filter(batch__in=_run_of(row).batches.live()))

    def run(self, row: Run | Gate, data: Data) -> Done:
        aborted = aborting.abort_run(_run_of(row).pk, **data, actor=self.actor)
        return Done(f"{row} is aborted, with {count(aborted.matches, 'match')}.")


class AbortBatch(Action[Batch]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "The batch is cancelled and no rating moves. Game records are kept."

    def offered(self, row: Batch) -> bool:
        return row.status in Batch.LIVE

    def consequence(self, row: Batch) -> str:
        if not self.offered(row):
            return f"it is {row.status}, so nothing will happen"
        if not row.run:
            return _at_stake(row.matches.all())
        behind = row.run.batches.live().filter(pk__gte=row.pk)
        return f"{_at_stake(Match.objects.filter(batch__in=behind))}; run {row.run_id} stops too"

    def run(self, row: Batch, data: Data) -> Done:
        aborted = aborting.abort_batch(row.pk, **data, actor=self.actor)
        return Done(f"{row} is cancelled, with {count(aborted.matches, 'match')}.")


class Finalize(Action[Batch]):
    name, label = "finalize", "Finalize"
    about = "Applies the rating changes of a complete batch. That cannot be undone."

    def offered(self, row: Batch) -> bool:
        return row.status == Batch.Status.OPEN and not row.matches.unfinished().exists()

    def run(self, row: Batch, data: Data) -> Done:
        changes = results.finalize(row.pk, actor=self.actor)
        return Done(f"{row} is finalized, and {count(len(changes), 'rating')} changed.")


class PlayOnWorkers(Action[Batch]):
    name, label, form = "play", "Play on workers", ConditionsForm
    about = "Conditions apply only to a batch that stores none."

    def offered(self, row: Batch) -> bool:
        played = row.run and row.run.status == Run.Status.ACTIVE and not row.run.manual
        return row.status in Batch.LIVE and not played and row.matches.unfinished().exists()

    def run(self, row: Batch, data: Data) -> Done:
        row.require_live()
        run = resuming.resume(row.run or row, data["conditions"], Staffing(), actor=self.actor)
        return Done(f"{row} is with the workers.", links.page_of(run), workers.unserved(run))


class AbortMatch(Action[Match]):
    name, label, form, destructive = "abort", "Abort", ReasonForm, True
    about = "It counts for nothing. A batch with nothing left to play is finalized or cancelled."

    def offered(self, row: Match) -> bool:
        return row.batch.status in Batch.LIVE and row.status != Match.Status.ABORTED

    def consequence(self, row: Match) -> str:
        if not self.offered(row):
            return f"it is {row.status} in a {row.batch.status} batch, so nothing will happen"
        fates = {"running": "the game will be stopped", "scheduled": "it will not be played"}
        return fates.get(row.status, f"the result, {row.result}, will be cleared")

    def run(self, row: Match, data: Data) -> Done:
        aborting.abort_matches([row.pk], **data, actor=self.actor)
        return Done(f"{row} is aborted.")

    def run_all(self, rows: Sequence[Match], data: Data) -> list[Done | ArenaError]:
        """All at once, or a batch could be finalized with a selected result still in it."""
        eligible = [row for row in rows if self.offered(row)]
        if eligible:
            aborting.abort_matches([row.pk for row in eligible], **data, actor=self.actor)
        return [
            Done(f"{row} is aborted.")
            if row in eligible
            else ConflictError(f"{row} is {row.status} in a {row.batch.status} batch.")
            for row in rows
        ]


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
