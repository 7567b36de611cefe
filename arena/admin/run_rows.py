"""Prepare runs and tests as rows of a list, with a number of queries that does not grow with it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet

from arena.admin import links
from arena.wording import condition_words
from matches.experiments.fixed import FixedRule
from matches.experiments.sprt import SprtTest
from matches.experiments.strength import StrengthTest
from matches.models import Run, Stage, queue
from matches.selectors import games, verdicts
from registry.conditions import SEARCH_LIMITS, Given, search_limit
from registry.inputs.text import count
from registry.models import Book

SCORED_GAMES = 50_000
"""The most games for which a list names a run's leaders, or an unfinished run shows its score."""
MOST_NAMED = 5
"""The most runs that `names` spells out."""


@dataclass(frozen=True)
class Gauge:
    """An SPRT's LLR, drawn as a bar between its bounds.

    `zero`, `left` and `width` are in percent of the distance between the bounds.
    """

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
    """A run as one row of a list, with a property for each thing that the templates show."""

    run: Run
    playing: int = 0
    """How many of the run's games are being played."""
    book: str = ""
    """The name of the run's opening book."""
    exclusion_stamp: Hashable = None
    """A value that changes when a game is excluded or restored. It expires the cached `leaders`."""

    @property
    def test(self) -> StrengthTest | None:
        """The current stage's experiment if the run is a gate or a comparison, or else None."""
        experiment = self.run.stage.experiment if self.run.is_experiment else None
        return experiment if isinstance(experiment, StrengthTest) else None

    @property
    def subject(self) -> str:
        """The subject line of the tested commit, or "" unless it differs from the base's commit."""
        if not self.test:
            return ""
        new, base = self.run.gate.new.build, self.run.gate.base.build
        return new.subject if new and new.commit != (base and base.commit) else ""

    @property
    def url(self) -> str:
        return links.page_of(self.run)

    @property
    def state(self) -> str:
        """The word for the run's badge: "running", "waiting", or its outcome or status."""
        if self.run.is_active:
            is_measured = self.run.is_speed_test and self.run.speed_test.lease
            return "running" if self.playing or is_measured else "waiting"
        return self.run.outcome or self.run.listed_status

    @property
    def title(self) -> str:
        run = self.run
        if run.is_experiment:
            return run.stage.experiment.summary().headline
        if run.is_speed_test:
            return str(run.speed_test)
        if run.is_selfplay:
            return f"Self-play of {run.focus_id or 'the champion'}"
        whom = run.focus_id or f"pool {run.pool}"
        if run.kind == Run.Kind.IMPORT:
            return f"Imported games in {whom}"
        if run.kind == Run.Kind.TOURNAMENT:
            return f"Gauntlet of {whom}" if run.focus_id else f"Round robin in {whom}"
        if run.kind == Run.Kind.RATE:
            return f"Rating in {whom}" if run.rated else f"Rating {whom} with fresh games"
        return f"{'Rated' if run.rated else 'Unrated'} games of {whom}"

    @property
    def conditions(self) -> str:
        if self.test:
            stage = self.run.stage
            parts = [limits_of(stage), self.book, *verdicts.alterations(stage)]
        else:
            parts = [condition_words.phrase(search_limit(self.run.conditions)), self.book]
        return ", ".join(filter(None, parts))

    @property
    def rule(self) -> str:
        """A test's stopping rule in words, such as "SPRT [0, 5] nElo", or "" for other runs."""
        if not (test := self.test):
            return ""
        text, stages = count(test.games, "game"), len(self.run.stages)
        if isinstance(test, SprtTest):
            scale = "nElo" if test.sprt.model == "normalized" else f"{test.sprt.model} Elo"
            text = f"SPRT [{test.sprt.elo0:g}, {test.sprt.elo1:g}] {scale}"
        elif isinstance(test, FixedRule):
            text += f", above {test.win_rate_to_beat * 100:g}%"
        return f"{text}, stage {self.run.stage.number} of {stages}" if stages > 1 else text

    @property
    def progress(self) -> str:
        """How far the run has come, as a progress bar or as text.

        A test counts only the games in its score, which are the complete pairs of its current
        stage.
        """
        run = self.run
        if run.is_speed_test:
            return ": ".join(map(str, filter(None, [run.done(), run.speed_test.estimate])))
        if run.gave_up:
            return count(run.played, "game")
        if not self.test and run.kind == Run.Kind.SCREEN:
            return f"{run.screen.summary().nearness}, {count(run.played, 'game')}"
        if not self.test:
            return links.progress(run.played, run.goal)
        if run.is_aborted:
            return ""
        counted = run.stage.counted
        return links.progress(counted, counted if run.finished_by_itself else run.stage.games)

    @property
    def forfeits(self) -> dict[str, int]:
        """The number of games that each side of a test forfeited, as "candidate" and "champion"."""
        return verdicts.forfeits(self.run)

    @property
    def is_doubtful(self) -> bool:
        """Whether the run is a test without a decision whose Elo rests on forfeits or repeats."""
        if not (test := self.test) or self.run.verdict not in ("", Run.Verdict.INCONCLUSIVE):
            return False
        return test.is_spoiled or (test.state.base_forfeited_often and not test.allow_forfeits)

    @property
    def gauge(self) -> Gauge | None:
        if isinstance(test := self.test, SprtTest) and not self.run.is_aborted:
            return Gauge(test.llr, test.sprt.lower, test.sprt.upper)
        return None

    @property
    def leaders(self) -> list[games.Record]:
        """The records of the engines that share the best score in a finished run.

        The list is empty for an experiment, an import, a rating run, a run without matches, or a
        run of more than `SCORED_GAMES` games.
        """
        run = self.run
        return _leaders(run, run.ended_at, self.exclusion_stamp) if _names_leaders(run) else []


