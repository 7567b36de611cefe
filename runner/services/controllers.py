"""Keep the `Worker` rows of outside controllers, the programs that play matches through the API.

A controller never signs on or off, so its row is created and updated by its calls.
"""

from datetime import timedelta

from django.db.models import Max
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Match
from registry.errors import ConflictError
from runner.models import Worker
from runner.services import workers

FRESH = timedelta(seconds=5)
"""A controller's `last_seen` is not updated while it is more recent than this."""


def row_for(name: str, user: str) -> Worker:
    """Return the row of the controller `name` for `user`, and create it if necessary.

    Raise ConflictError if a worker has that name, or another user is playing under it. Sharing the
    name would mix up their records.
    """
    if not (row := Worker.objects.filter(name=name).first()):
        # A name such as `gpu:4711` begins with its host, as a worker's name does. The new row
        # inherits a pause from that host.
        where = {"kind": Worker.Kind.CONTROLLER, "user": user, "host": name.partition(":")[0]}
        new = where | workers.inherited_pause(where) | {"slots": 1, "last_seen": timezone.now()}
        row, _ = Worker.objects.get_or_create(name=name, defaults=new)
    if row.kind != Worker.Kind.CONTROLLER or (row.user != user and _busy_until(name)):
        raise ConflictError(f"Another worker or controller is called {name}. Choose another name.")
    if row.user != user:
        Worker.objects.filter(pk=row.pk).update(user=user)
    workers.inherit_drain(row)
    return row


def note_call(name: str) -> None:
    """Record that the controller `name` has called, and when its last lease expires.

    A row that is up to date is not written, so that polling controllers take no write lock.
    """
    row = Worker.objects.filter(name=name, kind=Worker.Kind.CONTROLLER)
    now = {"busy_until": _busy_until(name), "stopped": False}
    if not row.filter(last_seen__gt=Now() - FRESH, **now).exists():
        row.update(last_seen=Now(), **now)


def _busy_until(name: str) -> object:
    """Return when the last of the leases of `name` expires, or None if it holds none."""
    held = Match.objects.leased().filter(worker=name, status=Match.Status.RUNNING)
    return held.aggregate(until=Max("lease_until"))["until"]
