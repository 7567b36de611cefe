"""The gate: a test of a candidate against the champion, which can move Elo and the title."""

from typing import ClassVar

from matches.experiments.base import FAILED, INCONCLUSIVE, PASSED, Verdict
from matches.experiments.requests import ExperimentRequest
from matches.experiments.strength_requests import GateRequest
from matches.models import Gate, Run, Stage
from matches.rating import elo
from matches.services.ledger import closing, k_factor
from matches.services.runs import earlier_gates, lifecycle, rating_games
from matches.services.runs.driver import Plan
from matches.services.runs.kinds.compare import ComparisonRun
from registry.conditions import search_limit
from registry.errors import ConflictError, InvalidError, Remedy
from registry.models import Engine, Pool
from registry.services import builds, pools


class GateRun(ComparisonRun):
    """A comparison whose verdict changes the candidate's Elo, and may make it the champion."""

    VERDICTS: ClassVar = {PASSED: Run.Verdict.PROMOTED.value, FAILED: Run.Verdict.REJECTED.value}

    @classmethod
    def players(cls, request: ExperimentRequest) -> list[Engine]:
        """Return the candidate and its opponent, which is the pool's champion by default."""
        assert isinstance(request, GateRequest)
        k_factor.require_valid(request.k_factor)
        candidate = Engine.objects.named(request.candidate)
        if not (opponent_id := request.against or candidate.pool.champion_id):
            raise ConflictError(
                f"Pool {candidate.pool} has no champion.",
                Remedy("name an opponent", "field", name="against"),
                Remedy("appoint one", "update_pool", pool=candidate.pool, flags="--champion ID"),
            )
        engines = [candidate, opponent := Engine.objects.named(opponent_id)]
        # A repeated request gets its decided gate back even if an engine has since been disabled.
        if not (candidate.command and opponent.command and earlier_gates.has_verdict(candidate)):
            for engine in engines:
                engine.require_eligible(rated=True)
        # Without a named opponent, the champion may be repeating the request for the gate that it
        # won. But an author with uncommitted changes means to test those changes, and they would
        # not be in the engine that plays.
        if candidate == opponent and (builds.uncommitted(candidate) or request.against):
            raise _against_itself(candidate, builds.uncommitted(candidate))
        return engines

    @classmethod
    def require_meaningful(cls, plan: Plan, stage: Stage) -> None:
        """Accept any stage. `earlier` refuses identical sides, unless an earlier gate is found."""

    @classmethod
    def earlier(cls, plan: Plan) -> Run | None:
        """Return the earlier gate that `plan` asks for again, or None.

        Raise `InvalidError` if there is no such gate and the candidate is its own opponent.
        """
        candidate, opponent = plan.engines
        found = earlier_gates.find(plan.request, candidate, opponent, plan.stages)
        if not found and candidate == opponent:
            raise _against_itself(candidate)
        return found

    def begin(self, plan: Plan) -> None:
        """Store the two sides, whether the gate is for the title, and its rating settings."""
        super().begin(plan)
        run, gate, pool = self.run, self.run.gate, self.run.pool
        adopt = bool(search_limit(plan.given))
        run.notes += lifecycle.rated_notes(pool, run.conditions, adopt_limit=adopt)
        gate.for_title = not pool.champion_id or pool.reigns.filter(engine=gate.base).exists()
        if gate.for_title and pool.champion_id not in (None, gate.new_id, gate.base_id):
            lost = f"{gate.base} has lost the title to {pool.champion_id}"
            run.notes.append(f"{lost}, so a pass cannot win it.")
        gate.rating_games, run.k_factor = not plan.request.no_rating_games, plan.request.k_factor
        gate.save()
        run.save(update_fields=["notes", "k_factor"])

    def settle(self, verdict: Verdict) -> None:
        """Change the candidate's Elo, unless the verdict is inconclusive.

        After a pass, also move the title if the candidate has won it, and start the fresh games
        that rate the candidate, unless the gate is manual or was asked for without them.
        """
        super().settle(verdict)
        run, gate = self.run, self.run.gate
        if verdict.name != INCONCLUSIVE:
            win_rate, k = run.test.state.win_rate or 0.0, run.k_factor or elo.STANDARD_K
            delta = elo.change(gate.elo_before, gate.base_elo, win_rate, k)
            [change] = closing.change_ratings({gate.new_id: delta}, gate=run)
            gate.elo_after = change.rating_after
        if verdict.name == PASSED:
            run.reason += f" {_settle_title(gate, run.pool)}"
            if gate.rating_games and not run.manual:
                gate.rating_run = self.successor = rating_games.start(run)
        gate.save()


KIND = GateRun


def _against_itself(engine: Engine, uncommitted: str = "") -> InvalidError:
    """Return the error for gating `engine` against itself. `uncommitted` replaces its advice."""
    remedy = uncommitted or "Name another opponent."
    return InvalidError(f"{engine} cannot be gated against itself. {remedy}")


def _settle_title(gate: Gate, pool: Pool) -> str:
    """Crown the candidate of a passed gate, if its opponent holds the title or nobody does.

    Return a sentence that says who holds the title. The caller saves `gate`.
    """
    if pool.champion_id in (None, gate.base_id):
        pools.crown(pool, gate.new, f"Won gate {gate.pk} against {gate.base_id}")
        gate.crowned = True
        return f"{gate.new_id} is the champion of pool {pool}."
    if pool.champion_id == gate.new_id:
        return f"{gate.new_id} holds the title already."
    gate.overtaken = gate.for_title
    return f"The title does not move: {pool.champion_id} holds it, not {gate.base_id}."
