"""Waves of pairs: one opening with both colours, for engines that the kind chooses.

Slots count through the whole run. A game that is void or aborted is played again in a later wave.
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
Wave = dict[int, Ids]
"""Pairs of engines, each by the first of its two slots."""


class PairedWaves(InWaves):
    """A wave has a pair for each worker slot."""

    conditions: GroupConditions | None = None
    """Set by `prepare`."""

    @property
    def wave_games(self) -> int:
        return 2 * self.run.batch_size

    @cached_property
    def players(self) -> dict[str, int]:
        """Those that could play when the step was prepared, with their caps."""
        eligible = self.run.pool.engines.eligible(rated=self.run.rated)
        return dict(eligible.exclude(pk__in=self.run.left_out).values_list("pk", "max_parallel"))

    def prepare_waves(self, waves: Sequence[Wave]) -> None:
        pairs = [pair for wave in waves for pair in wave.values()]
        self.conditions = GroupConditions(self.run.pool, self.run.conditions)
        self._engines = Engine.objects.in_bulk({id for pair in pairs for id in pair})
        if self.run.rated:
            artifacts.require_unchanged(self._engines.values(), missing_ok=True)

    def place(self, waves: list[Wave], slot: int, pair: Ids) -> bool:
        """Add a pair to the last wave, or else to a further one. False if there is no room."""
        if not waves or not self._fits(waves[-1].values(), pair):
            if len(waves) == self.waves_wanted:
                return False
            waves.append({})
        waves[-1][slot] = pair
        return True

    def _fits(self, wave: Collection[Ids], pair: Ids) -> bool:
        """Return whether a wave has room for a pair. It is never split, even for a cap of 1."""
        if len(wave) >= self.run.batch_size:
            return False
        capped = filter(self.cap, pair)
        return all(sum(id in earlier for earlier in wave) < self.cap(id) for id in capped)

    def cap(self, engine_id: str) -> int:
        """In pairs. 0 is no cap."""
        games = self.players[engine_id]
        return games and max(games // 2, 1)

    def deal(self, batch: Batch, matches: Sequence[Match]) -> None:
        raise NotImplementedError

    def open_waves(self, plan: Plan, waves: Sequence[Wave], pool: PoolState) -> bool:
        """Schedule these waves. The first also has the games that are to be played again.

        False if an engine may not play any more, so that the step must be prepared again.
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
        self.deal(new_batches[0], new)
        drafts = list(zip(new_batches, own, strict=True))
        run.note(*batches.save(drafts, rated=run.rated, k=run.k_factor))
        run.refresh_from_db(fields=["scheduled"])
        return True

    def _replays(self, plan: Plan) -> list[Match]:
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
        # The games of an engine that was removed are gone without a trace.
        plan.dropped = plan.slots - run.scheduled - len(replays)
        return replays
