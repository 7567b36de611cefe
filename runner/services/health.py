"""Pause a worker with too many forfeits and voids, and exclude a worker's games on request."""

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
"""How many of the latest games, of all workers together, the fault rates are computed from."""


def check(name: str) -> None:
    """Pause the worker `name` if its games go wrong far more often than those of other workers.

    Call this after a forfeit or a void. A paused worker claims no games until a user resumes it,
    and a notification says so. A foreground command's worker is never paused, because its user is
    in charge of it.
    """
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
            message = f"{why} Its games still count until someone excludes them."
            notifications.announce(f"Worker {worker} is paused", message, worker)
    workers.fit_waves()


def exclude_games(worker: Worker, *, reason: str, actor: Actor) -> int:
    """Stop the games that `worker` has played from counting, and return how many there were.

    Finalized games are excluded from the fit. Games of open batches and tests are aborted, and
    their runs play them again. Raise InvalidError if `reason` is empty.
    """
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
    """Return the recent fault rate of `worker`, beside that of the same engines on other workers.

    Stopped workers on the same host are ignored, because they are the same machine. So are this
    worker's games from before it was last resumed.
    """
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
        is_before_resume = is_own and worker.resumed_at and at <= worker.resumed_at
        if name not in ignored and not is_before_resume:
            players = frozenset((engine, rating_list, altered) for engine in (white, black))
            games.append(outliers.Game(players, bool(fault) or result == Result.VOID, is_own))
    return outliers.compare(games[::-1])
