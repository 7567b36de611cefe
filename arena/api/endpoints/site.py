"""Workers and the audit log."""

from django.db.models import QuerySet

from arena import shapes
from arena.api import filters
from arena.api.fields import Flag, Reason
from arena.api.routing import Call, endpoint
from arena.roles import Role
from registry.models import Event
from runner.models import Worker
from runner.services import workers


class Draining(Reason):
    undo = Flag(required=False)


@endpoint(
    "GET", "workers/", returns=shapes.worker, filters=filters.Workers, expand=workers.activities
)
def list_workers(_call: Call) -> QuerySet[Worker]:
    return Worker.objects.all()


@endpoint("POST", "workers/<int:id>/drain/", Role.OPERATOR, Draining, shapes.worker)
def drain_worker(call: Call, id: int) -> workers.Activity:
    """Let it finish its games and take no more."""
    workers.drain(Worker.objects.numbered(id), **call.data, actor=call.actor)
    return workers.activities([Worker.objects.numbered(id)])[0]


@endpoint("GET", "events/", returns=shapes.event, filters=filters.Events)
def list_events(_call: Call) -> QuerySet[Event]:
    """The audit log, newest first."""
    return Event.objects.all()
