"""Runs and tests as lines of a list, in a number of queries that does not grow with the list."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from django.db.models import QuerySet

from arena.admin import links
from arena.wording import condition_words
from matches.models import Gate, Run, Stage, Tuning, queue
from matches.rating.forfeits import opponent_forfeited_often
from matches.rating.gate import FixedRule
from matches.selectors import games, verdicts
from registry.conditions import SEARCH_LIMITS, Given, search_limit
from registry.inputs.text import count
from registry.models import Book

TEST_KINDS: dict[str, str] = {
    Run.Kind.COMPARE: "comparison",
    Run.Kind.GATE: "gate",
    Run.Kind.TUNE: "tuning",
}
"""The model of each kind of run that has a page of its own."""
SCORED_GAMES = 50_000
MOST_NAMED = 5


@dataclass(frozen=True)
class Gauge:
    """An LLR between its bounds. Places are in percent of the bar."""

    llr: float
    lower: float
    upper: float

    @property
    def zero(self) -> float:
        return self._place(0)

    @property
    def left(self) -> float:
        return min(self.zero, self._place(self.llr))

    @property
    def width(self) -> float:
        return abs(self._place(self.llr) - self.zero)

    def _place(self, value: float) -> float:
        return min(max(100 * (value - self.lower) / (self.upper - self.lower), 0), 100)


@dataclass(frozen=True)
class Row:
    run: Run
    playing: int = 0
    book: str = ""
    exclusion_stamp: Hashable = None

    @property
    def gate(self) -> Gate | None:
        return getattr(self.run, "gate", None) if self.run.kind in TEST_KINDS else None

    @property
    def tuning(self) -> Tuning | None:
        return getattr(self.run, "tuning", None) if self.run.kind == Run.Kind.TUNE else None

    @property
    def label(self) -> str:
        test = self.gate or self.tuning
        return f"{TEST_KINDS[self.run.kind].title()} {test.pk}" if test else str(self.run)

    @property
    def url(self) -> str:
        test = self.gate or self.tuning
        return links.page(TEST_KINDS[self.run.kind], test.pk) if test else links.page_of(self.run)

    @property
    def state(self) -> str:
        if self.gate and self.gate.verdict:
            return self.gate.outcome
        if self.run.is_active:
            return "running" if self.playing else "waiting"
        return self.run.listed_status

    @property
    def title(self) -> str:
        run = self.run
        if self.tuning:
            return f"{count(len(self.tuning.values), 'parameter')} of {self.tuning.engine_id}"
        whom = run.focus_id or f"pool {run.pool}"
        if run.kind == Run.Kind.TOURNAMENT:
            return f"Gauntlet of {whom}" if run.focus_id else f"Round robin in {whom}"
        if run.kind == Run.Kind.RATE:
            return f"Rating in {whom}" if run.rated else f"Rating {whom} with fresh games"
        return f"{'Rated' if run.rated else 'Unrated'} games of {whom}"

    @property
    def sides(self) -> tuple[str, str] | None:
        return self.gate.names if self.gate else None

    @property
    def conditions(self) -> str:
        if gate := self.gate:
            parts = [limits_of(gate, gate.stage), self.book, *verdicts.alterations(gate.stage)]
        else:
            parts = [condition_words.phrase(search_limit(self.run.conditions)), self.book]
        return ", ".join(filter(None, parts))

    @property
    def rule(self) -> str:
        if not (gate := self.gate):
            return ""
        rule, stages = gate.rule, gate.stage_number + len(gate.next_stages)
        text = count(rule.games, "game")
        if test := rule.sprt:
            scale = "nElo" if test.model == "normalized" else f"{test.model} Elo"
            text = f"SPRT [{test.elo0:g}, {test.elo1:g}] {scale}"
        elif isinstance(rule, FixedRule):
            text += f", above {float(rule.threshold) * 100:g}%"
        return f"{text}, stage {gate.stage_number} of {stages}" if stages > 1 else text

    @property
    def progress(self) -> str:
        """A test shows the games of its score, which takes only whole pairs of its latest stage."""
        if self.run.gave_up:
            return count(self.run.played, "game")
        if not (gate := self.gate):
            return links.progress(self.run.played, self.run.goal)
        if gate.is_aborted:
            return ""
        counted = gate.score.games
        return links.progress(counted, counted if self.run.ran_its_course else gate.games)

    @property
    def is_doubtful(self) -> bool:
        """Whether a test that has no decision owes its Elo to forfeits or repeats."""
        gate = self.gate
        if not gate or gate.verdict not in ("", Gate.Verdict.INCONCLUSIVE):
            return False
        if opponent_forfeited_often(gate.score) and not gate.allow_forfeits:
            return True
        return bool(gate.doubt) or gate.score.mostly_repeats

    @property
    def gauge(self) -> Gauge | None:
        if self.gate and not self.gate.is_aborted and (test := self.gate.rule.sprt):
            return Gauge(self.gate.score.llr or 0.0, test.lower, test.upper)
        return None

    @property
    def leaders(self) -> list[games.Record]:
        """Of a finished run that is no test. Several, if they share the best score."""
        run = self.run
        return _leaders(run, run.ended_at, self.exclusion_stamp) if _names_leaders(run) else []


def limits_of(gate: Gate, stage: Stage) -> str:
    """Return the search limits that a stage's sides play at, in words."""
    limited = [engine for engine in dict.fromkeys((gate.candidate, gate.champion)) if engine.limit]
    own = [f"{engine} at {condition_words.phrase(engine.limit)}" for engine in limited]
    return ", ".join(filter(None, [condition_words.phrase(gate.played_limit(stage)), *own]))


def played_under(run: Run | None, conditions: Given) -> Given:
    """Return the conditions, without a search limit if both sides of a test have their own."""
    gate = Row(run).gate if run else None
    if not gate or gate.played_limit(gate.stage):
        return conditions
    return {name: value for name, value in conditions.items() if name not in SEARCH_LIMITS}


def _names_leaders(run: Run) -> bool:
    """The best score in a rating run says little, because its engines meet their equals."""
    finished = run.status == Run.Status.FINISHED
    return finished and run.kind not in (*TEST_KINDS, Run.Kind.RATE) and run.played <= SCORED_GAMES


@lru_cache(maxsize=256)
def _leaders(
    run: Run, _ended_at: datetime | None, _exclusion_stamp: Hashable
) -> list[games.Record]:
    return games.score_of(run).leaders


def with_tests(runs: QuerySet[Run]) -> QuerySet[Run]:
    related = runs.select_related(
        "pool", "gate__candidate", "gate__champion", "tuning", "rating_plan"
    )
    return related.defer(
        "tuning__path", "tuning__listed", "rating_plan__queue", "rating_plan__seen"
    )


def of(runs: Iterable[Run]) -> list[Row]:
    """The runs come from `with_tests`."""
    runs = list(runs)
    playing = Counter(queue.games_in_play())
    books = Book.objects.in_bulk({run.conditions.get("book") or 0 for run in runs})
    stamp = games.exclusion_stamp() if any(map(_names_leaders, runs)) else None
    return [
        Row(run, playing[run.pk], str(books.get(run.conditions.get("book"), "")), stamp)
        for run in runs
    ]


def names(runs: Sequence[Run]) -> str:
    """`comparison 3, run 7 and 2 more`"""
    named = [Row(run).label.lower() for run in runs[:MOST_NAMED]]
    if len(runs) > MOST_NAMED:
        named.append(f"{len(runs) - MOST_NAMED} more")
    *first, last = named
    return f"{', '.join(first)} and {last}" if first else last
