"""Waves of pairs: one opening with both colours, for engines that the kind chooses.

Slots count through the whole run. A game that is void or aborted is played again in a later wave.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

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

    def prepare_pairs(self, pairs: Collection[Ids]) -> None:
        self.conditions = GroupConditions(self.run.pool, self.run.conditions)
        self._engines = Engine.objects.in_bulk({id for pair in pairs for id in pair})
        if self.run.rated:
            artifacts.require_unchanged(self._engines.values(), missing_ok=True)

    def fits(self, wave: Sequence[Ids], pair: Ids) -> bool:
        """Whether the caps leave room for it. A pair is never split, even for a cap of 1."""
        pairs = Counter(id for earlier in wave for id in earlier)
        return all(pairs[id] < self.cap(id) or not self.cap(id) for id in pair)

    def cap(self, engine_id: str) -> int:
        """In pairs. 0 is no cap."""
        games = self.players[engine_id]
        return games and max(games // 2, 1)

    def deal(self, batch: Batch, matches: Sequence[Match]) -> None:
        raise NotImplementedError

    def open_wave(self, plan: Plan, numbered: dict[int, Ids], pool: PoolState) -> bool:
        """With the games to be played again, and these pairs in their first slots.

        False if an engine may not play any more, so that the step must be prepared again.
        """
        run, engines = self.run, self._engines
        if not engines.keys() >= {id for pair in numbered.values() for id in pair}:
            return False
        proposed = [(engines[one], engines[other]) for one, other in numbered.values()]
        pairs = matchmaking.refreshed(proposed, rated=run.rated, left_out=run.left_out)
        if pairs is None or not self.conditions:
            return False
        again, new = self._replays(plan), []
        for first, pair in zip(numbered, pairs, strict=True):
            for slot, match in enumerate(slots.draft_pairs([pair]), first):
                match.slot = slot
                new.append(match)
        if again or new:
            batch = self.new_wave(self.conditions, pool)
            run.note(*batches.save_for(batch, again + new, rated=run.rated, k=run.k_factor))
            self.deal(batch, new)
            batches.add(batch, again + new)
            run.refresh_from_db(fields=["booked"])
        return True

    def _replays(self, plan: Plan) -> list[Match]:
        run = self.run
        if run.booked >= plan.slots - plan.dropped:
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
        plan.dropped = plan.slots - run.booked - len(replays)
        return replays
