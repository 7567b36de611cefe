"""The tournament: a round robin or a gauntlet.

In each round, every pairing plays the round's opening twice, with the colours swapped.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from matches.models import Batch, Match, Tournament
from matches.pairing import round_robin
from matches.services.ledger import openings
from matches.services.runs.kinds import PoolState, RunSummary
from matches.services.runs.paired_waves import PairedWaves, Wave
from registry.errors import ConflictError
from registry.inputs.text import count
from registry.models import Engine

# A step skips at most this many pairings of engines that cannot play, which bounds its work.
MOST_SKIPPED = 10_000


class TournamentRun(PairedWaves):
    """A run that plays a tournament's pairings in a fixed order, a wave at a time."""

    _waves: list[Wave]
    _slots: tuple[int, int] | None = None
    """The first slot of the prepared waves, and the slot after their last."""

    def prepare(self) -> None:
        """Fill the next waves with the next pairings, skipping engines that cannot play."""
        if not self.wants_batch():
            return
        plan = Tournament.objects.get(run=self.run)
        self._require_players(plan)
        self._waves, slot, size = [], plan.slots, _round_games(plan)
        games = self.waves_wanted * self.wave_games
        while slot < min(size * plan.rounds, plan.slots + games + 2 * MOST_SKIPPED):
            places = round_robin.pairing(
                len(plan.engines), slot % size // 2, gauntlet=plan.gauntlet
            )
            pair = (plan.engines[places[0]], plan.engines[places[1]])
            if set(pair) <= self.players.keys() and not self.place(self._waves, slot, pair):
                break
            slot += 2
        self._slots = plan.slots, slot
        self.prepare_waves(self._waves)

    def step(self, pool: PoolState) -> bool:
        run = self.run
        if self.is_done(pool):
            self.finish()
            return True
        if not self.has_turn(pool):
            return False
        self._plan = plan = Tournament.objects.get(run=run)
        if not self._slots or self._slots[0] != plan.slots:
            return True
        if self.open_waves(plan, self._waves, pool):
            plan.slots = self._slots[1]
            plan.dropped = plan.slots - run.scheduled
            plan.save(update_fields=["slots", "dropped"])
            run.games = _round_games(plan) * plan.rounds - plan.dropped
            run.save(update_fields=["games"])
            if plan.dropped and (out := sorted(set(plan.engines) - self.players.keys())):
                run.note(f"The games of {', '.join(out[:10])} are skipped, as they cannot play.")
        return True

    def assign_openings(self, batch: Batch, matches: Sequence[Match]) -> None:
        """Give each of the `matches` the opening of its round."""
        size = _round_games(self._plan)
        for number, own in groupby(matches, lambda match: (match.slot or 0) // size):
            openings.assign_round(batch, list(own), number)

    def can_continue(self) -> bool:
        plan = Tournament.objects.get(run=self.run)
        return self.run.focus_id not in self.run.left_out and len(self._present(plan)) >= 2

    def summary(self) -> RunSummary:
        plan, summary = Tournament.objects.get(run=self.run), super().summary()
        size = count(len(plan.engines), "engine")
        what = f"gauntlet of {plan.engines[0]}" if plan.gauntlet else f"round robin of {size}"
        order = f"{summary.order} {what}, {count(plan.rounds, 'round')}"
        return replace(summary, headline=order.capitalize()[0] + order[1:], order=order)

    def _present(self, plan: Tournament) -> set[str]:
        """Return the IDs of the tournament's engines that can play."""
        return self.players.keys() & set(plan.engines)

    def _require_players(self, plan: Tournament) -> None:
        if plan.gauntlet:
            Engine.objects.named(plan.engines[0]).require_eligible(rated=self.run.rated)
        if len(self._present(plan)) < 2:
            raise ConflictError("Fewer than two of the tournament's engines can play.")


KIND = TournamentRun


def _round_games(plan: Tournament) -> int:
    """Return how many games one round has."""
    return 2 * round_robin.size(len(plan.engines), gauntlet=plan.gauntlet)
