"""A test's results by the machine that played them, and whether any machine is an outlier."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

from django.db.models import Count, F, Max, Sum

from matches.models import GameRecord, Stage
from matches.models.match import WHITE_SCORE
from matches.rating.outliers import Rates
from registry.formats import scoresheet

FALSE_ALARMS = 0.001
"""The chance that one check of a test wrongly marks any machine's score as an outlier."""
FEWEST_PAIRS = 20
"""A machine's score is compared only once it has this many games with each colour."""
SAMPLED_GAMES = 6
"""The most games from which a machine's speed is measured."""


@dataclass
class Machine:
    """The results of the games that one host played in a stage."""

    host: str
    scores: tuple[Counter[float], Counter[float]] = field(
        default_factory=lambda: (Counter(), Counter())
    )
    """How often the new side scored 0, ½ and 1: one counter for White, and one for Black."""
    forfeits: int = 0
    factors: float = 0
    """The sum of the time factors of the `scaled_games`, which are the games that have one."""
    scaled_games: int = 0
    latest: list[int] = field(default_factory=list)
    """The IDs of some of the machine's latest matches, from which `nps` is measured."""
    nps: int | None = None
    outlier: str = ""
    """Why the machine stands out from the others. Empty if it does not."""

    @property
    def games(self) -> int:
        return sum(scores.total() for scores in self.scores)

    @property
    def score(self) -> float:
        """The new side's share of the points on this machine, from 0 to 1."""
        return (
            sum(points * n for scores in self.scores for points, n in scores.items()) / self.games
        )

    @property
    def time_factor(self) -> float | None:
        """The mean factor by which this machine scaled timed limits, or None if it did not."""
        return round(self.factors / self.scaled_games, 3) if self.scaled_games else None


def of(stage: Stage) -> list[Machine]:
    """Return the machines that played the stage's counted games, the busiest first.

    Each has its speed and its `outlier` remark filled in. Void games are left out.
    """
    games = stage.matches.valid().filter(slot__lt=stage.counted)
    groups = games.values_list("worker", F("slot") % 2, "result", "fault").order_by()
    totals = (Count("pk"), Sum("time_factor", default=0.0), Count("time_factor"), Max("pk"))
    by_host: dict[str, Machine] = {}
    for worker, colour, result, fault, number, factors, scaled, latest in groups.annotate(*totals):
        # A worker's name is its host's name, a colon, and a part that is unique on that host.
        host = worker.partition(":")[0] or "reported by hand"
        machine = by_host.setdefault(host, Machine(host))
        machine.scores[colour][abs(colour - WHITE_SCORE[result])] += number
        machine.forfeits += number if fault else 0
        machine.factors += factors
        machine.scaled_games += scaled
        machine.latest.append(latest)
    machines = sorted(by_host.values(), key=lambda m: (-m.games, m.host))
    _add_speeds(machines)
    mark_outliers(machines)
    return machines


def _add_speeds(machines: Sequence[Machine]) -> None:
    """Set each machine's `nps` from the scoresheets of its latest games."""
    sampled = {
        pk: machine for machine in machines for pk in sorted(machine.latest)[-SAMPLED_GAMES:]
    }
    nodes: Counter[str] = Counter()
    seconds: defaultdict[str, float] = defaultdict(float)
    for pk, sheet in GameRecord.objects.filter(match__in=sampled).values_list("match", "sheet"):
        for row in scoresheet.loads(sheet).rows() if sheet else ():
            if (searched := str(row.get("nodes", ""))).isdecimal():
                nodes[sampled[pk].host] += int(searched)
                seconds[sampled[pk].host] += float(str(row["wall_time_seconds"]))
    for machine in machines:
        machine.nps = (
            round(nodes[machine.host] / seconds[machine.host]) if seconds[machine.host] else None
        )


def mark_outliers(machines: Sequence[Machine]) -> None:
    """Set `outlier` on the machines whose score or forfeit rate chance does not explain.

    `machines` must have the busiest first. The machine with the most extreme score is set aside and
    the others are compared again, so that it does not make them look odd too. Of two machines that
    disagree, the one with fewer games is marked.
    """
    usual = [m for m in machines if min(s.total() for s in m.scores) >= FEWEST_PAIRS]
    bound = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(len(usual), 1))
    while len(usual) > 1:
        suspects = usual[1:] if len(usual) == 2 else usual
        distance, odd = max(((_distance(m, usual), m) for m in suspects), key=lambda x: x[0])
        if distance < bound:
            break
        usual.remove(odd)
        rest = sum(m.score * m.games for m in usual) / sum(m.games for m in usual)
        odd.outlier = f"The new side scores {odd.score:.1%} here, and {rest:.1%} elsewhere."
    games, forfeits = (sum(getattr(m, name) for m in machines) for name in ("games", "forfeits"))
    for m in machines if len(machines) > 1 else ():
        share = (forfeits - m.forfeits) / (games - m.games)
        if Rates(m.forfeits, m.games, share, games - m.games).is_far_above:
            own = m.forfeits / m.games
            remark = f"{own:.1%} of its games are forfeits, and {share:.1%} elsewhere."
            m.outlier = f"{m.outlier} {remark}".strip()


def _distance(machine: Machine, among: Iterable[Machine]) -> float:
    """Return by how many standard errors the score of `machine` differs from the rest of `among`.

    Each colour is compared separately, because a machine may have played more games with one.
    """
    difference = variance = 0.0
    for colour, own in enumerate(machine.scores):
        others = sum(
            (other.scores[colour] for other in among if other is not machine), Counter[float]()
        )
        mean = _mean(both := own + others)
        spread = sum(n * (points - mean) ** 2 for points, n in both.items()) / both.total()
        difference += _mean(own) - _mean(others)
        variance += spread * (1 / own.total() + 1 / others.total())
    return abs(difference) / math.sqrt(variance) if variance else 0


def _mean(scores: Counter[float]) -> float:
    return sum(points * n for points, n in scores.items()) / scores.total()
