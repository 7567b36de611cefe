"""Noticing workers that have vanished without signing off."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from matches.models import EventType
from registry.models import Pool
from registry.services import notifications
from runner.models import Worker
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
        silent = Worker.objects.silent()
        lately = Now() - NEWS_FOR
        found = list(silent.filter(Q(last_seen__gt=lately) | Q(busy_until__gt=lately)))
        now = time.monotonic()
        if now - self._looked > WATCH_SECONDS:
            self._silent_since = {}
        self._looked = now
        self._silent_since = {one.pk: self._silent_since.get(one.pk, now) for one in found}
        for worker in found:
            if now - self._silent_since[worker.pk] >= WATCH_SECONDS:
                with transaction.atomic():
                    # A controller that holds no game has simply finished.
                    is_news = worker.kind != Worker.Kind.CONTROLLER or worker.busy_until
                    if silent.filter(pk=worker.pk).update(stopped=True) and is_news:
                        _announce(worker)
                workers.fit_waves()


def who_goes_on(lost: Worker) -> str:
    """Return a sentence on who takes a lost worker's games, if it was a standing worker."""
    if lost.run_id or lost.kind == Worker.Kind.CONTROLLER:
        return ""
    others = list(Worker.objects.standing().exclude(pk=lost.pk))
    pools = filter(lost.serves, Pool.objects.values_list("name", flat=True))
    if unserved := [name for name in pools if not any(one.serves(name) for one in others)]:
        if not others and len(unserved) > 1:
            return "No other worker takes games, so they wait."
        return f"No other worker serves pool {' or '.join(unserved)}, so games there wait."
    return "Other workers take its games." if others else ""


def _announce(worker: Worker) -> None:
    told = f"It has been silent since {worker.last_seen:%Y-%m-%d %H:%M:%S %Z}."
    EventType.WORKER_LOST.log(f"worker {worker}", told)
    notifications.announce(
        f"Worker {worker} is lost", f"{told} {who_goes_on(worker)}".strip(), worker
    )
