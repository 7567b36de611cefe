"""What must go on whether or not anyone plays: each cluster does it, and so does a bare site."""

import logging
import threading
import time
from pathlib import Path

from django.conf import settings

from matches.services.runs import expiry, progress
from runner.services import schema, workers
from runner.services.lost_workers import Lookout
from runner.worker import pruning

EVERY_SECONDS = 1
# Looking at every run is followed by a rest of so many times what it cost.
REST = 100
LONGEST_REST = 30
log = logging.getLogger(__name__)


class Housekeeping:
    """One for each process that polls the database."""

    def __init__(self) -> None:
        self._lookout, self._done_at = Lookout(), 0.0
        self._next_advance = 0.0

    def do_if_due(self) -> bool:
        """Raise NewerDatabaseError once a later release has migrated the database."""
        if time.monotonic() - self._done_at < EVERY_SECONDS:
            return False
        self._done_at = time.monotonic()
        schema.applied()
        expiry.expire()
        self._lookout.look()
        if self._done_at > self._next_advance:
            # It only makes up for a process that died between a result and its consequences.
            started = time.process_time()
            workers.fit_waves()
            progress.advance_all()
            self._next_advance = time.monotonic() + min(
                REST * (time.process_time() - started), LONGEST_REST
            )
        return True


def keep_pruning() -> None:
    """In a thread of its own, for as long as this process lives."""

    def prune() -> None:
        home = Path(settings.ARENA_HOME)
        while True:
            try:
                pruning.prune_if_due(home, settings.ARENA_LOGS_BYTES, settings.ARENA_CACHE_BYTES)
            except OSError as error:
                log.warning("The logs and caches could not be pruned: %s", error)
            time.sleep(pruning.EVERY_SECONDS + 1)

    threading.Thread(target=prune, daemon=True).start()
