"""A candidate's pairs against the champion, until a stopping rule gives the verdict."""

from matches.models import Batch, EventType, Gate, Match, Run
from matches.rating import elo
from matches.rating import gate as rules
from matches.services.ledger import closing
from matches.services.runs import faults, judging, slots
from matches.services.runs.kinds import PoolState, RunKind, Summary
from registry.errors import ArenaError, Notice
from registry.models import Pool
from registry.services import pools
from registry.text import count

MIN_PAIRS_AHEAD = 4
USUAL_SPRT_PAIRS = 500


class GateRun(RunKind):
    keeps_score = True

    def is_due(self, pool: PoolState) -> bool:
        if not pool.batches_of(self.run):
            return False
        gate = self.run.gate
        counted = gate.score.games
        next_pair = Match.objects.filter(batch=gate.batch_id, slot__in=(counted, counted + 1))
        return (
            next_pair.valid().count() == 2
            or slots.emptied(gate.batch_id).exists()
            or _wants_more(gate)
        )

    def step(self) -> bool:
        gate = Gate.objects.select_related("batch", "candidate", "champion").get(run=self.run)
        if gate.batch.status != Batch.Status.OPEN:
            return False
        gate.run, gate.batch.pool = self.run, self.run.pool
        refilled, hopeless = slots.refill(gate.batch)
        if any(slot < gate.score.games for slot in refilled):
            gate.score, gate.trace = rules.Score(), []
        if hopeless:
            # Counting stops at that slot, however well the games after it go.
            self.fail(
                Notice(f"One of its games was void three times. {faults.cause(hopeless[0].pk)}")
            )
        try:
            if verdict := judging.count_pairs(gate):
                _conclude(gate, verdict)
            elif _wants_more(gate):
                _grow(gate)
        except ArenaError as error:
            self.fail(error.notice)
        gate.save()
        return False

    def abort(self, reason: str) -> None:
        super().abort(reason)
        gate = self.run.gate
        gate.reason = f"Aborted. {self.run.message}".strip()
        gate.save(update_fields=["reason"])
        EventType.GATE_ABORTED.log(gate, _players(gate), reason=reason)

    def summary(self) -> Summary:
        gate = self.run.gate
        score, found, test = gate.score, gate.estimate, gate.rule.sprt
        parts, nearness = [f"+{score.wins} ={score.draws} -{score.losses}"], ""
        if found and score.win_rate is not None:
            parts.append(f"{score.win_rate:.1%}  Elo {found.elo:+.1f} {found.interval()}")
            parts.append(f"pairs {list(score.pentanomial)}")
        if test:
            parts.append(f"LLR {score.llr or 0:.2f} in ({test.lower:.2f}, {test.upper:.2f})")
            nearness = f"LLR {score.llr or 0:.2f} between {test.lower:.2f} and {test.upper:.2f}"
        report = [f"{gate}: {_players(gate)} ({gate.describe_rule()})", "  ".join(parts)]
        if gate.reason:
            report.append(f"{gate.verdict.title()}. {gate.reason}" if gate.verdict else gate.reason)
        if gate.elo_after is not None and gate.verdict != rules.INCONCLUSIVE:
            report.append(f"{gate.candidate_id}: Elo {gate.elo_before:.1f} -> {gate.elo_after:.1f}")
        headline = f"{_players(gate)}: {parts[0]}"
        outcome = "overtaken" if gate.overtaken else gate.verdict
        return Summary(
            gate,
            headline,
            score=report[1],
            counted=score.games,
            nearness=nearness,
            report=report,
            outcome=outcome,
        )


KIND = GateRun


def schedule_pairs(gate: Gate) -> None:
    """The caller saves the gate."""
    pairs = _pairs_ahead(gate)
    slots.add_pairs(gate.batch, (gate.candidate, gate.champion), pairs, gate.slots)
    gate.slots += 2 * pairs
    _note_small_book(gate)


def _players(gate: Gate) -> str:
    return f"{gate.candidate_id} against {gate.champion_id}"


def _note_small_book(gate: Gate) -> None:
    """Say so if openings will come twice. An SPRT is expected to need at least some pairs."""
    book, players = gate.batch.book, (gate.candidate, gate.champion)
    pairs = gate.games // 2
    expected = min(pairs, max(gate.slots // 2, USUAL_SPRT_PAIRS)) if gate.test else pairs
    size = book.size or 0 if book else 1
    if not gate.batch.dealt or size >= expected:
        return
    if not book and any(engine.takes_seed for engine in players):
        return
    gate.run.note(
        f"{count(size, 'opening')} must serve {'up to ' if gate.test else ''}{pairs:,} pairs. "
        "Engines that play the same way twice will repeat their games, and repeats are not "
        "evidence. Use a larger book."
    )


def _pairs_ahead(gate: Gate) -> int:
    """How many pairs to schedule next: all of them, unless an SPRT may not need them."""
    left = (gate.games - gate.slots) // 2
    return min(left, max(gate.run.batch_size, MIN_PAIRS_AHEAD)) if gate.test else left


def _wants_more(gate: Gate) -> bool:
    if not gate.run.is_active or not (pairs := _pairs_ahead(gate)):
        return False
    unclaimed = Match.objects.filter(batch=gate.batch_id, status=Match.Status.SCHEDULED)
    return unclaimed[:pairs].count() < pairs


def _grow(gate: Gate) -> None:
    disabled = [engine for engine in (gate.candidate, gate.champion) if not engine.enabled]
    if not disabled:
        schedule_pairs(gate)
    elif not gate.batch.matches.unfinished().exists():
        disabled[0].require_eligible(rated=True)


def _conclude(gate: Gate, verdict: rules.Verdict) -> None:
    """Verdict, rating change and title, all in the caller's transaction."""
    batch, pool = gate.batch, gate.batch.pool
    closing.take_out(batch, batch.matches.unfinished().locked(), "the gate needed no more games")
    closing.finalize(batch)
    gate.verdict, gate.reason, gate.elo_after = verdict.name, verdict.reason, gate.elo_before
    if verdict.name != rules.INCONCLUSIVE:
        win_rate = gate.score.win_rate or 0.0
        delta = elo.change(gate.elo_before, gate.champion_elo, win_rate, batch.k_factor)
        [change] = closing.change_ratings(batch, {gate.candidate_id: delta})
        gate.elo_after = change.rating_after
    gate.reason += f" {_forfeits(gate)}"
    if verdict.name == rules.PROMOTED:
        gate.reason += f" {_settle_title(gate, pool)}"
    gate.run.stop(Run.Status.FINISHED)
    EventType.VERDICT.log(gate, f"{gate.candidate_id} {gate.verdict}", reason=gate.reason)


def _forfeits(gate: Gate) -> str:
    score = gate.score
    if not score.candidate_forfeits and not score.champion_forfeits:
        return "Neither side forfeited a game."
    return (
        f"{gate.candidate_id} forfeited {count(score.candidate_forfeits, 'game')} and "
        f"{gate.champion_id} {score.champion_forfeits:,}."
    )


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
