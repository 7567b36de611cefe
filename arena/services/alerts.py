"""Finds the dashboard's alerts: problems with runs, workers and engines that are still open.

An alert ends when its problem is fixed, or when somebody dismisses it.
"""

from dataclasses import dataclass
from typing import Any

from django.db import models, transaction
from django.db.models import Case, Count, Exists, F, Max, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from arena.models import Dismissal
from matches.models import EventType, Match, Run
from registry.games.outcomes import Termination
from registry.models import Engine, Event
from registry.services.audit import Actor
from runner.models import Worker

FAILING_FAULTS = 3
"""How many faults make an engine count as failing."""
LATEST_FAULTS = 1000
"""How many of the latest faulty matches are searched for failing engines."""


@dataclass(frozen=True)
class Failing:
    """An engine that keeps failing, with its number of `faults` and its `latest` faulty match."""

    engine: Engine
    faults: int
    latest: Match


def stopped_runs() -> QuerySet[Run]:
    """Return the failed and interrupted runs that have not been dismissed since they stopped."""
    stopped = Run.objects.filter(status__in=(Run.Status.FAILED, Run.Status.INTERRUPTED))
    return stopped.filter(~_is_dismissed("run", since="ended_at"))


def lost_workers() -> QuerySet[Worker]:
    """Return the standing workers that fell silent and have not been dismissed.

    A worker is left out if another standing worker has started on its host since.
    """
    subject = Concat(
        Value("worker "), OuterRef("name"), output_field=Event._meta.get_field("subject")
    )
    announced = Event.objects.filter(
        action=EventType.WORKER_LOST, subject=subject, at__gte=OuterRef("last_seen")
    )
    standing = Worker.objects.filter(run=None)
    successors = standing.filter(host=OuterRef("host"), started_at__gt=OuterRef("last_seen"))
    # A silent controller that holds no game has finished, and is not lost.
    silent = Worker.objects.silent().exclude(kind=Worker.Kind.CONTROLLER, busy_until=None)
    return standing.filter(
        Q(pk__in=silent.values("pk")) | Q(Exists(announced), stopped=True),
        ~Exists(successors),
        ~_is_dismissed("worker", since="last_seen"),
    )


def paused_workers() -> QuerySet[Worker]:
    """Return the paused workers, except those that have stopped and were then dismissed.

    Stopping alone does not end the alert, because the worker's games still count.
    """
    gone_and_seen = Q(_is_dismissed("worker", since="last_seen"), stopped=True)
    return Worker.objects.exclude(paused="").exclude(gone_and_seen)


def latest_faults() -> QuerySet[Match]:
    """Return the latest `LATEST_FAULTS` faulty matches, newest first."""
    return Match.objects.faulty().order_by("-id")[:LATEST_FAULTS]


def failing_engines(only: Engine | None = None) -> list[Failing]:
    """Return the enabled engines that caused at least `FAILING_FAULTS` of the latest faults.

    The engine that failed most recently comes first. Faults from before an engine's dismissal do
    not count. `only` limits the search to one engine.
    """
    culprit = Case(When(fault="white", then=F("white_id")), default=F("black_id"))
    faults: Any = Match.objects.filter(pk__in=latest_faults().values("pk"))
    faults = faults.exclude(fault="").exclude(result="").annotate(culprit=culprit)
    # An engine is not at fault if workers declined it. The run's message names what they lack.
    faults = faults.exclude(termination=Termination.UNAVAILABLE)
    if only:
        faults = faults.filter(culprit=only.pk)
    undismissed = faults.filter(~_is_dismissed("engine", key="culprit", since="reported_at"))
    counted = undismissed.values_list("culprit").annotate(faults=Count("pk"), latest=Max("pk"))
    found = list(counted.filter(faults__gte=FAILING_FAULTS).order_by("-latest"))
    enabled = Engine.objects.filter(enabled=True).select_related("pool")
    engines = enabled.in_bulk([id for id, _, _ in found])
    matches = Match.objects.in_bulk([latest for id, _, latest in found if id in engines])
    return [Failing(engines[id], n, matches[latest]) for id, n, latest in found if id in engines]


@transaction.atomic
def dismiss(row: models.Model, *, actor: Actor) -> None:
    """Hide the dashboard's alert about `row`, which is a run, a worker or an engine.

    The alert returns if the problem occurs again.
    """
    kind = "run" if isinstance(row, Run) else str(row._meta.model_name)
    Dismissal.objects.update_or_create(kind=kind, key=row.pk, defaults={"at": timezone.now()})
    actor.log("dismiss", f"{kind} {row.pk if kind == 'run' else row}")


def _is_dismissed(kind: str, *, since: str, key: str = "pk") -> Exists:
    """Return a query condition for whether a row's alert was dismissed after its problem arose.

    In the outer query, the field `key` holds the ID of an object of this `kind`, and the field
    `since` holds the time of the problem.
    """
    as_text = Cast(OuterRef(key), models.TextField())
    return Exists(Dismissal.objects.filter(kind=kind, key=as_text, at__gte=OuterRef(since)))
