"""Counts a gate's pairs under its stopping rule, in the order that they were scheduled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from matches.models import Batch, Gate, Match
from matches.rating.gate import INCONCLUSIVE, GameScore, Verdict
from matches.services.runs import slots
from registry.errors import InvalidError

TRACE_POINTS = 500


def count_pairs(gate: Gate) -> Verdict | None:
    """Take complete pairs in scheduled order up to the first gap, stopping at a verdict."""
    rule = gate.rule
    while pair := _pair(gate, gate.score.games):
        try:
            gate.score = score = rule.add_pair(gate.score, pair[0], pair[1])
        except ValueError as error:
            raise InvalidError(f"{error} Abort the gate and start it with other bounds.") from None
        if score.llr is not None:
            gate.trace = extended_trace(gate.trace, score.games, score.llr)
        if verdict := rule.verdict(score):
            return Verdict(INCONCLUSIVE, doubt) if (doubt := gate.doubt) else verdict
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
        places = {m.slot for m in matches if m.batch_id == gate.batch_id}
        starts = {
            slot - slot % 2 for slot in places if slot is not None and slot < gate.score.games
        }
        counted.append((gate, {start: _pair(gate, start) for start in starts}))
    yield
    for gate, pairs in counted:
        for start, before in pairs.items():
            if before and (after := _pair(gate, start)) and after != before:
                without = gate.rule.add_pair(gate.score, before[0], before[1], times=-1)
                gate.score = gate.rule.add_pair(without, after[0], after[1])
        gate.save(update_fields=["counted"])


def _pair(gate: Gate, first_slot: int) -> list[GameScore]:
    ids = gate.batch_ids
    return [slots.score(match, ids) for match in slots.pair(ids, first_slot)]
