"""A number of games, paired a wave at a time by one of the three matchmaking methods."""

from dataclasses import replace

from matches.services.ledger import batches, matchmaking
from matches.services.ledger.group_conditions import GroupConditions
from matches.services.ledger.matchmaking import GamesRequest, Pair
from matches.services.runs.in_waves import InWaves
from matches.services.runs.kinds import PoolState, RunSummary


class Waves(InWaves):
    _proposal: tuple[GamesRequest, list[Pair], GroupConditions] | None = None

    def prepare(self) -> None:
        if self.wants_batch():
            run, request = self.run, self._request()
            conditions = GroupConditions(run.pool, run.conditions)
            pairs = matchmaking.propose(run.pool, request, run.left_out)
            if run.rated:
                batches.require_unchanged(pairs, missing_ok=True)
            self._proposal = request, pairs, conditions

    def step(self, pool: PoolState) -> bool:
        run = self.run
        if self.is_done(pool):
            self.finish()
            return True
        if not self.has_turn(pool):
            return False
        if not self._proposal:
            return True
        request, proposed, conditions = self._proposal
        pairs = matchmaking.refreshed(proposed, rated=run.rated, left_out=run.left_out)
        if pairs is None or request != self._request():
            return True
        _, notices = batches.open_batch(self.new_wave(conditions, pool), request, pairs)
        run.note(*notices)
        return True

    def summary(self) -> RunSummary:
        summary, overlap = super().summary(), " that overlap" if self.run.overlap else ""
        return replace(
            summary, order=f"{summary.order}, in waves of {self.run.batch_size}{overlap}"
        )

    def _request(self) -> GamesRequest:
        run = self.run
        return GamesRequest(
            games=min(run.batch_size, run.games - run.booked),
            engine=run.focus_id,
            strategy=run.strategy or None,
            seed=run.seed + run.waves,
            rated=run.rated,
            k_factor=run.k_factor,
        )


KIND = Waves
