"""The rows of outside controllers, which never sign on or off and are known by their calls."""

from datetime import timedelta

from django.db.models import Max
from django.db.models.functions import Now
from django.utils import timezone

from matches.models import Match
from registry.errors import ConflictError
from runner.models import Worker
from runner.services import workers

FRESH = timedelta(seconds=5)


def row_for(name: str, user: str) -> Worker:
    """Refuses a name under which somebody else is playing, whose record it would spoil."""
    if not (row := Worker.objects.filter(name=name).first()):
        # As a worker's does, a name such as `gpu:4711` begins with its host, and a pause is kept.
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
    """It writes only what is news, so that waiting controllers take no write lock."""
    row = Worker.objects.filter(name=name, kind=Worker.Kind.CONTROLLER)
    now = {"busy_until": _busy_until(name), "stopped": False}
    if not row.filter(last_seen__gt=Now() - FRESH, **now).exists():
        row.update(last_seen=Now(), **now)


def _busy_until(name: str) -> object:
    held = Match.objects.leased().filter(worker=name, status=Match.Status.RUNNING)
    return held.aggregate(until=Max("lease_until"))["until"]
