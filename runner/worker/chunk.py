"""Decide how many games a worker claims at once, and when it reports them.

A chunk is the games of one lease. Quick games are claimed and reported several at a time, because a
transaction for each would cost too much beside the game itself.
"""

import math
import threading
import time
from collections import deque

from registry.errors import ArenaError
from runner.messages import MAX_CHUNK, Ending, Failed, Game, Lease
from runner.sources import JobSource

CHUNK_SECONDS = 1
"""How long the games of one lease should take together."""
LAST_START_SECONDS = 1.5
"""A game that has not begun this long after its claim is handed back.

A free worker can then play it, and this worker can turn to more urgent games.
"""
REPORT_SECONDS = 0.25
"""The longest that a result waits, so that it can be reported together with later ones."""
GROWTH = 4
"""The most that a chunk can grow over the last one, as a factor.

A few games may have been quick by luck.
"""


def next_size(games: int, seconds: float) -> int:
    """Return how many games to claim next, given that the last `games` games took `seconds`.

    Quick games are claimed in whole pairs, enough for about `CHUNK_SECONDS`. Slow games are claimed
    singly, so that none waits for a busy worker while another worker is idle.
    """
    if not games or seconds > LAST_START_SECONDS * games:
        return 1
    pairs = round(CHUNK_SECONDS * games / max(seconds, 1e-6) / 2)
    return min(2 * max(pairs, 1), GROWTH * games if games > 1 else 2, MAX_CHUNK)


class Chunk:
    """The state of one lease's games: waiting, in play, or ended but not yet reported.

    Two threads use it. The worker's main thread plays the games, and the watcher's thread renews
    the lease and sends overdue results.
    """

    def __init__(self, lease: Lease, source: JobSource) -> None:
        self.lease, self.source = lease, source
        self.began = time.monotonic()
        self.playing: Game | None = None
        self.is_lost = False
        """Whether the game in play was aborted or given to another worker."""
        self._waiting = deque(lease.games)
        self._endings: dict[int, Ending] = {}
        self._unsent_since = 0.0
        self._state_lock, self._send_lock = threading.Lock(), threading.Lock()

    def next_game(self) -> Game | None:
        """Mark the next waiting game as in play and return it, or return None if none is left."""
        with self._state_lock:
            self.playing = self._waiting.popleft() if self._waiting else None
            self.is_lost = False
            return self.playing

    def end(self, ending: Ending) -> None:
        """Record how the game in play has ended. The ending is reported later, by `send`."""
        with self._state_lock:
            assert self.playing
            self._add(self.playing, ending)
            self.playing = None

    def give_back(self) -> None:
        """Mark all games that have not begun as unplayed, so that `send` hands them back."""
        with self._state_lock:
            while self._waiting:
                self._add(self._waiting.popleft(), None)

    def unsettled(self) -> list[int]:
        """Return the IDs of the matches that are not settled yet, with the one in play first."""
        with self._state_lock:
            games = [self.playing, *self._waiting]
            return [*(game.match for game in games if game), *self._endings]

    def lose(self, matches: set[int]) -> None:
        """Drop the waiting games among `matches`, which the lease has lost.

        Set `is_lost` if the game in play is among them.
        """
        with self._state_lock:
            self._waiting = deque(game for game in self._waiting if game.match not in matches)
            self.is_lost |= bool(self.playing and self.playing.match in matches)

    def give_back_if_late(self) -> None:
        """Call `give_back` if the lease is older than `LAST_START_SECONDS`."""
        if time.monotonic() > self.began + LAST_START_SECONDS:
            self.give_back()

    def seconds_to_report(self) -> float:
        """Return the seconds until the unsent endings are due, or infinity if there are none."""
        if not self._endings:
            return math.inf
        return self._unsent_since + REPORT_SECONDS - time.monotonic()

    def send(self) -> None:
        """Report all unsent endings to the source, retrying for as long as it is down.

        A game whose report the source refuses is reported as `Failed` instead. Raise
        SourceDownError if the source turns this worker away, or stays down while the worker is
        stopping.
        """
        with self._send_lock:
            endings = self._unsent()
            try:
                self._settle(endings)
            except ArenaError:
                # One refused report must not lose the others, so each is sent by itself.
                for match, ending in endings.items():
                    self._settle_alone(match, ending)

    def try_to_send(self) -> None:
        """Try once to report the unsent endings, unless another thread is already sending.

        Errors from the source are raised, and the endings then stay unsent.
        """
        if self._send_lock.acquire(blocking=False):
            try:
                self._settle(self._unsent(), insist=False)
            finally:
                self._send_lock.release()

    def _add(self, game: Game, ending: Ending) -> None:
        if not self._endings:
            self._unsent_since = time.monotonic()
        self._endings[game.match] = ending

    def _unsent(self) -> dict[int, Ending]:
        with self._state_lock:
            return dict(self._endings)

    def _settle(self, endings: dict[int, Ending], *, insist: bool = True) -> None:
        """Send `endings` to the source, and remove them from the unsent ones."""
        if endings:
            began = time.monotonic()
            more_to_come = bool(self.playing or self._waiting)
            self.source.settle(self.lease, endings, more_to_come=more_to_come, insist=insist)
            with self._state_lock:
                self._endings = {
                    match: ending for match, ending in self._endings.items() if match not in endings
                }
                self._unsent_since = began

    def _settle_alone(self, match: int, ending: Ending) -> None:
        """Send one game's ending. If the source refuses it, report the game as `Failed`."""
        try:
            self._settle({match: ending})
        except ArenaError as error:
            self._settle({match: Failed(str(error))})
