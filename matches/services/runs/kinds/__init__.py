"""The kinds of run. Each value of `Run.Kind` has a module here, which names its class `KIND`."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from matches import experiments
from matches.models import Batch, Match, Run, Stage
from registry.conditions import search_limit
from registry.errors import ConflictError, Notice
from registry.models import Pool, Recipient
from registry.models.compiled import compiled
from registry.services import notifications


class PoolState:
    """A pool's live batches and runs, each read when it is first asked for.

    With a `run_id` it holds only that run and the rated run whose turn it may bring.
    """

    def __init__(self, pool_id: int, run_id: int | None = None, run: Run | None = None) -> None:
        self.pool_id, self.run_id = pool_id, run_id
        if run:
            self.own = [run]

    @cached_property
    def own(self) -> list[Run]:
        """The run with `run_id`, unless it was deleted with its engine."""
        return run_with_pool(self.run_id or 0)

    @cached_property
    def live(self) -> list[Batch]:
        """Oldest first. Each says whether it `has_unfinished` matches."""
        if self.run_id is None:
            return _live(pool=self.pool_id)
        if not self.own or self.own[0].is_experiment:
            return []
        return self.rated if self.own[0].rated else _live(run=self.run_id)

    @cached_property
    def rated(self) -> list[Batch]:
        return _live(pool=self.pool_id, rated=True)

    @cached_property
    def runs(self) -> list[Run]:
        """The runs that are unfinished or still have games, by priority and then by their wait."""
        if self.run_id is None:
            playing = {batch.run_id for batch in self.live if batch.run_id}
            playing.update(
                Stage.objects.open().filter(pool=self.pool_id).values_list("run", flat=True)
            )
            runs, pool = list(Run.objects.in_turn(self.pool_id, playing)), None
        else:
            runs = list(self.own)
            pool = runs[0].pool if runs else None
            if runs and runs[0].rated and not self.rated:
                runs += [run for run in self.want_rated_lock[:1] if run != runs[0]]
        for run in runs:
            run.pool = pool = pool or Pool.objects.get(pk=self.pool_id)
        return runs

    @cached_property
    def want_rated_lock(self) -> list[Run]:
        """The next two rated runs that wait for the pool's rated lock."""
        return _waiting_for_rated_lock(self.pool_id)

    def batches_of(self, run: Run) -> list[Batch]:
        among = self.rated if run.rated else self.live
        return [batch for batch in among if batch.run_id == run.pk]


@compiled
def run_with_pool(run_id: int) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id).select_related("pool")


@compiled
def _waiting_for_rated_lock(pool_id: int) -> QuerySet[Run]:
    taking_turns = [name for name in Run.Kind.values if class_of(name).takes_turns]
    return Run.objects.waiting_for_rated_lock(pool_id, taking_turns)[:2]


@compiled
def _live(**which: object) -> QuerySet[Batch]:
    unfinished = Match.objects.filter(batch=OuterRef("pk"), status__in=Match.UNFINISHED)
    live = Batch.objects.live().filter(**which).defer("conditions", "created_at")
    return live.annotate(has_unfinished=Exists(unfinished))


@dataclass(frozen=True)
class RunSummary:
    """What the interfaces show of a run."""

    headline: str
    order: str = ""
    """How its games are made, unless it is an experiment."""
    score: str = ""
    counted: int = 0
    """The games in that score."""
    nearness: str = ""
    """How near its end is, where the count of games does not tell."""
    report: list[str] = field(default_factory=list)
    """What it found, if that is not a leaderboard."""
    verdict: str = ""
    outcome: str = ""
    """A word for what it found, which decides the exit code."""


