"""The action that starts a speed test."""

from django import forms

from arena.admin import links
from arena.admin.actions import players
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import DeclaredForm, offer_engines
from arena.services.roles import Role, role_of
from matches.services.runs import speed_tests
from matches.services.runs.lifecycle import RunOwner
from registry.models import Engine, Source
from runner.services import workers


class SpeedForm(DeclaredForm):
    request_class, without = speed_tests.SpeedRequest, ("pool",)


class MeasureSpeed(Action[Engine | None]):
    name, label, form = "speed", "Measure speed", SpeedForm
    creates = one_row = in_more_menu = True
    about = "One worker runs the two benches in turn, and plays no games meanwhile."

    def offered(self, row: Engine | None) -> bool:
        if row:
            return row.enabled and not (row.learns or row.agent)
        return players.are_enough(self.pool, rated=True) or Source.objects.exists()

    def initial(self, row: Engine | None) -> Data:
        return {"new": row.pk, "base": row.parent_id} if row else {}

    def adapt(self, form: forms.Form, row: Engine | None) -> None:
        engines = players.of(players.pool_of(row, self.pool), rated=True)
        for side in ("new", "base"):
            offer_engines(form, side, engines, "choose one")
        form.fields["error"].label = "Error (%)"
        if role_of(self.request.user) < Role.MAINTAINER:
            del form.fields["bench"]

    def run(self, row: Engine | None, data: Data) -> Done:
        request = self.request_from(speed_tests.SpeedRequest, data["request"])
        run = speed_tests.start(request, RunOwner(), actor=self.actor)
        return Done(f"Started run {run.pk}.", links.page_of(run), workers.unserved(run))
