"""The thread in each worker process that renews its lease and notices aborted games.

It also reports results that would otherwise wait behind a game that takes longer than expected.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from registry.errors import ArenaError
from runner.sources import JobSource, SourceDownError

from .chunk import Chunk

TICK_SECONDS = 0.15
SHOW_SECONDS = 2
"""The shortest time between two updates of the position that spectators see."""
OUTAGE_PAUSE = 0.5
log = logging.getLogger(__name__)


@dataclass
class _Watch:
    """The watcher's state for one lease."""

    chunk: Chunk
    renewed: float = field(default_factory=time.monotonic)
    checked_at: float = field(default_factory=time.monotonic)
    """When the source was last asked which games the lease still holds."""
    shown: str = ""
    """The position that was sent with the last renewal."""
    ends_with_lease: bool = False
    may_report: bool = True


class Watcher:
    """A context manager that runs the watcher's thread during its `with` block.

    `position` returns the position of the game in play, which is sent along for spectators.
    """

    def __init__(self, source: JobSource, position: Callable[[], str]) -> None:
        self.source, self.position = source, position
        self._watch: _Watch | None = None

    def __enter__(self) -> None:
        self._done = threading.Event()
        threading.Thread(target=self._run, args=(self._done,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._done.set()

    @contextmanager
    def watching(self, chunk: Chunk) -> Iterator[None]:
        """Renew the lease of `chunk`, and send its overdue results, during the `with` block."""
        self._watch = _Watch(chunk)
        try:
            yield
        finally:
            self._watch = None

    def end_with_lease(self) -> None:
        """Make the game in play count as lost as soon as its lease expires without a renewal.

        This is for an engine with a cap on parallel games, which another host may start once the
        lease has expired.
        """
        assert self._watch
        self._watch.ends_with_lease = True

    def lost(self) -> bool:
        """Return whether the game in play was aborted or given to another worker.

        While the source is down the game continues, unless `end_with_lease` was called.
        """
        if not (watch := self._watch):
            return False
        if watch.ends_with_lease and time.monotonic() - watch.renewed > watch.chunk.lease.seconds:
            return True
        return watch.chunk.is_lost

    def _run(self, done: threading.Event) -> None:
        pause = TICK_SECONDS
        while not done.wait(pause):
            pause = TICK_SECONDS
            if not (watch := self._watch):
                continue
            try:
                if time.monotonic() - watch.checked_at >= self.source.look_seconds:
                    self._check_lease(watch)
            except SourceDownError:
                pause = OUTAGE_PAUSE
            else:
                watch.chunk.give_back_if_late()
                if watch.chunk.seconds_to_report() <= 0 and watch.may_report:
                    self._report(watch)
                elif watch.may_report:
                    pause = min(pause, watch.chunk.seconds_to_report())
        self.source.close()

    def _check_lease(self, watch: _Watch) -> None:
        """Ask the source which games the lease still holds, and renew the lease if that is due."""
        now, position, chunk = time.monotonic(), self.position(), watch.chunk
        interval = chunk.lease.seconds / 3 if position == watch.shown else SHOW_SECONDS
        renews = now - watch.renewed >= interval
        if matches := chunk.unsettled():
            held = self.source.renew(chunk.lease, matches, position if renews else None)
            chunk.lose(set(matches).difference(held))
        if renews:
            watch.renewed, watch.shown = now, position
        watch.checked_at = now

    def _report(self, watch: _Watch) -> None:
        """Try once to send the overdue results.

        After a failure, this lease's reports are left to the main thread, so that they cannot hold
        up the renewals.
        """
        watch.may_report = False
        try:
            watch.chunk.try_to_send()
        except (ArenaError, SourceDownError):
            return
        except Exception:
            log.exception("A report failed.")
        else:
            watch.may_report = True
