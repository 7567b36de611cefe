"""Detect and announce workers that have vanished without signing off."""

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

WATCH_SECONDS = 10
"""How long a worker must be observed as silent before it counts as lost.

After a database outage every worker looks silent, and needs this time to send a heartbeat.
"""
ANNOUNCE_WITHIN = timedelta(days=1)
"""A worker that has been silent for longer than this is not announced as lost."""


class SilenceTracker:
    """A tracker of how long each worker has been silent. Each process that polls has its own."""

    def __init__(self) -> None:
        self._silent_since: dict[int, float] = {}
        self._looked = time.monotonic()

    def look(self) -> None:
        """Mark the workers that stay silent for `WATCH_SECONDS` as stopped, and announce them.

        Call this regularly. After a longer gap between calls, as in an outage, the timing restarts.
        A worker that has been silent for over `ANNOUNCE_WITHIN` is left alone, and a controller
        that held no game is not announced.
        """
        silent = Worker.objects.silent()
        lately = Now() - ANNOUNCE_WITHIN
        found = list(silent.filter(Q(last_seen__gt=lately) | Q(busy_until__gt=lately)))
        now = time.monotonic()
        if now - self._looked > WATCH_SECONDS:
            self._silent_since = {}
        self._looked = now
        self._silent_since = {row.pk: self._silent_since.get(row.pk, now) for row in found}
        for worker in found:
            if now - self._silent_since[worker.pk] >= WATCH_SECONDS:
                with transaction.atomic():
                    # A controller that holds no game has simply finished.
                    is_lost = worker.kind != Worker.Kind.CONTROLLER or worker.busy_until
                    if silent.filter(pk=worker.pk).update(stopped=True) and is_lost:
                        _announce(worker)
                workers.fit_waves()


def takeover_note(lost: Worker) -> str:
    """Return a sentence that says whether other workers take over the games of `lost`.

    Return "" if there is nothing to say, as for a foreground command's worker or a controller.
    """
    if lost.run_id or lost.kind == Worker.Kind.CONTROLLER:
        return ""
    others = list(Worker.objects.standing().exclude(pk=lost.pk))
    pools = filter(lost.serves, Pool.objects.values_list("name", flat=True))
    if unserved := [name for name in pools if not any(other.serves(name) for other in others)]:
        if not others and len(unserved) > 1:
            return "No other worker takes games, so they wait."
        return f"No other worker serves pool {' or '.join(unserved)}, so games there wait."
    return "Other workers take its games." if others else ""


def _announce(worker: Worker) -> None:
    """Log the event that `worker` is lost, and queue its notifications."""
    message = f"It has been silent since {worker.last_seen:%Y-%m-%d %H:%M:%S %Z}."
    EventType.WORKER_LOST.log(f"worker {worker}", message)
    notifications.announce(
        f"Worker {worker} is lost", f"{message} {takeover_note(worker)}".strip(), worker
    )
