"""What has gone wrong, and has been neither mended nor dismissed."""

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
LATEST_FAULTS = 1000


@dataclass(frozen=True)
class Failing:
    engine: Engine
    faults: int
    latest: Match


def stopped_runs() -> QuerySet[Run]:
    stopped = Run.objects.filter(status__in=(Run.Status.FAILED, Run.Status.INTERRUPTED))
    return stopped.filter(~_is_dismissed("run", since="ended_at"))


def lost_workers() -> QuerySet[Worker]:
    """Standing ones that fell silent, on hosts where no other has started since."""
    subject = Concat(
        Value("worker "), OuterRef("name"), output_field=Event._meta.get_field("subject")
    )
    announced = Event.objects.filter(
        action=EventType.WORKER_LOST, subject=subject, at__gte=OuterRef("last_seen")
    )
    standing = Worker.objects.filter(run=None)
    successors = standing.filter(host=OuterRef("host"), started_at__gt=OuterRef("last_seen"))
    # A controller that holds no game has simply finished.
    silent = Worker.objects.silent().exclude(kind=Worker.Kind.CONTROLLER, busy_until=None)
    return standing.filter(
        Q(pk__in=silent.values("pk")) | Q(Exists(announced), stopped=True),
        ~Exists(successors),
        ~_is_dismissed("worker", since="last_seen"),
    )


def paused_workers() -> QuerySet[Worker]:
    """One that has gone since still has games that count, until somebody has looked."""
    gone_and_seen = Q(_is_dismissed("worker", since="last_seen"), stopped=True)
    return Worker.objects.exclude(paused="").exclude(gone_and_seen)


def latest_faults() -> QuerySet[Match]:
    return Match.objects.faulty().order_by("-id")[:LATEST_FAULTS]


def failing_engines(only: Engine | None = None) -> list[Failing]:
    """Enabled ones with several faults of their own, the latest to fail first."""
    culprit = Case(When(fault="white", then=F("white_id")), default=F("black_id"))
    faults: Any = Match.objects.filter(pk__in=latest_faults().values("pk"))
    faults = faults.exclude(fault="").exclude(result="").annotate(culprit=culprit)
    # An engine is not at fault if workers declined it. The run's message names what they lack.
    faults = faults.exclude(termination=Termination.UNAVAILABLE)
    if only:
        faults = faults.filter(culprit=only.pk)
    news = faults.filter(~_is_dismissed("engine", key="culprit", since="reported_at"))
    counted = news.values_list("culprit").annotate(faults=Count("pk"), latest=Max("pk"))
    found = list(counted.filter(faults__gte=FAILING_FAULTS).order_by("-latest"))
    enabled = Engine.objects.filter(enabled=True).select_related("pool")
    engines = enabled.in_bulk([id for id, _, _ in found])
    matches = Match.objects.in_bulk([latest for id, _, latest in found if id in engines])
    return [Failing(engines[id], n, matches[latest]) for id, n, latest in found if id in engines]


@transaction.atomic
def dismiss(row: models.Model, *, actor: Actor) -> None:
    """Take a run, a worker or an engine off the dashboard without mending it."""
    kind = "run" if isinstance(row, Run) else str(row._meta.model_name)
    Dismissal.objects.update_or_create(kind=kind, key=row.pk, defaults={"at": timezone.now()})
    actor.log("dismiss", f"{kind} {row.pk if kind == 'run' else row}")


def _is_dismissed(kind: str, *, since: str, key: str = "pk") -> Exists:
    """For a query whose rows name a `kind` in the field `key`, and went wrong at `since`."""
    as_text = Cast(OuterRef(key), models.TextField())
    return Exists(Dismissal.objects.filter(kind=kind, key=as_text, at__gte=OuterRef(since)))
