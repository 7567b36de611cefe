"""The thread beside each worker process that renews its lease and notices an abort.

It also reports the results that would otherwise wait for a game that takes longer than expected.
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
OUTAGE_PAUSE = 0.5
log = logging.getLogger(__name__)


@dataclass
class _Watch:
    chunk: Chunk
    renewed: float = field(default_factory=time.monotonic)
    looked: float = field(default_factory=time.monotonic)
    shown: str = ""
    ends_with_lease: bool = False
    may_report: bool = True


class Watcher:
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
        self._watch = _Watch(chunk)
        try:
            yield
        finally:
            self._watch = None

    def end_with_lease(self) -> None:
        """For a capped engine's game: once the lease has run out, another host may start it."""
        assert self._watch
        self._watch.ends_with_lease = True

    def lost(self) -> bool:
        """Whether the game in play was taken away. While the source is down, it goes on."""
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
                if time.monotonic() - watch.looked >= self.source.look_seconds:
                    self._look(watch)
            except SourceDownError:
                pause = OUTAGE_PAUSE
            else:
                watch.chunk.give_back_if_late()
                if watch.chunk.seconds_to_report() <= 0 and watch.may_report:
                    self._report(watch)
                elif watch.may_report:
                    pause = min(pause, watch.chunk.seconds_to_report())
        self.source.close()

    def _look(self, watch: _Watch) -> None:
        now, position, chunk = time.monotonic(), self.position(), watch.chunk
        due = chunk.lease.seconds / 3 if position == watch.shown else SHOW_SECONDS
        renews = now - watch.renewed >= due
        if matches := chunk.unsettled():
            held = self.source.renew(chunk.lease, matches, position if renews else None)
            chunk.lose(set(matches).difference(held))
        if renews:
            watch.renewed, watch.shown = now, position
        watch.looked = now

    def _report(self, watch: _Watch) -> None:
        """A report that fails here is left to the main thread, so that renewals go on."""
        watch.may_report = False
        try:
            watch.chunk.try_to_send()
        except (ArenaError, SourceDownError):
            return
        except Exception:
            log.exception("A report failed.")
        else:
            watch.may_report = True
