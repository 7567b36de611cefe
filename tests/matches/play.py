"""Standing in for workers, where a test is about the ledger and not about engines."""

from matches.models import Run
from matches.services.ledger import results
from matches.services.queue.claiming import Claimant
from matches.services.runs import lifecycle, playing
from matches.services.runs.lifecycle import RunOwner, WavesRequest
from tests.support import TESTER

WORKER = Claimant("worker")


def start(games, *, owner="", size=2, overlap=False, **request):
    return lifecycle.start(
        WavesRequest(games, **request),
        {},
        RunOwner(owner),
        batch_size=size,
        overlap=overlap,
        actor=TESTER,
    )


def take(claimant=WORKER, turn=None):
    return next(iter(playing.claim(claimant, turn=turn)), None)


def take_all(claimant=WORKER):
    return list(iter(lambda: take(claimant), None))


def finish(match, result="draw", **details):
    """`result` may be the winner's ID."""
    side = {match.white_id: "white", match.black_id: "black"}.get(result, result)
    return playing.report(match.pk, results.Report(side, **details), lease=match.lease)


def play_out(result="draw"):
    while match := take():
        finish(match, result)


def fresh(run):
    return Run.objects.get(pk=run.pk)


def strength_tests():
    """Return the gates and the comparisons, the latest first."""
    return Run.objects.filter(kind__in=("gate", "compare"))


def tunings():
    return Run.objects.filter(kind="tune")
