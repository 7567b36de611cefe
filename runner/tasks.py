"""The django-q2 task that plays games."""

import logging
from functools import cache
from pathlib import Path

from django.conf import settings

from matches.services.queue import claiming
from runner.games.errors import StoppedError
from runner.games.process.poller import ProcessPoller, Stop
from runner.lifeline import lifeline
from runner.services import detect_game, workers
from runner.services.retrying import DATABASE_ERRORS, recover
from runner.services.workers import WorkerConfig
from runner.sources.database import DatabaseSource
from runner.worker.loop import WorkerLoop

CLAIM_FOR_SECONDS = 60
log = logging.getLogger(__name__)


def has_work(config: WorkerConfig) -> bool:
    claimant = workers.claimant(config)
    return bool(claimant and (claiming.has_work(claimant) or any(detect_game.waiting(claimant))))


@cache
def process_loop(config: WorkerConfig) -> WorkerLoop:
    """Made once in each worker process, so that its engines serve one task after another."""
    source = DatabaseSource(config, lifeline.is_set)
    return WorkerLoop(source, Path(settings.ARENA_HOME), lifeline.is_set, config.syzygy)


def play_matches(config: WorkerConfig) -> None:
    """Never raises: the broker offers a new task whenever there is work."""
    with lifeline.working:
        try:
            _detect_games(config)
            process_loop(config).play_for(CLAIM_FOR_SECONDS)
        except StoppedError:
            pass
        except DATABASE_ERRORS as error:
            recover(error)
        except Exception:
            log.exception("The worker's loop failed.")
            lifeline.wait(1)


def _detect_games(config: WorkerConfig) -> None:
    if claimant := workers.claimant(config):
        for run, engines in detect_game.waiting(claimant):
            with ProcessPoller(lambda: Stop.SOON if lifeline.is_set() else Stop.NO) as poller:
                detect_game.greet_for(run, engines, config, poller)
