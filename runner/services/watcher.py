"""The thread beside each worker process that renews its lease and notices an abort."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from django.db import connection

from matches.models import Match
from matches.services.queue import leases
from matches.services.queue.claiming import LEASE
from registry.errors import LostLeaseError
from registry.models import Engine
from runner.services.retrying import DATABASE_ERRORS, PAUSE, recover

LOOK_SECONDS = 0.15
SHOW_SECONDS = 2
RENEW_SECONDS = LEASE.total_seconds() / 3


@dataclass
class _Watch:
    match_id: int
    lease: str
    position: Callable[[], str]
    capped: bool
    renewed: float = field(default_factory=time.monotonic)
    shown: str = ""
    lost: bool = False


class Watcher:
    def __init__(self) -> None:
        self._watch: _Watch | None = None
        self._done = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    @contextmanager
    def watching(self, match: Match, position: Callable[[], str]) -> Iterator[None]:
        players = Engine.objects.filter(pk__in=(match.white_id, match.black_id))
        capped = players.filter(max_parallel__gt=0).exists()
        self._watch = _Watch(match.pk, match.lease, position, capped)
        try:
            yield
        finally:
            self._watch = None

    def lost(self) -> bool:
        """Whether the match was taken away. While the database is down, its game goes on.

        A capped engine's does not outlast the lease, after which another host may start it.
        """
        if not (watch := self._watch):
            return False
        lapsed = time.monotonic() - watch.renewed > LEASE.total_seconds()
        return watch.lost or (watch.capped and lapsed)

    def _run(self) -> None:
        while not self._done.wait(LOOK_SECONDS):
            if watch := self._watch:
                try:
                    self._look(watch)
                except LostLeaseError:
                    watch.lost = True
                except DATABASE_ERRORS as error:
                    recover(error)
                    self._done.wait(PAUSE)
        connection.close()

    def _look(self, watch: _Watch) -> None:
        now, position = time.monotonic(), watch.position()
        if now - watch.renewed > (RENEW_SECONDS if position == watch.shown else SHOW_SECONDS):
            leases.renew(watch.match_id, watch.lease, position=position)
            watch.renewed, watch.shown = now, position
        elif not leases.is_held(watch.match_id, watch.lease):
            watch.lost = True
