"""What a run's games did to each of its engines."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, Sum

from matches.models import Match, RatingChange, Run
from matches.selectors.games import Record, RunScore
from registry.games.outcomes import SIDES


@dataclass(frozen=True)
class Line:
    record: Record
    elo_change: float | None
    """From the waves that are finalized."""
    forfeits: int
    voids: int


def lines(run: Run, score: RunScore) -> list[Line]:
    """The best score first. An engine that has only voids comes last."""
    changes = RatingChange.objects.filter(batch__run=run).order_by().values_list("engine")
    deltas = dict(changes.annotate(Sum("delta")))
    forfeits, voids = Counter[str](), Counter[str]()
    faulty = run.matches.faulty().exclude(result="")
    for *ids, fault, status, n in faulty.values_list(*SIDES, "fault", "status").annotate(
        Count("pk")
    ):
        for side, id in zip(SIDES, ids, strict=True):
            if fault in (side, ""):
                (voids if status == Match.Status.VOID else forfeits)[id] += n
    records = {record.engine: record for record in score.standings}
    records |= {id: Record(id) for id in sorted(voids) if id not in records}
    return [Line(one, deltas.get(id), forfeits[id], voids[id]) for id, one in records.items()]
