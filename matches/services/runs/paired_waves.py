"""The base class for tournaments and rating runs, whose waves consist of pairs of games.

A pair is one opening, played with the colours swapped. Each game has a slot, which is its number in
the whole run. A void or aborted game is played again in a later wave, in the same slot.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice

from matches.models import Batch, Match
from matches.models.plans import Plan
from matches.services.ledger import batches, matchmaking
from matches.services.ledger.group_conditions import GroupConditions
from matches.services.runs import slots
from matches.services.runs.in_waves import InWaves
from matches.services.runs.kinds import PoolState
from registry.models import Engine
from registry.services import artifacts

Ids = tuple[str, str]
"""The IDs of the two engines that play a pair."""
Wave = dict[int, Ids]
"""The pairs of one wave, each keyed by the first of its two slots."""


class PairedWaves(InWaves):
    """A run whose waves have up to `run.batch_size` pairs, one for each worker process.

    A subclass chooses the pairs. Its `prepare` calls `place` and `prepare_waves`, and its `step`
    calls `open_waves`.
    """

    conditions: GroupConditions | None = None
    """The conditions of the next waves. `prepare_waves` sets them."""

    @property
    def wave_games(self) -> int:
        return 2 * self.run.batch_size

    @cached_property
    def players(self) -> dict[str, int]:
        """The engines that can play, as a map from ID to `max_parallel`. It is read only once."""
        eligible = self.run.pool.engines.eligible(rated=self.run.rated)
        return dict(eligible.exclude(pk__in=self.run.left_out).values_list("pk", "max_parallel"))

    def prepare_waves(self, waves: Sequence[Wave]) -> None:
        """Load the conditions and the engines for `open_waves`. Call this without a lock.

        For a rated run, raise if the files of any of those engines have changed.
        """
        pairs = [pair for wave in waves for pair in wave.values()]
        self.conditions = GroupConditions(self.run.pool, self.run.conditions)
        self._engines = Engine.objects.in_bulk({id for pair in pairs for id in pair})
        if self.run.rated:
            artifacts.require_unchanged(self._engines.values(), missing_ok=True)

    def place(self, waves: list[Wave], slot: int, pair: Ids) -> bool:
        """Add `pair` at `slot` to the last of `waves`, or to a new wave if it does not fit there.

        Return False, and add nothing, if that would make more than `waves_wanted` waves.
        """
        if not waves or not self._fits(waves[-1].values(), pair):
            if len(waves) == self.waves_wanted:
                return False
            waves.append({})
        waves[-1][slot] = pair
        return True

    def _fits(self, wave: Collection[Ids], pair: Ids) -> bool:
        """Return whether `wave` has room for `pair`, given its size and each engine's `cap`."""
        if len(wave) >= self.run.batch_size:
            return False
        capped = filter(self.cap, pair)
        return all(sum(id in earlier for earlier in wave) < self.cap(id) for id in capped)

    def cap(self, engine_id: str) -> int:
        """Return how many pairs of one wave the engine may play in, or 0 for no limit.

        A pair is never split, so an engine that is limited to one game at a time still gets a pair.
        """
        games = self.players[engine_id]
        return max(games // 2, 1) if games else 0

    def assign_openings(self, batch: Batch, matches: Sequence[Match]) -> None:
        """Set the opening of each of the unsaved `matches`. Every subclass must override this.

        `open_waves` calls it once with the new games of all its waves. `batch` is the first wave.
        """
        raise NotImplementedError

    def open_waves(self, plan: Plan, waves: Sequence[Wave], pool: PoolState) -> bool:
        """Save `waves` as batches of matches, with any replayed games added to the first.

        Return False, and save nothing, if an engine can no longer play as it was paired. The step
        must then be prepared again. The caller holds the pool's lock, and saves `plan`, the run's
        `Tournament` or `RatingPlan` row.
        """
        run, engines = self.run, self._engines
        if not engines.keys() >= {id for wave in waves for pair in wave.values() for id in pair}:
            return False
        proposed = [(engines[a], engines[b]) for wave in waves for a, b in wave.values()]
        pairs = matchmaking.refreshed([proposed], rated=run.rated, left_out=run.left_out)
        if pairs is None or not self.conditions:
            return False
        again, new = self._replays(plan), slots.draft_pairs(pairs[0])
        if not again and not new:
            return True
        remaining = iter(new)
        own = [list(islice(remaining, 2 * len(wave))) for wave in waves] or [[]]
        for index, first in enumerate(slot for wave in waves for slot in wave):
            new[2 * index].slot, new[2 * index + 1].slot = first, first + 1
        own[0] = again + own[0]
        new_batches = self.new_waves(len(own), self.conditions, pool)
        self.assign_openings(new_batches[0], new)
        drafts = list(zip(new_batches, own, strict=True))
        run.note(*batches.save(drafts, rated=run.rated, k=run.k_factor))
        run.refresh_from_db(fields=["scheduled"])
        return True

    def _replays(self, plan: Plan) -> list[Match]:
        """Return unsaved replays of the run's void and aborted games, and update `plan.dropped`.

        A game is dropped instead if it was its slot's third void, or if either engine cannot play.
        Either way, the old game loses its slot, and that change is saved.
        """
        run = self.run
        if run.scheduled >= plan.slots - plan.dropped:
            return []
        emptied = run.matches.filter(status__in=Match.TAKEN_OUT).exclude(slot=None)
        gone, again = emptied.select_related("white", "black").locked(), []
        for match in gone:
            if slots.is_last_void(match):
                run.note(f"{match} was the third void game in its place, which stays empty.")
            elif match.white_id in self.players and match.black_id in self.players:
                again.append(match)
        replays = slots.replays(again)
        emptied.update(slot=None)
        # This is derived from the totals, because the games of a removed engine have been deleted.
        plan.dropped = plan.slots - run.scheduled - len(replays)
        return replays
