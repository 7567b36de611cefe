"""A test's results by the machine that played them, and whether one machine stands out."""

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
"""The chance that one look at a test marks the score of any sound machine."""
FEWEST_PAIRS = 20
SAMPLED_GAMES = 6


@dataclass
class Machine:
    host: str
    scores: tuple[Counter[float], Counter[float]] = field(
        default_factory=lambda: (Counter(), Counter())
    )
    """How often the new side scored 0, a half and 1: first with White, and then with Black."""
    forfeits: int = 0
    factors: float = 0
    scaled_games: int = 0
    latest: list[int] = field(default_factory=list)
    """The IDs of some of its latest matches, from which its speed is taken."""
    nps: int | None = None
    outlier: str = ""
    """Why it stands out from the other machines, if it does."""

    @property
    def games(self) -> int:
        return sum(scores.total() for scores in self.scores)

    @property
    def score(self) -> float:
        return (
            sum(points * n for scores in self.scores for points, n in scores.items()) / self.games
        )

    @property
    def time_factor(self) -> float | None:
        return round(self.factors / self.scaled_games, 3) if self.scaled_games else None


def of(stage: Stage) -> list[Machine]:
    """Return the machines that played the stage's counted games, the busiest first."""
    games = stage.matches.valid().filter(slot__lt=stage.counted)
    groups = games.values_list("worker", F("slot") % 2, "result", "fault").order_by()
    totals = (Count("pk"), Sum("time_factor", default=0.0), Count("time_factor"), Max("pk"))
    by_host: dict[str, Machine] = {}
    for worker, colour, result, fault, number, factors, scaled, latest in groups.annotate(*totals):
        # A worker's name is its host's, a colon, and what tells it from the others there.
        host = worker.partition(":")[0] or "reported by hand"
        machine = by_host.setdefault(host, Machine(host))
        machine.scores[colour][abs(colour - WHITE_SCORE[result])] += number
        machine.forfeits += number if fault else 0
        machine.factors += factors
        machine.scaled_games += scaled
        machine.latest.append(latest)
    machines = sorted(by_host.values(), key=lambda one: (-one.games, one.host))
    _add_speeds(machines)
    mark_outliers(machines)
    return machines


def _add_speeds(machines: Sequence[Machine]) -> None:
    sampled = {pk: one for one in machines for pk in sorted(one.latest)[-SAMPLED_GAMES:]}
    nodes: Counter[str] = Counter()
    seconds: defaultdict[str, float] = defaultdict(float)
    for pk, sheet in GameRecord.objects.filter(match__in=sampled).values_list("match", "sheet"):
        for row in scoresheet.loads(sheet).rows() if sheet else ():
            if (searched := str(row.get("nodes", ""))).isdecimal():
                nodes[sampled[pk].host] += int(searched)
                seconds[sampled[pk].host] += float(str(row["wall_time_seconds"]))
    for one in machines:
        one.nps = round(nodes[one.host] / seconds[one.host]) if seconds[one.host] else None


def mark_outliers(machines: Sequence[Machine]) -> None:
    """Mark the machines whose score or forfeits chance does not explain. The busiest is first.

    The furthest one is left out and the others are compared again, so that it does not make them
    look odd too. Of two machines that disagree, the one with fewer games is marked.
    """
    usual = [one for one in machines if min(s.total() for s in one.scores) >= FEWEST_PAIRS]
    bound = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / max(len(usual), 1))
    while len(usual) > 1:
        suspects = usual[1:] if len(usual) == 2 else usual
        distance, odd = max(((_distance(one, usual), one) for one in suspects), key=lambda x: x[0])
        if distance < bound:
            break
        usual.remove(odd)
        rest = sum(one.score * one.games for one in usual) / sum(one.games for one in usual)
        odd.outlier = f"The new side scores {odd.score:.1%} here, and {rest:.1%} elsewhere."
    games, forfeits = (
        sum(getattr(one, name) for one in machines) for name in ("games", "forfeits")
    )
    for one in machines if len(machines) > 1 else ():
        share = (forfeits - one.forfeits) / (games - one.games)
        if Rates(one.forfeits, one.games, share, games - one.games).is_far_above:
            own = one.forfeits / one.games
            told = f"{own:.1%} of its games are forfeits, and {share:.1%} elsewhere."
            one.outlier = f"{one.outlier} {told}".strip()


def _distance(machine: Machine, among: Iterable[Machine]) -> float:
    """Return by how many standard errors a machine's score differs from that of the others.

    Each colour is compared by itself, because a machine may have played more games with one.
    """
    difference = variance = 0.0
    for colour, own in enumerate(machine.scores):
        others = sum((one.scores[colour] for one in among if one is not machine), Counter[float]())
        mean = _mean(both := own + others)
        spread = sum(n * (points - mean) ** 2 for points, n in both.items()) / both.total()
        difference += _mean(own) - _mean(others)
        variance += spread * (1 / own.total() + 1 / others.total())
    return abs(difference) / math.sqrt(variance) if variance else 0


def _mean(scores: Counter[float]) -> float:
    return sum(points * n for points, n in scores.items()) / scores.total()
