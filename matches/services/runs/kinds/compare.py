"""Two engines' pairs, stage by stage, until a stopping rule gives the verdict."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from matches.models import Batch, Comparison, EventType, Gate, Match
from matches.rating import gate as rules
from matches.selectors import verdicts
from matches.services.ledger import closing
from matches.services.runs import faults, judging, slots, stages, unread_options
from matches.services.runs.kinds import PoolState, RunKind, Summary
from registry.conditions import as_flags
from registry.errors import ArenaError
from registry.inputs.text import count


class ComparisonRun(RunKind):
    keeps_score = True
    model: type[Gate] = Comparison

    def read(self) -> Gate:
        """Its row, as it is now."""
        gate = self._row()
        [gate.batch] = Batch.objects.rows_with("id", gate.batch_id)
        gate.batch.pool = self.run.pool
        return gate

    def _row(self) -> Gate:
        [gate] = self.model.objects.rows_with("run_id", self.run.pk)
        gate.run = self.run
        return gate

    def is_due(self, pool: PoolState) -> bool:
        if not pool.batches_of(self.run):
            return False
        gate = self._row()
        return (
            bool(slots.pair(gate.batch_ids, gate.score.games))
            or Match.objects.any_emptied(gate.batch_id)
            or _wants_more(gate)
        )

    def step(self, pool: PoolState) -> bool:  # noqa: ARG002
        gate = self.read()
        if gate.batch.status != Batch.Status.OPEN:
            return False
        refilled, hopeless = slots.refill(gate.batch)
        if any(slot < gate.score.games for slot in refilled):
            gate.score, gate.trace = rules.Score(), []
        # Counting stops at such a slot, however well the games after it go.
        trouble = faults.of_slot(hopeless[0]) if hopeless else None
        verdict = None
        try:
            if gate.score.games < unread_options.FIRST_GAMES:
                _require_options_read(gate, gate.games)
            if verdict := judging.count_pairs(gate):
                _require_options_read(gate, gate.score.games)
            elif _wants_more(gate):
                _grow(gate)
        except ArenaError as error:
            verdict, trouble = None, error.notice
        if verdict and verdict.name == rules.PASSED and gate.next_stages:
            _next_stage(gate, verdict)
        elif verdict:
            self._conclude(gate, verdict)
        else:
            Gate.objects.update_rows([gate], "counted", "trace", "slots")
            if trouble:
                self.fail(trouble)
        return False

    def stop_now(self, why: str) -> None:
        gate, verdict = self.read(), None
        with suppress(ArenaError):
            verdict = judging.count_pairs(gate)
            if not verdict:
                # Short games are too many among these, so they count but decide nothing.
                slots.close_gaps(gate.batch_id, gate.score.games)
                while judging.count_pairs(gate):
                    pass
        if not verdict or (verdict.name == rules.PASSED and gate.next_stages):
            only_counts = isinstance(gate.rule, rules.CountRule)
            verdict = rules.Verdict("" if only_counts else rules.INCONCLUSIVE, why)
        try:
            _require_options_read(gate, gate.score.games)
        except ArenaError as error:
            verdict = rules.Verdict(rules.INCONCLUSIVE, f"{error} {why}")
        self._conclude(gate, verdict)

    def abort(self, reason: str) -> None:
        super().abort(reason)
        gate = self.read()
        gate.reason = f"Aborted. {self.run.message}".strip()
        gate.save(update_fields=["reason"])
        EventType.GATE_ABORTED.log(gate, verdicts.players(gate), reason=reason)

    def can_go_on(self) -> bool:
        return False

    def played_limit(self) -> dict[str, Any]:
        gate = self._row()
        return gate.played_limit(gate.stage)

    def summary(self) -> Summary:
        gate = self.read()
        return Summary(
            gate,
            verdicts.players(gate) + ("" if gate.is_aborted else f": {verdicts.tally(gate.score)}"),
            score=verdicts.status(gate),
            counted=gate.score.games,
            nearness=verdicts.nearness(gate),
            report=verdicts.report(gate),
            verdict=gate.outcome,
            outcome=gate.outcome,
        )

    def settle(self, gate: Gate, verdict: rules.Verdict) -> None:
        """What else follows from the verdict, which the gate has by now."""

    def _conclude(self, gate: Gate, verdict: rules.Verdict) -> None:
        """All in the caller's transaction."""
        _close_batch(gate, verdict)
        names = (rules.PASSED, rules.FAILED, rules.INCONCLUSIVE)
        gate.verdict = dict(zip(names, gate.VERDICTS, strict=True)).get(verdict.name, "")
        gate.reason, gate.elo_after = f"{verdict.reason} {verdicts.forfeits(gate)}", gate.elo_before
        self.settle(gate, verdict)
        gate.save()
        self.finish()
        EventType.VERDICT.log(
            gate, f"{gate.candidate_id} {gate.outcome}".strip(), reason=gate.reason
        )


KIND = ComparisonRun


def _require_options_read(gate: Gate, games: int) -> None:
    if gate.alteration:
        unread_options.require_read(gate.batch_ids, games)


def _wants_more(gate: Gate) -> bool:
    if not gate.run.is_active or not (pairs := stages.pairs_ahead(gate)):
        return False
    # Each worker has the second game of its pair waiting, which is not for the others.
    wanted = pairs if gate.run.manual else max(pairs, 2 * gate.run.batch_size)
    return not Match.objects.has_scheduled([gate.batch_id], wanted)


def _grow(gate: Gate) -> None:
    disabled = [engine for engine in (gate.candidate, gate.champion) if not engine.enabled]
    if not disabled:
        stages.schedule_pairs(gate)
    elif not gate.batch.matches.unfinished().exists():
        disabled[0].require_eligible(rated=True)


def _close_batch(gate: Gate, verdict: rules.Verdict) -> None:
    if verdict.name == rules.PASSED:
        for batch in (*Batch.objects.filter(pk__in=gate.earlier_batches), gate.batch):
            closing.keep_out_of_fit(batch)
    closing.end_test_batch(gate.batch, f"the {gate._meta.verbose_name} needed no more games")


def _next_stage(gate: Gate, verdict: rules.Verdict) -> None:
    _close_batch(gate, verdict)
    number, coming = gate.stage_number, gate.stages[gate.stage_number :]
    limit = as_flags(gate.played_limit(coming[0])) or verdicts.unlimited(gate)
    gate.run.note(
        f"Stage {number} of {number + len(coming)} has passed, after "
        f"{count(gate.score.games, 'game')}. {verdict.reason} Stage {number + 1} plays at "
        f"{limit}: {coming[0].rule.describe()}."
    )
    gate.passed_stages.append(replace(gate.stage, verdict=rules.PASSED).stored())
    stages.begin(gate, coming, gate.batch.k_factor)
    gate.save()