def limits_of(stage: Stage) -> str:
    """Return the search limits that the two sides of `stage` play at, in words."""
    limited = [engine for engine in verdicts.engines(stage) if engine.limit]
    own = [f"{engine} at {condition_words.phrase(engine.limit)}" for engine in limited]
    return ", ".join(filter(None, [condition_words.phrase(verdicts.played_limit(stage)), *own]))


def played_under(run: Run) -> Given:
    """Return the run's conditions, without the search limit if no engine of a test uses it."""
    if not run.is_experiment or verdicts.played_limit(run.stage):
        return dict(run.conditions)
    return {name: value for name, value in run.conditions.items() if name not in SEARCH_LIMITS}


def _names_leaders(run: Run) -> bool:
    """Return whether a list names the engines with the best score in `run`.

    That is done only for a finished run of moderate size, and not for an experiment or an import.
    Nor is it done for a rating run, whose scores say little because engines meet their equals.
    """
    if run.is_experiment or not run.has_matches or run.kind in (Run.Kind.RATE, Run.Kind.IMPORT):
        return False
    return run.status == Run.Status.FINISHED and run.played <= SCORED_GAMES


@lru_cache(maxsize=256)
def _leaders(
    run: Run, _ended_at: datetime | None, _exclusion_stamp: Hashable
) -> list[games.Record]:
    """Return the leaders of `run`. The other arguments only serve as part of the cache key."""
    return games.score_of(run).leaders


def with_tests(runs: Any) -> QuerySet[Run]:
    """Return the queryset `runs` with the related rows that `Row` reads loaded in advance."""
    related: QuerySet[Run] = runs.with_stages().select_related("rating_plan")
    return related.defer("rating_plan__queue", "rating_plan__seen")


def of(runs: Iterable[Run]) -> list[Row]:
    """Return a `Row` for each of `runs`, which should come from `with_tests`."""
    runs = list(runs)
    playing = Counter(queue.games_in_play())
    books = Book.objects.in_bulk({run.conditions.get("book") or 0 for run in runs})
    stamp = games.exclusion_stamp() if any(map(_names_leaders, runs)) else None
    return [
        Row(run, playing[run.pk], str(books.get(run.conditions.get("book"), "")), stamp)
        for run in runs
    ]


def names(runs: Sequence[Run]) -> str:
    """Return a phrase such as "comparison 3, run 7 and 2 more". `runs` must not be empty."""
    named = [str(run).lower() for run in runs[:MOST_NAMED]]
    if len(runs) > MOST_NAMED:
        named.append(f"{len(runs) - MOST_NAMED} more")
    *first, last = named
    return f"{', '.join(first)} and {last}" if first else last
