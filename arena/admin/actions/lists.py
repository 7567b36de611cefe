"""Actions that start a rating run or a tournament, the runs that make a rating list."""

from typing import Any, ClassVar

from django import forms

from arena.admin import links
from arena.admin.actions import players
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import RequestForm, offer_engines
from matches.services.runs import rating_runs
from registry.models import Engine, Pool
from runner.services import starting, workers


class _StartListRun(Action[Any]):
    """The base of the actions that start a rating run or a tournament.

    The row is a pool, an engine, or None above a list. Selected engines become the players.
    """

    form: ClassVar[type[RequestForm]]
    creates = takes_whole_selection = True
    usual: ClassVar[Data]
    """The form's initial values."""

    def offered(self, row: Engine | Pool | None) -> bool:
        if isinstance(row, Engine) and (row.training or not row.enabled):
            return False
        return players.are_enough(players.pool_of(row, self.pool), rated=True)

    def initial(self, row: Engine | Pool | None) -> Data:
        pool = players.pool_of(row, self.pool)
        return self.usual | ({"pool": pool.name} if pool else {})

    def adapt(self, form: forms.Form, row: Any) -> None:
        if isinstance(row, Engine):
            del form.fields["engines"]

    def run(self, row: Any, data: Data) -> Done:
        values = data["request"]
        selected = [engine.pk for engine in self.rows if isinstance(engine, Engine)]
        # If only the gauntlet's own engine is selected, it plays all the other engines.
        if selected and selected != [values.get("gauntlet")]:
            values["engines"] = selected
        request: rating_runs.Request = self.request_from(self.form.request_class, values)
        run = starting.start_list(request, data["conditions"], actor=self.actor)
        return Done(f"Started run {run.pk}.", links.page_of(run), workers.unserved(run))


class RateForm(RequestForm):
    request_class = rating_runs.RateRequest


class Rate(_StartListRun):
    name, label, form = "rate", "Rate", RateForm
    about = "Each pair of games is chosen for what it will teach. Any engine may be an opponent."
    usual: ClassVar[Data] = {"error": rating_runs.DEFAULT_ERROR}


class TournamentForm(RequestForm):
    request_class = rating_runs.TournamentRequest


class StartTournament(_StartListRun):
    name, label, form = "tournament", "Start a tournament", TournamentForm
    in_more_menu = True
    about = "A round robin, or a gauntlet of one engine against the others."
    usual: ClassVar[Data] = {"rounds": 10}

    def initial(self, row: Engine | Pool | None) -> Data:
        alone = isinstance(row, Engine) and len(self.rows) == 1
        return super().initial(row) | ({"gauntlet": row.pk} if row and alone else {})

    def adapt(self, form: forms.Form, row: Any) -> None:
        super().adapt(form, row)
        offer_engines(form, "gauntlet", Engine.objects.eligible(rated=False), "none: a round robin")
