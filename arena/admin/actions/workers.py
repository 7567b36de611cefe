"""Actions on workers."""

from collections.abc import Sequence

from arena.admin.actions.base import Action, Confirmation, Data, Done, ReasonForm, refusal
from arena.wording import previews
from matches.models import Match
from matches.services.runs import aborting
from matches.services.runs.effects import Mode
from registry.errors import ArenaError
from registry.inputs.text import count
from runner.models import Worker
from runner.services import health, workers


class Drain(Action[Worker]):
    name, label = "drain", "Drain"
    about = "It finishes the games it has and takes no more, even after a restart."
    undo = False

    def offered(self, row: Worker) -> bool:
        if row.paused:
            return self.undo
        if row.draining:
            return self.undo
        return not self.undo and Worker.objects.live().filter(pk=row.pk).exists()

    def preview_line(self, row: Worker) -> str:
        if self.undo or Worker.objects.standing().exclude(pk=row.pk).exists():
            return ""
        return "no other worker takes games, so every run and test will wait"

    def run(self, row: Worker, data: Data) -> Done:
        workers.drain(row, undo=self.undo, actor=self.actor)
        return Done(f"{row} {'takes games again' if self.undo else 'is draining'}.")


class Undrain(Drain):
    name, label, about, undo = "undrain", "Take games again", "", True
    skips_form = True


class ExcludeGames(Action[Worker]):
    name, label, form, destructive = "exclude_games", "Exclude its games", ReasonForm, True
    one_row = True
    about = "For a machine whose results cannot be trusted. Verdicts that were given stay."

    def confirmation(self, rows: Sequence[Worker]) -> Confirmation:
        own = Match.objects.filter(worker=rows[0].name)
        settled = own.filter(status=Match.Status.COMPLETED, exclusion="").count()
        exclusion_line = (
            f"{count(settled, 'finalized game')} will leave the fitted ratings. Elo stays."
        )
        if not (ids := list(own.filter(status=Match.Status.REPORTED).values_list("pk", flat=True))):
            return Confirmation([exclusion_line])
        try:
            effects = aborting.abort_matches(ids, mode=Mode.PREVIEW, actor=self.actor)
        except ArenaError as error:
            return refusal(error)
        lines = [exclusion_line, *previews.describe(effects, done=False)]
        return Confirmation(lines, bool(effects.changes))

    def run(self, row: Worker, data: Data) -> Done:
        games = health.exclude_games(row, **data, actor=self.actor)
        return Done(f"{count(games, 'game')} of {row} no longer count.")
