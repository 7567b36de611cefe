"""Stands in for workers in tests that are about the ledger and need no real engines."""

from matches.models import Run
from matches.services.ledger import results
from matches.services.queue.claiming import Claimant
from matches.services.runs import lifecycle, playing
from matches.services.runs.lifecycle import RunOwner, WavesRequest
from tests.support import TESTER

WORKER = Claimant("worker")


def start(games, *, owner="", size=2, overlap=False, **request):
    """Start a run of `games` games in waves of `size`, and return the run.

    `owner` names the foreground command that plays the run. Without an owner, the run is detached.
    """
    return lifecycle.start(
        WavesRequest(games, **request),
        {},
        RunOwner(owner),
        batch_size=size,
        overlap=overlap,
        actor=TESTER,
    )


def take(claimant=WORKER, turn=None):
    """Claim the next match as a worker does. Return None if no match is available."""
    return next(iter(playing.claim(claimant, turn=turn)), None)


def take_all(claimant=WORKER):
    """Claim every available match without finishing any, and return the matches."""
    return list(iter(lambda: take(claimant), None))


def finish(match, result="draw", **details):
    """Report the result of a claimed `match`.

    `result` is "white", "black", "draw", "void" or the winner's ID. `details` are further fields of
    the `Report`.
    """
    side = {match.white_id: "white", match.black_id: "black"}.get(result, result)
    return playing.report(match.pk, results.Report(side, **details), lease=match.lease)


def play_out(result="draw"):
    """Claim and finish matches with `result`, until no match is available."""
    while match := take():
        finish(match, result)


def fresh(run):
    """Return `run` as the database has it now."""
    return Run.objects.get(pk=run.pk)


def strength_tests():
    """Return the gates and the comparisons, the latest first."""
    return Run.objects.filter(kind__in=("gate", "compare"))


def tunings():
    return Run.objects.filter(kind="tune")
