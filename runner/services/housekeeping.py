"""Periodic upkeep that is needed even when no game is being played.

Each cluster with database access does it, and so does a site that runs without workers.
"""

import logging
import threading
import time
from pathlib import Path

from django.conf import settings

from matches.services.runs import expiry, progress
from runner.services import schema, workers
from runner.services.lost_workers import SilenceTracker
from runner.worker import pruning

EVERY_SECONDS = 1
REST = 100
"""The pause after advancing all runs, as a multiple of the CPU time that it took."""
LONGEST_REST = 30
"""The upper limit of that pause, in seconds."""
log = logging.getLogger(__name__)


class Housekeeping:
    """The timers of the periodic upkeep. Each process that polls the database has its own."""

    def __init__(self) -> None:
        self._lookout, self._done_at = SilenceTracker(), 0.0
        self._next_advance = 0.0

    def do_if_due(self) -> bool:
        """Do the upkeep if `EVERY_SECONDS` have passed since the last time. Return whether it ran.

        It expires leases, looks for lost workers, and now and then advances all runs. Raise
        NewerDatabaseError if a later release has migrated the database.
        """
        if time.monotonic() - self._done_at < EVERY_SECONDS:
            return False
        self._done_at = time.monotonic()
        schema.applied()
        expiry.expire()
        self._lookout.look()
        if self._done_at > self._next_advance:
            # This can be rare, because it only catches up after a process that died between storing
            # a result and advancing its run.
            started = time.process_time()
            workers.fit_waves()
            progress.advance_all()
            self._next_advance = time.monotonic() + min(
                REST * (time.process_time() - started), LONGEST_REST
            )
        return True


def keep_pruning() -> None:
    """Start a thread that prunes the logs and caches regularly until this process ends."""

    def prune() -> None:
        home = Path(settings.ARENA_HOME)
        while True:
            try:
                pruning.prune_if_due(home, settings.ARENA_LOGS_BYTES, settings.ARENA_CACHE_BYTES)
            except OSError as error:
                log.warning("The logs and caches could not be pruned: %s", error)
            time.sleep(pruning.EVERY_SECONDS + 1)

    threading.Thread(target=prune, daemon=True).start()
