"""The games of one lease: how many to ask for, and when their endings are sent."""

import math
import threading
import time
from collections import deque

from registry.errors import ArenaError
from runner.messages import MAX_CHUNK, Ending, Failed, Game, Lease
from runner.sources import JobSource

CHUNK_SECONDS = 1
"""A lease covers about so much play."""
LAST_START_SECONDS = 1.5
"""A game that has not begun by then is handed back, for whoever is free and whatever is urgent."""
REPORT_SECONDS = 0.25
"""A result waits no longer than this for others to be stored with."""
GROWTH = 4
"""A chunk grows by no more than this factor, because a few games may be quick by luck."""


def next_size(games: int, seconds: float) -> int:
    """Return how many games to ask for, after so many took so long.

    Slow games are leased singly, so that none waits for a busy worker while another is idle.
    """
    if not games or seconds > LAST_START_SECONDS * games:
        return 1
    pairs = round(CHUNK_SECONDS * games / max(seconds, 1e-6) / 2)
    return min(2 * max(pairs, 1), GROWTH * games if games > 1 else 2, MAX_CHUNK)


class Chunk:
    """The worker's main thread plays its games, and the watcher's thread looks after its lease."""

    def __init__(self, lease: Lease, source: JobSource) -> None:
        self.lease, self.source = lease, source
        self.began = time.monotonic()
        self.playing: Game | None = None
        self.is_lost = False
        """The game in play was aborted or given to another."""
        self._waiting = deque(lease.games)
        self._endings: dict[int, Ending] = {}
        self._first_ending = 0.0
        self._state, self._sending = threading.Lock(), threading.Lock()

    def next_game(self) -> Game | None:
        with self._state:
            self.playing = self._waiting.popleft() if self._waiting else None
            self.is_lost = False
            return self.playing

    def end(self, ending: Ending) -> None:
        """Note how the game in play has ended."""
        with self._state:
            assert self.playing
            self._add(self.playing, ending)
            self.playing = None

    def give_back(self) -> None:
        """Play none of the games that have not begun."""
        with self._state:
            while self._waiting:
                self._add(self._waiting.popleft(), None)

    def unsettled(self) -> list[int]:
        """Return the matches that the lease should still hold, with the one in play first."""
        with self._state:
            games = [self.playing, *self._waiting]
            return [*(game.match for game in games if game), *self._endings]

    def lose(self, matches: set[int]) -> None:
        with self._state:
            self._waiting = deque(game for game in self._waiting if game.match not in matches)
            self.is_lost |= bool(self.playing and self.playing.match in matches)

    def give_back_if_late(self) -> None:
        if time.monotonic() > self.began + LAST_START_SECONDS:
            self.give_back()

    def seconds_to_report(self) -> float:
        """Return how long the endings that are unsent may still wait."""
        if not self._endings:
            return math.inf
        return self._first_ending + REPORT_SECONDS - time.monotonic()

    def send(self) -> None:
        """Settle the games that have ended, however long the source takes to answer."""
        with self._sending:
            endings = self._unsent()
            try:
                self._settle(endings)
            except ArenaError:
                # One report that is refused must not cost the others.
                for match, ending in endings.items():
                    self._settle_alone(match, ending)

    def try_to_send(self) -> None:
        """Try once to settle the games that have ended, unless another thread is doing so."""
        if self._sending.acquire(blocking=False):
            try:
                self._settle(self._unsent(), insist=False)
            finally:
                self._sending.release()

    def _add(self, game: Game, ending: Ending) -> None:
        if not self._endings:
            self._first_ending = time.monotonic()
        self._endings[game.match] = ending

    def _unsent(self) -> dict[int, Ending]:
        with self._state:
            return dict(self._endings)

    def _settle(self, endings: dict[int, Ending], *, insist: bool = True) -> None:
        if endings:
            began = time.monotonic()
            goes_on = bool(self.playing or self._waiting)
            self.source.settle(self.lease, endings, goes_on=goes_on, insist=insist)
            with self._state:
                self._endings = {id: one for id, one in self._endings.items() if id not in endings}
                self._first_ending = began

    def _settle_alone(self, match: int, ending: Ending) -> None:
        try:
            self._settle({match: ending})
        except ArenaError as error:
            self._settle({match: Failed(str(error))})