class RunKind:
    """By itself it leaves a run alone, as befits a kind that only a newer release knows."""

    keeps_score = False
    """Its summary has a score, which is shown in place of each game."""
    takes_turns = False
    """It makes one batch after another, so a rated one waits for the rated lock."""
    replaces_games = False
    """It pairs anew, so a failed run need not keep the games of an engine at fault."""

    def __init__(self, run: Run, wanted: int = 0) -> None:
        self.run = run
        self.wanted = wanted
        """How many of its games a waiting worker would like to find scheduled."""
        self.successor: Run | None = None
        """A run that `step` has started, and whose own first step is due."""

    def wants_batch(self) -> bool:
        """Whether it needs a further batch, once it is active and has its turn."""
        return False

    def waits_for_slowest(self) -> bool:
        """Whether workers stand idle at the end of each batch."""
        return False

    def waiting_for(self) -> str:
        """Return what keeps it from scheduling games, if that is particular to its kind."""
        return ""

    def games_on_demand(self, pool: PoolState, slots: int) -> int:  # noqa: ARG002
        """Return how many more games it could schedule now, for so many worker processes."""
        return 0

    def is_due(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Whether `step` has anything to do, found without a lock."""
        return False

    def prepare(self) -> None:
        """The slow part of a step, such as pairing, with no lock. It may refuse."""

    def prepare_to_resume(self) -> None:
        """Refuse a stopped run that could not go on. It is called with no lock."""
        self.prepare()

    def step(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Under the pool's lock, with `run` and `pool` read anew. True if more may be due now."""
        return False

    def fail(self, why: Notice) -> bool:
        """A step was refused and rolled back. Under the pool's lock; True if the run failed."""
        if not self.run.is_active:
            return False
        self.halt(Run.Status.FAILED, why)
        return True

    def halt(self, status: Run.Status, why: str | Notice) -> None:
        """Stop the run so that it may be resumed."""
        self.before_halt()
        self.run.stop(status, why)
        if status == Run.Status.FAILED:
            self._announce("could not go on")

    def finish(self, why: str = "") -> None:
        self.run.stop(Run.Status.FINISHED, why)
        self._announce("is finished")

    def prepare_to_stop(self) -> None:
        """The slow part of `stop_now`, with no lock."""

    def stop_now(self, why: str) -> None:
        """Finish with the results that there are. The run's unfinished games are taken out."""
        self.finish(why)

    def before_halt(self) -> None:
        """Tidy up for a run that fails or is interrupted, and may be resumed."""

    def abort(self, reason: str) -> None:
        """End the run for good, once its batches are dealt with."""
        self.run.stop(Run.Status.ABORTED, reason)

    def require_extendable(self) -> int:
        """Refuse a run that cannot be given more games. Return the fewest that it would get."""
        raise ConflictError(
            f"{self.run} is no test, screen or tuning.", *self.run.ways_to_another()
        )

    def extend(self, games: int) -> None:
        raise NotImplementedError

    def can_go_on(self) -> bool:
        """Whether it has games to play without the engines in `left_out`."""
        theirs = Q(white__in=self.run.left_out) | Q(black__in=self.run.left_out)
        return self.run.matches.exclude(theirs).exists()

    def played_limit(self) -> dict[str, Any]:
        """Return the run's search limit, or nothing if all its engines play at their own."""
        limits = list(self.run.pool.engines.filter(enabled=True).values_list("limit", flat=True))
        return {} if limits and all(limits) else search_limit(self.run.conditions)

    def summary(self) -> RunSummary:
        rated = "rated" if self.run.rated else "unrated"
        return RunSummary(f"{rated.title()}, {self.run.focus_id or self.run.pool}", rated)

    def _announce(self, what: str) -> None:
        if not Recipient.objects.exists():
            return
        run, summary = self.run, self.summary()
        played = f"{run.done()} played in pool {run.pool}."
        lines = [run.description, run.message, *(summary.report or [played])]
        title = f"{run} {summary.verdict or what}: {summary.headline}"
        notifications.announce(title, "\n".join(filter(None, lines)), run)


def of(run: Run, wanted: int = 0) -> RunKind:
    return class_of(run.kind)(run, wanted)


@cache
def class_of(name: str) -> type[RunKind]:
    if name in Run.Kind.values:
        kind: type[RunKind] = import_module(f"{__name__}.{name}").KIND
    elif name in experiments.requests():
        kind = import_module("matches.services.runs.driver").ExperimentRun
    else:
        kind = RunKind
    return kind
