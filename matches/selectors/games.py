"""Choosing games, and what a run's games add up to."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count

from matches.models import Batch, Match, Run
from matches.models.match import OUTCOMES, MatchQuerySet
from matches.rating import sprt
from registry.errors import InvalidError
from registry.fields import declare
from registry.models import Engine, Pool
from registry.outcomes import DRAW, WHITE, Termination


@dataclass(frozen=True)
class Selection:
    engine: str | None = declare(None, str, "ID", "only its games", names="known engine")
    against: str | None = declare(None, str, "ID", "only games with this one", names="known engine")
    result: str | None = declare(None, str, "", "for that engine, or the run's", choices=OUTCOMES)
    termination: str | None = declare(None, str, "HOW", "such as checkmate, crash or time_forfeit")
    batch: int | None = declare(None, int, "B", "only this batch's")
    run: int | None = declare(None, int, "R", "only this run's")


@dataclass
class Record:
    """An engine's results, against one opponent or against all."""

    engine: str
    opponent: str = ""
    wins: int = 0
    draws: int = 0
    losses: int = 0

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def points(self) -> float:
        return self.wins + self.draws / 2

    @property
    def score(self) -> float:
        return self.points / self.games

    @cached_property
    def estimate(self) -> sprt.Estimate:
        """The Elo difference from these games alone."""
        return sprt.estimate([self.losses, self.draws, self.wins])

    def add(self, wins: int, draws: int, losses: int) -> None:
        self.wins += wins
        self.draws += draws
        self.losses += losses


@dataclass(frozen=True)
class RunScore:
    standings: list[Record]
    """The best share of points comes first."""
    crosstable: list[Record]

    @property
    def leaders(self) -> list[Record]:
        return [record for record in self.standings if record.score == self.standings[0].score]


def select(pool: Pool | None, wanted: Selection) -> MatchQuerySet:
    matches = Match.objects.filter(pool=pool) if pool else Match.objects.all()
    engine = wanted.engine
    if wanted.batch is not None:
        matches = matches.filter(batch=Batch.objects.numbered(wanted.batch))
    if wanted.run is not None:
        run = Run.objects.numbered(wanted.run)
        matches = matches.filter(batch__run=run)
        engine = engine or (run.focus_id if wanted.result else None)
    for engine_id in (engine, wanted.against):
        if engine_id is not None:
            matches = matches.involving(Engine.objects.named(engine_id).pk)
    if engine and engine == wanted.against:
        matches = matches.filter(white=engine, black=engine)
    if wanted.termination is not None:
        matches = matches.filter(termination=_termination(wanted.termination))
    return with_result(matches, engine, wanted.result) if wanted.result else matches


def with_result(matches: MatchQuerySet, engine: str | None, outcome: str) -> MatchQuerySet:
    if engine:
        return matches.with_outcome(engine, outcome)
    if outcome != DRAW:
        raise InvalidError(f"Say whose {outcome} you mean with --engine.", fields=["engine"])
    return matches.filter(result=DRAW)


def score_of(run: Run) -> RunScore:
    """From its own games alone. Those of an experiment are not the engines' own, and left out."""
    games = Match.objects.filter(batch__run=run, altered=False).decided()
    found: dict[tuple[str, str], Record] = {}
    for white, black, result, n in games.values_list("white", "black", "result").annotate(
        Count("pk")
    ):
        counts = (0, n, 0) if result == DRAW else (n, 0, 0) if result == WHITE else (0, 0, n)
        for one, other, own in ((white, black, counts), (black, white, counts[::-1])):
            for opponent in (other, ""):
                found.setdefault((one, opponent), Record(one, opponent)).add(*own)
    records = [found[key] for key in sorted(found)]
    totals = sorted((one for one in records if not one.opponent), key=lambda one: -one.score)
    return RunScore(totals, [one for one in records if one.opponent])


def _termination(typed: str) -> str:
    """A controller may have words of its own. One that nobody uses is a typing error."""
    if Match.objects.filter(termination=typed).exists():
        return typed
    if (name := typed.lower().replace(" ", "_").replace("-", "_")) in list(Termination):
        return name
    raise InvalidError(f"No game ends in {typed!r}. There are: {', '.join(Termination)}.")
