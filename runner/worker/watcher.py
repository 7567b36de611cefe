"""The thread beside each worker process that renews its lease and notices an abort."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from registry.errors import LostLeaseError
from runner.messages import Lease
from runner.sources import JobSource, SourceDownError

LOOK_SECONDS = 0.15
SHOW_SECONDS = 2
OUTAGE_PAUSE = 0.5


@dataclass
class _Watch:
    lease: Lease
    renewed: float = field(default_factory=time.monotonic)
    looked: float = field(default_factory=time.monotonic)
    shown: str = ""
    lost: bool = False
    ends_with_lease: bool = False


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
    def watching(self, lease: Lease) -> Iterator[None]:
        self._watch = _Watch(lease)
        try:
            yield
        finally:
            self._watch = None

    def end_with_lease(self) -> None:
        """For a capped engine's game: once the lease has run out, another host may start it."""
        assert self._watch
        self._watch.ends_with_lease = True

    def lost(self) -> bool:
        """Whether the match was taken away. While the source is down, its game goes on."""
        if not (watch := self._watch):
            return False
        lapsed = time.monotonic() - watch.renewed > watch.lease.seconds
        return watch.lost or (watch.ends_with_lease and lapsed)

    def _run(self, done: threading.Event) -> None:
        while not done.wait(LOOK_SECONDS):
            watch = self._watch
            if watch and time.monotonic() - watch.looked >= self.source.look_seconds:
                try:
                    self._look(watch)
                except LostLeaseError:
                    watch.lost = True
                except SourceDownError:
                    done.wait(OUTAGE_PAUSE)
        self.source.close()

    def _look(self, watch: _Watch) -> None:
        now, position = time.monotonic(), self.position()
        due = watch.lease.seconds / 3 if position == watch.shown else SHOW_SECONDS
        if now - watch.renewed > due:
            self.source.renew(watch.lease, position)
            watch.renewed, watch.shown = now, position
        else:
            self.source.renew(watch.lease, position=None)
        watch.looked = now
