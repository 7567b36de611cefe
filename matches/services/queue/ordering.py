"""The one order in which work is handed out.

Higher priorities go first. Among equals it is the run with the fewest games in play, and then the
one that has had the least of the workers' time. A worker process stays with a run for a turn, so
that it need not start other engines for each game, and it plays both games of a pair.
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
# A run that could not be played for a while makes up for no more of the workers' time than this.
MAX_ARREARS_SECONDS = 600


@dataclass
class Turn:
    """What one worker process has been playing."""

    run: int | None = None
    slot: int | None = None
    games: int = 0
    since: float = 0.0

    @property
    def goes_on(self) -> bool:
        return self.games < TURN_GAMES and time.time() < self.since + TURN_SECONDS

    @property
    def second_slot(self) -> int | None:
        """The slot of the second game of the pair that this worker has just begun."""
        return None if self.slot is None or self.slot % 2 else self.slot + 1

    def take(self, matches: Sequence[Match]) -> None:
        first = matches[0]
        ends_pair = (first.run_id, first.slot) == (self.run, self.second_slot or -1)
        if first.run_id != self.run or not (self.goes_on or ends_pair):
            self.run, self.games, self.since = first.run_id, 0, time.time()
        self.slot, self.games = matches[-1].slot, self.games + len(matches)


def in_order(waiting: Sequence[Waiting], turn: Turn | None) -> list[Waiting]:
    """Sort `waiting`, which comes oldest first."""
    if len({one.run for one in waiting}) < 2:
        return list(waiting)
    playing = Counter(queue.games_in_play())
    priorities, used = _priorities(waiting), _seconds_used(waiting)

    def place(one: Waiting) -> tuple[float, ...]:
        stays = turn is not None and turn.run == one.run and turn.goes_on
        return -priorities[one], not stays, playing[one.run], used[one.run]

    return sorted(waiting, key=place)


def _priorities(waiting: Sequence[Waiting]) -> dict[Waiting, int]:
    """A rated batch holds up every rated run of its pool, so it is as urgent as any of them."""
    found = {one: one.priority or 0 for one in waiting}
    if rated := [one for one in waiting if one.rated]:
        runs = Run.objects.filter(status=Run.Status.ACTIVE, rated=True).order_by()
        highest = dict(runs.values_list("pool").annotate(Max("priority")))
        for one in rated:
            found[one] = max(found[one], highest.get(one.pool, found[one]))
    return found


def _seconds_used(waiting: Sequence[Waiting]) -> defaultdict[int | None, float]:
    """A run that joins its equals starts level with the one that is furthest behind."""
    equals: defaultdict[int | None, dict[int, float | None]] = defaultdict(dict)
    for one in waiting:
        if one.run:
            equals[one.priority][one.run] = one.seconds_used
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
