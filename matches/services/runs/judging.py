"""Moves a gate along: refills its slots, counts its pairs in order, and gives the verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter

from django.db import transaction

from matches.models import Batch, Gate, Match, Run, sql
from matches.models.match import WHITE_SCORE
from matches.rating import elo
from matches.rating import gate as rules
from matches.services.ledger import batches, closing, openings
from matches.services.runs import faults
from registry.errors import ArenaError, InvalidError
from registry.models import Pool
from registry.services import pools
from registry.services.audit import ARENA
from registry.text import count

TRACE_POINTS = 500
MIN_PAIRS_AHEAD = 4
USUAL_SPRT_PAIRS = 500


def is_due(gate: Gate) -> bool:
    """Whether `step` has anything to do, found without a lock."""
    matches = Match.objects.filter(batch=gate.batch_id)
    counted = gate.score.games
    return (
        matches.valid().filter(slot__in=(counted, counted + 1)).count() == 2
        or matches.filter(status__in=Match.TAKEN_OUT, slot__isnull=False).exists()
        or _wants_more(gate)
    )


@transaction.atomic
def step(batch_id: int) -> None:
    batch = Batch.objects.lock(batch_id)
    if batch.status != Batch.Status.OPEN:
        return
    gate = Gate.objects.select_related("run", "candidate", "champion").get(batch=batch)
    gate.batch = batch
    _refill(gate)
    try:
        verdict = _count(gate)
        if verdict:
            _conclude(gate, verdict)
        elif _wants_more(gate):
            _grow(gate)
    except ArenaError as error:
        if gate.run.status == Run.Status.ACTIVE:
            closing.halt(gate.run, Run.Status.FAILED, str(error))
    gate.save()


def schedule_pairs(gate: Gate, pairs: int) -> None:
    """Add slots: each pair is one opening with both colours. The caller saves the gate."""
    sides = (gate.candidate, gate.champion)
    matches = batches.draft([sides, sides[::-1]] * pairs)
    for match in matches:
        match.slot, gate.slots = gate.slots, gate.slots + 1
    if gate.batch.dealt:
        openings.deal(gate.batch, matches)
    batches.append(gate.batch, matches)


def note_small_book(gate: Gate) -> None:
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


def pairs_ahead(gate: Gate) -> int:
    """How many pairs to schedule next: all of them, unless an SPRT may not need them."""
    left = (gate.games - gate.slots) // 2
    return min(left, max(gate.run.batch_size, MIN_PAIRS_AHEAD)) if gate.test else left


def _wants_more(gate: Gate) -> bool:
    if gate.run.status != Run.Status.ACTIVE or not (pairs := pairs_ahead(gate)):
        return False
    unclaimed = Match.objects.filter(batch=gate.batch_id, status=Match.Status.SCHEDULED)
    return unclaimed[:pairs].count() < pairs


def _grow(gate: Gate) -> None:
    disabled = [engine for engine in (gate.candidate, gate.champion) if not engine.enabled]
    if not disabled:
        schedule_pairs(gate, pairs_ahead(gate))
        note_small_book(gate)
    elif not gate.batch.matches.unfinished().exists():
        disabled[0].require_eligible(rated=True)


def _refill(gate: Gate) -> None:
    """Replace void and aborted games in their slots, with the same opening and colours."""
    emptied = gate.batch.matches.filter(status__in=Match.TAKEN_OUT, slot__isnull=False)
    if not (gone := emptied.select_related("white", "black").locked()):
        return
    replacements = batches.draft([(match.white, match.black) for match in gone])
    for old, new in zip(gone, replacements, strict=True):
        if (old.slot or 0) < gate.score.games:
            gate.score, gate.trace = rules.Score(), []
        voids = old.slot_voids + (old.status == Match.Status.VOID)
        new.slot_voids = voids % faults.VOIDS_IN_A_ROW
        # Counting stops at this slot, however well the games after it go.
        if voids == faults.VOIDS_IN_A_ROW and gate.run.status == Run.Status.ACTIVE:
            message = f"One of its games was void three times. {faults.cause(old.pk)}"
            closing.halt(gate.run, Run.Status.FAILED, message)
        new.slot, new.opening, old.slot = old.slot, old.opening, None
        new.setup["seed"] = old.controller_seed
    sql.update(gone, "slot")
    batches.append(gate.batch, replacements)


def _count(gate: Gate) -> rules.Verdict | None:
    """Take complete pairs in scheduled order up to the first gap, stopping at a verdict."""
    rule = gate.rule
    while pair := _pair(gate, gate.score.games):
        try:
            gate.score = score = rules.add_pair(rule, gate.score, *pair)
        except ValueError as error:
            raise InvalidError(f"{error} Abort the gate and start it with other bounds.") from None
        if score.llr is not None:
            gate.trace = extended_trace(gate.trace, score.games, score.llr)
        if verdict := rules.verdict(rule, score):
            return verdict
    return None


def extended_trace(trace: list[list[float]], games: int, llr: float) -> list[list[float]]:
    """The LLR's path in evenly spaced points, which move apart as it grows, and the latest one."""
    spacing = 2
    while games > spacing * TRACE_POINTS:
        spacing *= 2
    return [*(point for point in trace if point[0] % spacing == 0), [games, round(llr, 4)]]


@contextmanager
def recounting(matches: Sequence[Match]) -> Iterator[None]:
    """Correct open gates' scores for a block that changes which of these games are repeats."""
    open_batches = {m.batch_id for m in matches if m.batch.status == Batch.Status.OPEN}
    counted = []
    for gate in Gate.objects.filter(batch__in=open_batches):
        slots = {m.slot for m in matches if m.batch_id == gate.batch_id}
        starts = {slot - slot % 2 for slot in slots if slot is not None and slot < gate.score.games}
        counted.append((gate, {start: _pair(gate, start) for start in starts}))
    yield
    for gate, pairs in counted:
        for start, before in pairs.items():
            if before and (after := _pair(gate, start)) and after != before:
                without = rules.remove_pair(gate.rule, gate.score, *before)
                gate.score = rules.add_pair(gate.rule, without, *after)
        gate.save(update_fields=["counted"])


def _pair(gate: Gate, first_slot: int) -> list[rules.GameScore] | None:
    """None until both of its games have a valid result."""
    pair = Match.objects.filter(batch=gate.batch_id, slot__in=(first_slot, first_slot + 1))
    if len(pair) < 2 or any(match.status not in Match.VALID for match in pair):
        return None
    return [_game(gate, match) for match in sorted(pair, key=attrgetter("slot"))]


def _game(gate: Gate, match: Match) -> rules.GameScore:
    white_points = int(2 * WHITE_SCORE[match.result])
    twins = Match.objects.filter(fingerprint=match.fingerprint).values_list("batch", "slot")
    repeat = match.fingerprint is not None and any(
        batch == gate.batch_id and slot is not None and slot < (match.slot or 0)
        for batch, slot in twins
    )
    return rules.GameScore(
        half_points=white_points if match.white_id == gate.candidate_id else 2 - white_points,
        repeat=repeat,
        candidate_forfeited=match.culprit_id == gate.candidate_id,
        champion_forfeited=match.culprit_id == gate.champion_id,
    )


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
    ARENA.log(
        "verdict", f"gate {gate.pk}", f"{gate.candidate_id} {gate.verdict}", reason=gate.reason
    )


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
