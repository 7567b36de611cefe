"""The action that removes a run, an engine or a worker from the dashboard's alerts."""

from typing import Any

from arena.admin.actions.base import Action, Data, Done
from arena.services import alerts
from registry.errors import ConflictError
from registry.models import Engine
from runner.models import Worker


class Dismiss(Action[Any]):
    name, label, skips_form = "dismiss", "Dismiss", True
    about = "It leaves the dashboard, until something goes wrong with it again."

    def offered(self, row: Any) -> bool:
        if isinstance(row, Engine):
            return bool(alerts.failing_engines(row))
        if isinstance(row, Worker):
            gone = (alerts.lost_workers(), alerts.paused_workers().filter(stopped=True))
            return any(found.filter(pk=row.pk).exists() for found in gone)
        return alerts.stopped_runs().filter(pk=row.pk).exists()

    def run(self, row: Any, data: Data) -> Done:
        if not self.offered(row):
            raise ConflictError(f"{row} needs no attention.")
        alerts.dismiss(row, actor=self.actor)
        return Done(f"Dismissed: {row}.")
