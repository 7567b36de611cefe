"""The order in which runs get workers. Every claim uses it.

Runs with a higher priority go first. Among equal priorities, the run with the fewest games in play
goes first, and then the run that has used the least worker time. A worker process stays with one
run for a turn, so that it need not start other engines for each game. It also plays both games of a
pair.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Max

from matches.models import Match, Run, queue
from matches.models.queue import Waiting

TURN_GAMES = 8
TURN_SECONDS = 30
MAX_ARREARS_SECONDS = 600
"""Limits how much worker time a run may catch up on after it could not be played for a while."""


@dataclass
class Turn:
    """A worker process's stay with one run, which lasts for `TURN_GAMES` or `TURN_SECONDS`."""

    run: int | None = None
    slot: int | None = None
    """The slot of the last match that the worker claimed, if that match is part of a pair."""
    games: int = 0
    """How many games the worker has claimed in this turn."""
    since: float = 0.0
    """When the turn began, in seconds since the epoch."""

    @property
    def continues(self) -> bool:
        """Whether the turn has both games and time left."""
        return self.games < TURN_GAMES and time.time() < self.since + TURN_SECONDS

    @property
    def second_slot(self) -> int | None:
        """The slot of the second game of the pair that the worker has just begun, or None."""
        return None if self.slot is None or self.slot % 2 else self.slot + 1

    def take(self, matches: Sequence[Match]) -> None:
        """Record that the worker has claimed `matches`.

        A new turn begins if they are of another run, or if this turn is over and they do not finish
        its last pair.
        """
        first = matches[0]
        ends_pair = (first.run_id, first.slot) == (self.run, self.second_slot or -1)
        if first.run_id != self.run or not (self.continues or ends_pair):
            self.run, self.games, self.since = first.run_id, 0, time.time()
        self.slot, self.games = matches[-1].slot, self.games + len(matches)


def in_order(waiting: Sequence[Waiting], turn: Turn | None) -> list[Waiting]:
    """Return the `waiting` runs in the order in which a worker should try them.

    `waiting` must be sorted oldest first, which breaks ties. While `turn` continues, its run comes
    first among those of equal priority. This may update a run's stored `seconds_used`.
    """
    if len({entry.run for entry in waiting}) < 2:
        return list(waiting)
    playing = Counter(queue.games_in_play())
    priorities, used = _priorities(waiting), _seconds_used(waiting)

    def sort_key(entry: Waiting) -> tuple[float, ...]:
        stays = turn is not None and turn.run == entry.run and turn.continues
        return -priorities[entry], not stays, playing[entry.run], used[entry.run]

    return sorted(waiting, key=sort_key)


def _priorities(waiting: Sequence[Waiting]) -> dict[Waiting, int]:
    """Return the effective priority of each waiting run.

    A rated batch blocks every other rated run of its pool, so it takes the highest of their
    priorities.
    """
    found = {entry: entry.priority or 0 for entry in waiting}
    if rated := [entry for entry in waiting if entry.rated]:
        runs = Run.objects.filter(status=Run.Status.ACTIVE, rated=True).order_by()
        highest = dict(runs.values_list("pool").annotate(Max("priority")))
        for entry in rated:
            found[entry] = max(found[entry], highest.get(entry.pool, found[entry]))
    return found


def _seconds_used(waiting: Sequence[Waiting]) -> defaultdict[int | None, float]:
    """Return the worker time that each waiting run counts as having used, by run ID.

    A run that is new among those of its priority starts level with the one that has used the least,
    but at most `MAX_ARREARS_SECONDS` behind the one that has used the most. A run that has fallen
    far behind is raised to the same level. Both changes are saved.
    """
    equals: defaultdict[int | None, dict[int, float | None]] = defaultdict(dict)
    for entry in waiting:
        if entry.run:
            equals[entry.priority][entry.run] = entry.seconds_used
    used: defaultdict[int | None, float] = defaultdict(float)
    for runs in equals.values():
        known = [seconds for seconds in runs.values() if seconds is not None] or [0.0]
        floor = max(min(known), max(known) - MAX_ARREARS_SECONDS)
        for run, seconds in runs.items():
            if seconds is None or seconds < floor - MAX_ARREARS_SECONDS:
                Run.objects.filter(pk=run).update(seconds_used=floor)
                used[run] = floor
            else:
                used[run] = seconds
    return used
