"""Noticing workers that have vanished without signing off."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now

from matches.models import EventType
from registry.services import notifications
from runner.models import SILENCE, Worker
from runner.services import workers

# After an outage every worker looks silent, until it has had a working database for this long.
WATCH_SECONDS = 10
NEWS_FOR = timedelta(days=1)


class Lookout:
    """One for each process that polls."""

    def __init__(self) -> None:
        self._silent_since: dict[int, float] = {}
        self._looked = time.monotonic()

    def look(self) -> None:
        silent = Worker.objects.filter(stopped=False, last_seen__lt=Now() - SILENCE)
        found = list(silent.filter(last_seen__gt=Now() - NEWS_FOR))
        now = time.monotonic()
        if now - self._looked > WATCH_SECONDS:
            self._silent_since = {}
        self._looked = now
        self._silent_since = {one.pk: self._silent_since.get(one.pk, now) for one in found}
        for worker in found:
            if now - self._silent_since[worker.pk] >= WATCH_SECONDS:
                with transaction.atomic():
                    if silent.filter(pk=worker.pk).update(stopped=True):
                        _announce(worker)
        workers.fit_waves()


def _announce(worker: Worker) -> None:
    told = f"It has been silent since {worker.last_seen:%Y-%m-%d %H:%M:%S %Z}."
    EventType.WORKER_LOST.log(f"worker {worker}", told)
    notifications.announce(
        f"Worker {worker} is lost", f"{told} Its games are played again.", worker
    )
