"""The actions that start self-play and delete its games."""

from django import forms
from django.template.defaultfilters import filesizeformat

from arena.admin import links
from arena.admin.actions import players
from arena.admin.actions.base import Action, Data, Done
from arena.admin.forms import RequestForm, offer, offer_engines
from arena.services.roles import Role, role_of
from matches.models import Run
from matches.services.runs import shards
from matches.services.runs.selfplay import SelfPlayRequest
from registry.inputs.text import count
from registry.models import Engine, Pool
from runner.services import starting, workers


class SelfPlayForm(RequestForm):
    request_class = SelfPlayRequest


class StartSelfPlay(Action[Engine | None]):
    name, label, form = "selfplay", "Self-play", SelfPlayForm
    creates = one_row = in_more_menu = True
    submit = "Start self-play"
    about = "One engine plays itself. The games are training data, and touch no rating."

    def offered(self, row: Engine | None) -> bool:
        if row:
            return row.enabled and not (row.learns or row.pool.spec.has_controller)
        return players.of(self.pool, rated=True).filter(pool__controller="").exists()

    def initial(self, row: Engine | None) -> Data:
        pool: Pool | None = row.pool if row else self.pool
        engine_id = row.pk if row else None
        return {"games": 1000, "engine": engine_id} | ({"pool": pool.name} if pool else {})

    def adapt(self, form: forms.Form, row: Engine | None) -> None:
        assert isinstance(form, RequestForm)
        if row:
            offer(form, "pool", [row.pool.name])
        engines = players.of(players.pool_of(row, None), rated=True)
        offer_engines(form, "engine", engines, "the champion")
        if role_of(self.request.user) < Role.MAINTAINER:
            form.hide_from_operators()

    def run(self, row: Engine | None, data: Data) -> Done:
        request = self.request_from(SelfPlayRequest, data["request"])
        run = starting.start_selfplay(request, data["conditions"], actor=self.actor)
        message = f"{run} was asked for before." if run.asked_before else f"Started run {run.pk}."
        return Done(message, links.page_of(run), workers.unserved(run))


class DeleteShards(Action[Run]):
    name, label, destructive = "delete_shards", "Delete shards", True
    about = "Their games are deleted for good. The run's counts stay."

    def offered(self, row: Run) -> bool:
        return row.is_selfplay and bool(row.selfplay.size)

    def preview_line(self, row: Run) -> str:
        if not row.is_selfplay:
            return "it has no shards"
        return f"its games so far, {filesizeformat(row.selfplay.size)}, are deleted"

    def run(self, row: Run, data: Data) -> Done:
        deleted = shards.delete(row.pk, actor=self.actor)
        return Done(f"Deleted {count(deleted, 'shard')} of run {row.pk}.")
