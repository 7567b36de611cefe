"""The admin's front page: alerts, queued and finished runs, leaderboards and workers."""

from typing import Any

from django.http import HttpRequest

from arena.admin import attention, buttons, ranking, run_rows
from arena.admin.actions.lists import Rate
from arena.admin.actions.registering import Register
from arena.admin.actions.starting import StartRun
from arena.admin.actions.tests import NewTest
from matches.models import Match, Run, Shard
from matches.models.events import ROUTINE_EVENTS
from matches.selectors import queue
from registry.models import Engine, Event, Pool
from runner.models import Worker
from runner.services import workers

ENGINES_SHOWN = 12
QUEUED_SHOWN = 15
FINISHED_SHOWN = 6
WORKERS_SHOWN = 8


def context(request: HttpRequest) -> dict[str, Any]:
    """Return the template context of the dashboard."""
    pools = Pool.objects.filter(pk__in=Engine.objects.values("pool"))
    live, queued = list(Worker.objects.live()), queue.in_order()
    over = Run.objects.latest_over()
    latest = over.filter(pk__in=list(over.values_list("pk", flat=True)[:FINISHED_SHOWN]))
    return {
        "live": True,
        "buttons": [
            *buttons.new(request, "test", NewTest),
            *buttons.new(request, "run", Rate, StartRun),
            *buttons.new(request, "engine", Register),
        ],
        "attention": attention.lines(request, live),
        "queued": run_rows.of(run_rows.with_tests(queued)[:QUEUED_SHOWN]),
        "more_queued": max(queued.count() - QUEUED_SHOWN, 0),
        "finished": run_rows.of(run_rows.with_tests(latest)),
        "rankings": [ranking.of(pool, ENGINES_SHOWN) for pool in pools],
        "workers": workers.activities(live[:WORKERS_SHOWN]),
        "worker_count": len(live),
        "events": Event.objects.exclude(action__in=ROUTINE_EVENTS)[:6],
        "engine_count": Engine.objects.count(),
        "has_matches": Match.objects.exists() or Shard.objects.exists(),
    }
