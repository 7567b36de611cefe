"""Each engine's results in one run: its score, Elo change, forfeits and voids."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, Sum

from matches.models import Match, RatingChange, Run
from matches.selectors.games import Record, RunScore
from registry.games.outcomes import SIDES


@dataclass(frozen=True)
class Line:
    """One engine's row in the table of a run's results."""

    record: Record
    elo_change: float | None
    """The sum of the engine's Elo changes in the run's finalized waves. None if it has none."""
    forfeits: int
    voids: int


def lines(run: Run, score: RunScore) -> list[Line]:
    """Return a row for each engine of `run`, the best score first. `score` is `score_of(run)`.

    Engines that have only void games come last.
    """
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
    return [Line(row, deltas.get(id), forfeits[id], voids[id]) for id, row in records.items()]
