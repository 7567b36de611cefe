"""Actions that schedule a batch, or start a run that is played in waves."""

from collections.abc import Sequence
from typing import Any

from django import forms

from arena.admin import links
from arena.admin.actions import players
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import RequestForm, YesNoField, offer, offer_engines
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import lifecycle, scheduling
from registry.errors import Notice
from registry.inputs.text import count
from registry.models import Engine, Pool
from runner.services import starting, workers

PREVIEWED = 200
"""The most pairings that the preview of a batch lists."""


class GamesForm(RequestForm):
    request_class, without = GamesRequest, ("rated",)
    unrated = forms.BooleanField(required=False, help_text="Change no rating.")


class ScheduleForm(GamesForm):
    note = forms.CharField(required=False, max_length=2000)
    keep_open = forms.BooleanField(
        label="Hold it open", required=False, help_text="No last result finalizes it. You do."
    )


class RunForm(GamesForm):
    request_class = lifecycle.WavesRequest
    batch_size = forms.IntegerField(
        label="Games in a wave", required=False, help_text="By default one for each worker slot."
    )
    overlap = YesNoField("the pool's", help_text="Let free workers play further waves ahead.")
    folded = ("batch_size", "overlap")


def _values(data: Data) -> Data:
    """Return the request's values from the form's `data`, with "unrated" turned into "rated"."""
    return {**data["request"], "rated": not data["unrated"]}


def _offer_matchmaking(form: forms.Form, row: Engine | Pool | None = None) -> None:
    """Set the form's pool and engine choices, limited to `row` if it is an engine or a pool."""
    if isinstance(row, Engine):
        offer(form, "pool", [row.pool.name])
        offer(form, "engine", [row.pk])
        form.fields["engine"].required = True
    elif row:
        offer(form, "pool", [row.name])
        offer_engines(form, "engine", row.engines.eligible(rated=False), "all of the pool")
    else:
        offer_engines(form, "engine", Engine.objects.eligible(rated=False), "all of the pool")


class Schedule(Action[None]):
    name, label, form, previews = "schedule", "Schedule a batch", ScheduleForm, True
    creates = in_more_menu = True
    about = "A batch waits for reports from you or a controller, until you hand it to workers."

    def offered(self, row: None) -> bool:
        return players.are_enough(self.pool, rated=False)

    def initial(self, row: None) -> Data:
        return {"games": 8}

    def adapt(self, form: forms.Form, row: None) -> None:
        _offer_matchmaking(form)

    def preview(self, row: None, data: Data) -> Sequence[str | Notice]:
        plan = scheduling.suggest(self.request_from(GamesRequest, _values(data)))
        pairings = [
            f"{m.white_id} ({m.white_rating_before:.0f}) vs "
            f"{m.black_id} ({m.black_rating_before:.0f})"
            for m in plan.matches[:PREVIEWED]
        ]
        if len(plan.matches) > PREVIEWED:
            pairings.append(f"And {len(plan.matches) - PREVIEWED} more.")
        return [*pairings, *plan.notices]

    def run(self, row: None, data: Data) -> Done:
        plan = starting.schedule(
            self.request_from(GamesRequest, _values(data)),
            data["conditions"],
            note=data["note"],
            keep_open=data["keep_open"],
            actor=self.actor,
        )
        assert plan.batch
        message = f"Scheduled {count(len(plan.matches), 'match')}."
        return Done(message, links.page_of(plan.batch), plan.notices)


class StartRun(Action[Any]):
    name, label, form, one_row = "start_run", "Start a run", RunForm, True
    creates = True
    about = "Workers play it in waves, each paired from the latest ratings."

    def offered(self, row: Engine | Pool | None) -> bool:
        pool = players.pool_of(row, self.pool)
        return super().offered(row) and players.are_enough(pool, rated=False)

    def require(self, row: Engine | Pool | None) -> None:
        if isinstance(row, Engine):
            row.require_eligible(rated=False)

    def initial(self, row: Engine | Pool | None) -> Data:
        if isinstance(row, Engine):
            return self.initial(row.pool) | {"engine": row.pk, "unrated": row.training}
        return {"games": 100} | ({"pool": row.name} if row else {})

    def adapt(self, form: forms.Form, row: Any) -> None:
        _offer_matchmaking(form, row)

    def run(self, row: Any, data: Data) -> Done:
        request = self.request_from(lifecycle.WavesRequest, _values(data))
        run = starting.start_waves(
            request,
            data["conditions"],
            batch_size=data["batch_size"],
            overlap=data["overlap"],
            actor=self.actor,
        )
        return Done(f"Started run {run.pk}.", links.page_of(run), workers.unserved(run))
