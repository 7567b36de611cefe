"""Pausing a machine whose games go wrong, and taking its games out when someone decides to."""

from django.db import transaction

from matches.models import EventType, GameRecord, Match, Result
from matches.rating import outliers
from matches.services.ledger import exclusion
from matches.services.runs import aborting
from registry.errors import InvalidError
from registry.games.outcomes import Termination
from registry.services import notifications
from registry.services.audit import Actor
from runner.models import Worker
from runner.services import workers

RECENT_GAMES = 3000


def check(name: str) -> None:
    """Call it after a forfeit or a void. A foreground command's workers are left to its user."""
    worker = Worker.objects.filter(name=name, run=None, paused="").first()
    faulty = Match.objects.faulty().filter(worker=name)
    if not worker or faulty[: outliers.MIN_FAULTS].count() < outliers.MIN_FAULTS:
        return
    rates = _rates(worker)
    if not rates.is_far_above:
        return
    why = (
        f"{rates.faults} of its last {rates.games} games were forfeited or void, against "
        f"{rates.usual:.0%} of the same engines' games elsewhere."
    )
    with transaction.atomic():
        if Worker.objects.filter(pk=worker.pk, paused="").update(paused=why, draining=True):
            EventType.WORKER_PAUSED.log(f"worker {worker}", why)
            told = f"{why} Its games still count until someone excludes them."
            notifications.announce(f"Worker {worker} is paused", told, worker)
    workers.fit_waves()


def exclude_games(worker: Worker, *, reason: str, actor: Actor) -> int:
    """Finalized games leave the fit. Those of open batches and tests are aborted, and a run plays
    them again. Returns how many there were of both."""
    if not reason.strip():
        raise InvalidError("Say why: the reason is kept with each game.")
    own = Match.objects.filter(worker=worker.name)
    unsettled = list(own.open().decided().values_list("pk", flat=True))
    if unsettled:
        aborting.abort_matches(unsettled, reason=reason, actor=actor)
    excluded = 0
    if own.finalized().filter(exclusion="").exists():
        excluded = exclusion.exclude(
            worker=worker.name, whole_host=False, reason=reason, actor=actor
        )
    return len(unsettled) + excluded


def _rates(worker: Worker) -> outliers.Rates:
    """Its own earlier starts are no other machine."""
    earlier = Worker.objects.filter(host=worker.host, stopped=True).exclude(pk=worker.pk)
    ignored = {"", *earlier.values_list("name", flat=True)}
    names = ("worker", "reported_at", "white", "black", "rating_list", "altered", "result", "fault")
    # A match that every worker has declined was not played.
    declined = (Termination.UNAVAILABLE, Termination.BUILD_FAILURE)
    played = GameRecord.objects.exclude(match__termination__in=declined).order_by("-id")
    latest = played.values_list(*(f"match__{name}" for name in names))
    games = []
    for name, at, white, black, rating_list, altered, result, fault in latest[:RECENT_GAMES]:
        is_own = name == worker.name
        is_forgiven = is_own and worker.resumed_at and at <= worker.resumed_at
        if name not in ignored and not is_forgiven:
            players = frozenset((engine, rating_list, altered) for engine in (white, black))
            games.append(outliers.Game(players, bool(fault) or result == Result.VOID, is_own))
    return outliers.compare(games[::-1])
