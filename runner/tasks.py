"""The one django-q2 task: claim, play, report, and again."""

import logging
import time

from matches.services import claiming
from runner.games.seating import Seating
from runner.games.table import Stop, Table
from runner.games.values import StoppedError
from runner.lifeline import lifeline
from runner.services import greeting, playing, setups, workers
from runner.services.retrying import DATABASE_ERRORS, recover
from runner.services.watcher import Watcher
from runner.services.workers import Shift

CLAIM_FOR_SECONDS = 60
LINGER_SECONDS = 2
log = logging.getLogger(__name__)


def has_work(shift: Shift) -> bool:
    claimant = workers.claimant(shift)
    return bool(claimant and (claiming.has_work(claimant) or any(greeting.waiting(claimant))))


def play_matches(shift: Shift) -> None:
    """Never raises: the broker offers a new task whenever there is work."""
    with lifeline.working, Watcher() as watcher:

        def stop() -> Stop:
            return Stop.NOW if watcher.lost() else Stop.SOON if lifeline.is_set() else Stop.NO

        with Table(setups.environment(), stop) as table:
            seating = Seating(table)
            try:
                _loop(shift, seating, watcher)
            except StoppedError:
                pass
            except DATABASE_ERRORS as error:
                recover(error)
            except Exception:
                log.exception("The worker's loop failed.")
                lifeline.wait(1)
            seating.clear_bench()


def _loop(shift: Shift, seating: Seating, watcher: Watcher) -> None:
    table = seating.table
    started = busy = time.monotonic()
    while not lifeline.is_set() and time.monotonic() < started + CLAIM_FOR_SECONDS:
        if not (claimant := workers.claimant(shift)):
            return
        if match := claiming.claim(claimant):
            with watcher.watching(match, lambda: table.position()):  # noqa: PLW0108 (it is rebound)
                playing.play(match, shift, seating, lifeline.is_set)
            busy = time.monotonic()
        elif waiting := next(greeting.waiting(claimant), None):
            greeting.greet_for(*waiting, shift, table)
        elif (idle := time.monotonic() - busy) < LINGER_SECONDS:
            # The next wave usually follows within moments, so look often at first.
            table.pause(min(0.01 + idle / 10, 0.05))
        else:
            return
