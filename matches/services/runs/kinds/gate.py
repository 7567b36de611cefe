"""A comparison with the champion, whose last verdict moves the candidate's Elo and the title."""

from matches.models import Gate
from matches.rating import elo
from matches.rating import gate as rules
from matches.services.ledger import closing
from matches.services.runs import rating_games
from matches.services.runs.kinds.compare import ComparisonRun
from registry.models import Pool
from registry.services import pools


class GateRun(ComparisonRun):
    model = Gate

    def settle(self, gate: Gate, verdict: rules.Verdict) -> None:
        if verdict.name != rules.INCONCLUSIVE:
            win_rate = gate.score.win_rate or 0.0
            delta = elo.change(gate.elo_before, gate.champion_elo, win_rate, gate.batch.k_factor)
            [change] = closing.change_ratings(gate.batch, {gate.candidate_id: delta})
            gate.elo_after = change.rating_after
        if verdict.name == rules.PASSED:
            gate.reason += f" {_settle_title(gate, gate.batch.pool)}"
            if gate.rating_games and not self.run.manual:
                gate.rating_run = self.successor = rating_games.start(gate)


KIND = GateRun


def _settle_title(gate: Gate, pool: Pool) -> str:
    """For a gate that has passed. Returns what became of the title."""
    if pool.champion_id in (None, gate.champion_id):
        pools.crown(pool, gate.candidate, f"Won gate {gate.pk} against {gate.champion_id}")
        gate.crowned = True
        return f"{gate.candidate_id} is the champion of pool {pool}."
    if pool.champion_id == gate.candidate_id:
        return f"{gate.candidate_id} holds the title already."
    gate.overtaken = gate.for_title
    return f"The title does not move: {pool.champion_id} holds it, not {gate.champion_id}."
