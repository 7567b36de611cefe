"""The one django-q2 task: claim, play, report, and again."""

import logging
import time

from matches.services.queue import claiming
from runner.games.seating import Seating
from runner.games.table import Stop, Table
from runner.games.values import StoppedError
from runner.lifeline import lifeline
from runner.services import detect_game, playing, setups, workers
from runner.services.retrying import DATABASE_ERRORS, recover
from runner.services.watcher import Watcher
from runner.services.workers import WorkerConfig

CLAIM_FOR_SECONDS = 60
LINGER_SECONDS = 2
log = logging.getLogger(__name__)


def has_work(config: WorkerConfig) -> bool:
    claimant = workers.claimant(config)
    return bool(claimant and (claiming.has_work(claimant) or any(detect_game.waiting(claimant))))


def play_matches(config: WorkerConfig) -> None:
    """Never raises: the broker offers a new task whenever there is work."""
    with lifeline.working, Watcher() as watcher:

        def stop() -> Stop:
            return Stop.NOW if watcher.lost() else Stop.SOON if lifeline.is_set() else Stop.NO

        with Table(setups.environment(), stop) as table:
            seating = Seating(table)
            try:
                _loop(config, seating, watcher)
            except StoppedError:
                pass
            except DATABASE_ERRORS as error:
                recover(error)
            except Exception:
                log.exception("The worker's loop failed.")
                lifeline.wait(1)
            seating.clear_bench()


def _loop(config: WorkerConfig, seating: Seating, watcher: Watcher) -> None:
    table = seating.table
    started = busy = time.monotonic()
    while not lifeline.is_set() and time.monotonic() < started + CLAIM_FOR_SECONDS:
        if not (claimant := workers.claimant(config)):
            return
        if match := claiming.claim(claimant):
            with watcher.watching(match, lambda: table.position()):  # noqa: PLW0108 (it is rebound)
                playing.play(match, config, seating, lifeline.is_set)
            busy = time.monotonic()
        elif waiting := next(detect_game.waiting(claimant), None):
            detect_game.greet_for(*waiting, config, table)
        elif (idle := time.monotonic() - busy) < LINGER_SECONDS:
            # The next wave usually follows within moments, so look often at first.
            table.pause(min(0.01 + idle / 10, 0.05))
        else:
            return
