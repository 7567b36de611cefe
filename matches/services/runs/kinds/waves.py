"""The plain run: a number of games, which matchmaking pairs one wave (batch) at a time."""

from dataclasses import replace
from itertools import chain

from matches.services.ledger import batches, matchmaking
from matches.services.ledger.group_conditions import GroupConditions
from matches.services.ledger.matchmaking import GamesRequest, Pair
from matches.services.runs.in_waves import InWaves
from matches.services.runs.kinds import PoolState, RunSummary


class Waves(InWaves):
    """A run whose waves are paired by the matchmaking method in `run.strategy`."""

    _proposal: tuple[list[GamesRequest], list[list[Pair]], GroupConditions] | None = None
    """The requests, the pairs of each wave and the conditions that `prepare` left for `step`."""

    def prepare(self) -> None:
        if self.wants_batch():
            run, requests = self.run, self._requests()
            conditions = GroupConditions(run.pool, run.conditions)
            waves = matchmaking.propose_waves(run.pool, requests, run.left_out)
            if run.rated:
                batches.require_unchanged(list(chain(*waves)), missing_ok=True)
            self._proposal = requests, waves, conditions

    def step(self, pool: PoolState) -> bool:
        run = self.run
        if self.is_done(pool):
            self.finish()
            return True
        if not self.has_turn(pool):
            return False
        if not self._proposal:
            return True
        requests, proposed, conditions = self._proposal
        waves = matchmaking.refreshed(proposed, rated=run.rated, left_out=run.left_out)
        if waves is None or requests != self._requests():
            return True
        new = self.new_waves(len(waves), conditions, pool)
        run.note(*batches.open_batches(new, requests, waves)[1])
        # A rated run has nothing more to do until these waves are played.
        return not run.rated

    def summary(self) -> RunSummary:
        summary, overlap = super().summary(), " that overlap" if self.run.overlap else ""
        return replace(
            summary, order=f"{summary.order}, in waves of {self.run.batch_size}{overlap}"
        )

    def _requests(self) -> list[GamesRequest]:
        """Return a matchmaking request for each wave that the next step is to schedule."""
        run = self.run
        starts = range(run.scheduled, run.games, run.batch_size)[: self.waves_wanted]
        return [
            GamesRequest(
                games=min(run.batch_size, run.games - scheduled),
                engine=run.focus_id,
                strategy=run.strategy or None,
                seed=run.seed + wave,
                rated=run.rated,
                k_factor=run.k_factor,
            )
            for wave, scheduled in enumerate(starts, run.waves)
        ]


KIND = Waves
