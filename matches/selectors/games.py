"""Filtering games by what a user asks for, and adding up the results of a run's games."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Count

from matches.models import Batch, Match, Run
from matches.models.match import OUTCOMES, MatchQuerySet
from matches.rating import sprt
from registry.errors import InvalidError, Remedy
from registry.games.outcomes import BLACK, DRAW, WHITE, Termination
from registry.inputs.fields import declare
from registry.inputs.text import count
from registry.models import Engine, Pool


@dataclass(frozen=True)
class Selection:
    """The filters with which a user chooses games. None means that a filter is not used."""

    engine: str | None = declare(None, str, "ID", "only this engine's games", names="known engine")
    against: str | None = declare(
        None, str, "ID", "only games against this engine", names="known engine"
    )
    result: str | None = declare(
        None,
        str,
        "",
        "only games with this result for --engine, or for the run's engine",
        choices=OUTCOMES,
    )
    termination: str | None = declare(None, str, "HOW", "such as checkmate, crash or time_forfeit")
    batch: int | None = declare(None, int, "B", "only this batch's games")
    run: int | None = declare(None, int, "R", "only this run's games")


@dataclass
class Record:
    """An engine's wins, draws and losses against `opponent`, or against all if that is empty."""

    engine: str
    opponent: str = ""
    wins: int = 0
    draws: int = 0
    losses: int = 0
    repeats: Counter[str] = field(default_factory=Counter)
    """For "win", "draw" and "loss", how many of the games only repeat another of these games."""

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def points(self) -> float:
        return self.wins + self.draws / 2

    @property
    def score(self) -> float:
        """The engine's share of the points, from 0 to 1. There must be at least one game."""
        return self.points / self.games

    @cached_property
    def estimate(self) -> sprt.Estimate:
        """The Elo difference that these games alone suggest. Repeats are left out."""
        results = {"loss": self.losses, "draw": self.draws, "win": self.wins}
        return sprt.estimate([n - self.repeats[outcome] for outcome, n in results.items()])

    def add(self, wins: int, draws: int, losses: int) -> None:
        self.wins += wins
        self.draws += draws
        self.losses += losses


@dataclass(frozen=True)
class RunScore:
    """The results of one run's games, by engine and by pair of engines."""

    standings: list[Record]
    """Each engine's total, with the best share of points first."""
    crosstable: list[Record]
    """Each engine's results against each of its opponents."""
    excluded: int
    """How many of the run's games are left out because they were excluded."""

    @property
    def notes(self) -> list[str]:
        """The caveats to show with the score, about repeated and excluded games."""
        notes = []
        # Each game is in the records of two engines.
        if repeats := sum(record.repeats.total() for record in self.standings) // 2:
            games = sum(record.games for record in self.standings) // 2
            notes.append(
                f"{repeats:,} of its {games:,} games repeat another. They count in the score, but "
                "not in an estimate of Elo."
            )
        if self.excluded:
            notes.append(f"It leaves out {count(self.excluded, 'excluded game')}.")
        return notes

    @property
    def leaders(self) -> list[Record]:
        """The totals of the engines that share the best score."""
        return [record for record in self.standings if record.score == self.standings[0].score]


def select(pool: Pool | None, wanted: Selection) -> MatchQuerySet:
    """Return the matches that pass the filters in `wanted`, in `pool` or else in all pools.

    Raise NotFoundError for an unknown batch, run or engine. Raise InvalidError for a self-play run,
    an unknown termination, or a win or loss for which neither `wanted` nor the run names an engine.
    """
    matches = Match.objects.filter(pool=pool) if pool else Match.objects.all()
    engine = wanted.engine
    if wanted.batch is not None:
        matches = matches.filter(batch=Batch.objects.numbered(wanted.batch))
    if wanted.run is not None:
        run = Run.objects.numbered(wanted.run)
        if run.is_selfplay:
            raise InvalidError(
                f"{run} is self-play, so its games are in shards and not among the matches.",
                Remedy("write them out", "command", words=f"shards {run.pk} --out DIR"),
            )
        matches = matches.filter(run=run)
        engine = engine or (run.focus_id if wanted.result else None)
    for engine_id in (engine, wanted.against):
        if engine_id is not None:
            matches = matches.involving(
                *Engine.objects.with_merged(Engine.objects.named(engine_id).pk)
            )
    if engine and engine == wanted.against:
        matches = matches.filter(white=engine, black=engine)
    if wanted.termination is not None:
        matches = matches.filter(termination=_termination(wanted.termination))
    return with_result(matches, engine, wanted.result) if wanted.result else matches


def with_result(matches: MatchQuerySet, engine: str | None, outcome: str) -> MatchQuerySet:
    """Keep the `matches` in which `engine` had `outcome`: "win", "loss" or "draw".

    Without an engine, only "draw" is allowed, and any other outcome raises InvalidError.
    """
    if engine:
        return matches.with_outcome(outcome, *Engine.objects.with_merged(engine))
    if outcome != DRAW:
        raise InvalidError(f"Say whose {outcome} you mean with --engine.", fields=["engine"])
    return matches.filter(result=DRAW)


def score_of(run: Run) -> RunScore:
    """Add up the valid games of `run`, by engine and by pair of engines.

    Excluded games are left out. So are altered games, whose players differ from the registered
    engines.
    """
    games = run.matches.filter(altered=False).decided()
    # Repeats are counted by fingerprint here. `Match.repeat` also covers other runs' games, and is
    # set only when the match's batch is finalized.
    repeated = Count("fingerprint") - Count("fingerprint", distinct=True)
    counted = games.filter(exclusion="").values_list("white", "black", "result")
    found: dict[tuple[str, str], Record] = {}
    for white, black, result, n, repeats in counted.annotate(n=Count("pk"), repeats=repeated):
        for side, engine, other in ((WHITE, white, black), (BLACK, black, white)):
            outcome = "draw" if result == DRAW else "win" if result == side else "loss"
            own = Counter({outcome: n})
            for opponent in (other, ""):
                record = found.setdefault((engine, opponent), Record(engine, opponent))
                record.add(own["win"], own["draw"], own["loss"])
                record.repeats[outcome] += repeats
    records = [found[key] for key in sorted(found)]
    totals = sorted((row for row in records if not row.opponent), key=lambda row: -row.score)
    excluded = games.filter(exclusion__gt="").count()
    return RunScore(totals, [row for row in records if row.opponent], excluded)


def exclusion_stamp() -> int:
    """Return a cache key that changes when games are excluded or put back."""
    excluded = Match.objects.filter(exclusion__gt="").order_by("pk")
    return hash(tuple(excluded.values_list("pk", flat=True)))


def _termination(typed: str) -> str:
    """Return the stored name of the termination that a user `typed`.

    A controller may use names of its own, so any name that a game has is accepted. A name that is
    neither used nor built in raises InvalidError.
    """
    if Match.objects.filter(termination=typed).exists():
        return typed
    if (name := typed.lower().replace(" ", "_").replace("-", "_")) in list(Termination):
        return name
    raise InvalidError(f"No game ends in {typed!r}. There are: {', '.join(Termination)}.")
