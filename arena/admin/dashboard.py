"""What the front page shows."""

import socket
from collections.abc import Iterator
from typing import Any

from django.db.models import Q
from django.http import HttpRequest

from arena import remedies
from arena.admin import links, ranking
from arena.roles import Role, role_of
from matches.models import Batch, Match, Run
from matches.models.events import ROUTINE_EVENTS
from matches.selectors import summaries
from matches.services.runs import kinds
from registry.models import Artifact, Engine, Event, Pin, Pool, Recipient
from registry.services import artifacts, pins
from registry.text import count
from runner.models import Worker
from runner.services import workers

ENGINES_SHOWN = 12
MOST = 10


def context(request: HttpRequest) -> dict[str, Any]:
    pools = Pool.objects.filter(pk__in=Engine.objects.values("pool"))
    live = list(Worker.objects.live())
    runs = list(
        Run.objects.unfinished()
        .select_related("pool")
        .order_by("status", "-priority", "-id")[:MOST]
    )
    return {
        "live": True,
        "rankings": [ranking.of(pool, ENGINES_SHOWN) for pool in pools],
        "runs": [(run, kinds.of(run).summary()) for run in runs],
        "workers": workers.activities(live),
        "attention": [*_attention(runs, live), *_unreached()],
        "events": Event.objects.exclude(action__in=ROUTINE_EVENTS)[:8],
        "engine_count": Engine.objects.count(),
        "has_matches": Match.objects.exists(),
        "may_register": role_of(request.user) >= Role.MAINTAINER,
        "may_run": role_of(request.user) >= Role.OPERATOR,
    }


def _attention(runs: list[Run], live: list[Worker]) -> Iterator[tuple[str, str]]:
    """Each a sentence and the page that deals with it."""
    for id, faults, latest in summaries.failing_engines():
        yield f"{id} was at fault in {faults} recent games. {latest.reason}", links.page_of(latest)
    tracked = Artifact.objects.filter(engine__enabled=True, engine__training=False)
    for file in tracked.exclude(path=""):
        if (state := artifacts.state(file)) is not artifacts.State.MATCHES:
            problem = "has changed" if state is artifacts.State.CHANGED else "is missing here"
            yield (
                f"{file.name} of {file.engine_id} {problem}.",
                links.page("engine", file.engine_id),
            )
    for pin in Pin.objects.filter(engine__enabled=True, host=socket.gethostname()).select_related(
        "engine"
    ):
        for change in pins.changes(pin.engine, pin):
            yield f"{pin.engine_id} cannot play rated games: {change}.", links.page_of(pin.engine)
    standing = [worker for worker in live if not worker.run_id and not worker.draining]
    for run in runs:
        detached = run.is_active and not run.owner and not run.manual
        if detached and not any(worker.serves(run.pool.name) for worker in standing):
            yield f"{run} is waiting, and no worker serves pool {run.pool}.", links.page_of(run)
    for run in Run.objects.all()[:MOST]:
        if run.status == Run.Status.FAILED:
            yield f"{run} failed. {remedies.word(run.notice, 'admin')}", links.page_of(run)
    for decline in workers.current_declines().filter(worker__in=live)[:MOST]:
        yield decline.reason, links.page("worker", decline.worker_id)
    for batch in Batch.objects.live().filter(Q(run=None) | Q(held=True))[:MOST]:
        left = batch.matches.unfinished().count()
        if batch.rated or not left:
            need = (
                f"waits for {count(left, 'result')}"
                if left
                else "is complete and waits to be finalized"
            )
            yield f"{batch} {need}.", links.page_of(batch)


def _unreached() -> Iterator[tuple[str, str]]:
    for recipient in Recipient.objects.exclude(error=""):
        yield f"{recipient.name} could not be notified. {recipient.error}", links.page_of(recipient)
