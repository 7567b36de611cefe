"""The kinds of run, and `RunKind`, the base class that defines how a run behaves.

Each value of `Run.Kind` has a module of that name in this package, which exports its subclass of
`RunKind` as `KIND`. `of(run)` returns an instance of the right class for a run.
"""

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
    """A cached view of a pool's live (open or queued) batches and of its runs that need attention.

    Each property is read from the database on first use, so make a new instance to see changes.
    With a `run_id`, the view is narrowed to that run and to the rated run that may get the pool's
    rated lock after it. Pass `run` as well if that run is loaded already.
    """

    def __init__(self, pool_id: int, run_id: int | None = None, run: Run | None = None) -> None:
        self.pool_id, self.run_id = pool_id, run_id
        if run:
            self.own = [run]

    @cached_property
    def own(self) -> list[Run]:
        """A list with the run that `run_id` names.

        The list is empty without a `run_id`, or if the run was deleted along with its engine.
        """
        return run_with_pool(self.run_id or 0)

    @cached_property
    def live(self) -> list[Batch]:
        """The live batches in this view, oldest first, each annotated with `has_unfinished`.

        The view of a rated run has all the pool's rated batches, because they close in order.
        """
        if self.run_id is None:
            return _live(pool=self.pool_id)
        if not self.own or self.own[0].is_experiment:
            return []
        return self.rated if self.own[0].rated else _live(run=self.run_id)

    @cached_property
    def rated(self) -> list[Batch]:
        """All the pool's live rated batches, oldest first. The first holds the rated lock."""
        return _live(pool=self.pool_id, rated=True)

    @cached_property
    def runs(self) -> list[Run]:
        """The runs that may have a step due, by priority and then by how long they have waited.

        For a whole pool, these are the runs that are unfinished or have a live batch or an open
        stage. With a `run_id`, that run comes first. If it is rated and the rated lock is free, the
        next run that waits for the lock follows.
        """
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
        """Return the live batches of `run`, oldest first."""
        among = self.rated if run.rated else self.live
        return [batch for batch in among if batch.run_id == run.pk]


@compiled
def run_with_pool(run_id: int) -> QuerySet[Run]:
    """Return the run with its pool loaded, as a list that is empty if there is no such run."""
    return Run.objects.filter(pk=run_id).select_related("pool")


@compiled
def _waiting_for_rated_lock(pool_id: int) -> QuerySet[Run]:
    taking_turns = [name for name in Run.Kind.values if class_of(name).takes_turns]
    return Run.objects.waiting_for_rated_lock(pool_id, taking_turns)[:2]


@compiled
def _live(**which: object) -> QuerySet[Batch]:
    """Return the live batches that match the filter `which`, annotated with `has_unfinished`."""
    unfinished = Match.objects.filter(batch=OuterRef("pk"), status__in=Match.UNFINISHED)
    live = Batch.objects.live().filter(**which).defer("conditions", "created_at")
    return live.annotate(has_unfinished=Exists(unfinished))


@dataclass(frozen=True)
class RunSummary:
    """The texts and figures that the terminal, the site and notifications show of a run."""

    headline: str
    """What the run is, in one line, such as "a against b"."""
    order: str = ""
    """What was ordered, such as "rated, in waves of 4". It is empty for an experiment."""
    score: str = ""
    """The run's current result in one line, if it has one."""
    counted: int = 0
    """How many games `score` is based on. For a speed test, how many rounds."""
    nearness: str = ""
    """How near the run is to its end, for a run whose count of games does not show that."""
    report: list[str] = field(default_factory=list)
    """The lines of the run's report. There are none if a leaderboard shows its results."""
    verdict: str = ""
    """The verdict as people read it, such as "passed" or "gave up". It is empty without one."""
    outcome: str = ""
    """The word that decides the command's exit code, such as "failed" or "unreachable"."""


class RunKind:
    """The behaviour of one run. Each kind of run is a subclass that overrides these hooks.

    `progress.advance` moves a run forward by calling three hooks on one instance:

    1. `is_due` checks, without a lock, whether there is anything to do.
    2. `prepare` does the slow work, still without a lock.
    3. `step` writes the changes, in a transaction that holds the pool's lock.

    If `prepare` or `step` raises an `ArenaError`, the step is rolled back and `fail` is called.

    This base class never has a step due. It is used for a run of a kind that only a newer release
    knows, so such a run is left alone.
    """

    keeps_score = False
    """Whether the summary has a `score`, which the terminal shows in place of a line per game."""
    takes_turns = False
    """Whether the run makes one batch after another, and so waits for the rated lock if rated."""
    replaces_games = False
    """Whether the run pairs new games in place of aborted ones.

    If so, the games of an engine at fault are aborted even when the run fails.
    """

    def __init__(self, run: Run, wanted: int = 0) -> None:
        self.run = run
        self.wanted = wanted
        """How many of the run's games a waiting worker would like to find scheduled."""
        self.successor: Run | None = None
        """A new run that `step` has started. `progress` advances it right after the step."""

    def wants_batch(self) -> bool:
        """Return whether the run needs another batch, regardless of its status and its turn.

        `progress` calls this to find out whether a rated run is waiting for the rated lock.
        """
        return False

    def waits_for_slowest(self) -> bool:
        """Return whether workers sit idle until the slowest game of each batch is finished.

        The terminal calls this after a run, to decide whether to suggest `--overlap`.
        """
        return False

    def waiting_for(self) -> str:
        """Return a sentence on what the active run is waiting for, or "" if there is nothing.

        `lifecycle.waiting_for` calls this after it has ruled out the causes that all kinds share.
        """
        return ""

    def games_on_demand(self, pool: PoolState, slots: int) -> int:  # noqa: ARG002
        """Return how many more games the run could schedule now if workers asked for them.

        This is called without a lock, to size a worker's chunk of games. `slots` is the number of
        worker processes that share the run.
        """
        return 0

    def is_due(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Return whether `step` has anything to do.

        This is called without a lock after results and on every poll, so it must be cheap.
        """
        return False

    def prepare(self) -> None:
        """Do the slow part of the next step, such as pairing, and keep the result on `self`.

        This is called without a lock, after `is_due` has returned True and before `step`. Raise an
        `ArenaError` if the run cannot continue.
        """

    def prepare_to_resume(self) -> None:
        """Raise an `ArenaError` if the halted run could not continue.

        This is called without a lock, before a run that has no live batch is resumed.
        """
        self.prepare()

    def step(self, pool: PoolState) -> bool:  # noqa: ARG002
        """Do what is due, such as scheduling games or finishing the run.

        This is called after `prepare`, in a transaction that holds the pool's lock. `self.run` and
        `pool` are freshly read, and another process may have taken the step since `prepare`. Return
        True if more may be due, so that `progress` checks again at once.
        """
        return False

    def fail(self, why: Notice) -> bool:
        """Halt the run as failed ("broken") because of `why`, and return whether it was halted.

        A run that is not active is left as it is. This is called under the pool's lock, for
        instance after `prepare` or `step` has raised an `ArenaError`.
        """
        if not self.run.is_active:
            return False
        self.halt(Run.Status.FAILED, why)
        return True

    def halt(self, status: Run.Status, why: str | Notice) -> None:
        """Stop the run with `status`, failed or interrupted, so that it can be resumed later.

        A failure sends a notification. The caller holds the pool's lock.
        """
        self.before_halt()
        self.run.stop(status, why)
        if status == Run.Status.FAILED:
            self._announce("could not go on")

    def finish(self, why: str = "") -> None:
        """Mark the run as finished, with `why` as its message, and send a notification."""
        self.run.stop(Run.Status.FINISHED, why)
        self._announce("is finished")

    def prepare_to_stop(self) -> None:
        """Do the slow part of `stop_now`. This is called just before it, without a lock."""

    def stop_now(self, why: str) -> None:
        """Finish the run early with the results that it has, because a user has stopped it.

        This is called under the pool's lock, after the run's unfinished games have been aborted.
        `why` is a sentence that says who stopped the run.
        """
        self.finish(why)

    def before_halt(self) -> None:
        """Clean up before the run fails or is interrupted. `halt` calls this under the lock."""

    def abort(self, reason: str) -> None:
        """Mark the run as aborted, which is final.

        This is called under the pool's lock. The caller deals with the run's batches and matches.
        """
        self.run.stop(Run.Status.ABORTED, reason)

    def require_extendable(self) -> int:
        """Raise `ConflictError` unless the run can be given more games.

        Return the fewest games that an extension must add, or 0 if any number will do.
        `stopping.extend` calls this without a lock, and again under the pool's lock.
        """
        raise ConflictError(
            f"{self.run} is no test, screen or tuning.", *self.run.restart_remedies()
        )

    def extend(self, games: int) -> None:
        """Let the run play `games` more games. A kind that can be extended must override this.

        This is called under the pool's lock, after `require_extendable` has accepted the run and
        the run has been made active again.
        """
        raise NotImplementedError

    def can_continue(self) -> bool:
        """Return whether the run has games to play without the engines in `run.left_out`.

        This is called after an engine is added to that list, for instance because it keeps voiding
        games. False makes the run fail. By default, any match between two other engines is enough,
        even a finished one.
        """
        theirs = Q(white__in=self.run.left_out) | Q(black__in=self.run.left_out)
        return self.run.matches.exclude(theirs).exists()

    def played_limit(self) -> dict[str, Any]:
        """Return the run's search limit, or {} if every engine plays at a limit of its own."""
        limits = list(self.run.pool.engines.filter(enabled=True).values_list("limit", flat=True))
        return {} if limits and all(limits) else search_limit(self.run.conditions)

    def summary(self) -> RunSummary:
        """Return what the terminal, the site and notifications show of the run."""
        rated = "rated" if self.run.rated else "unrated"
        return RunSummary(f"{rated.title()}, {self.run.focus_id or self.run.pool}", rated)

    def _announce(self, what: str) -> None:
        """Notify all recipients of the run's end. The title has its verdict, or else `what`."""
        if not Recipient.objects.exists():
            return
        run, summary = self.run, self.summary()
        played = f"{run.done()} played in pool {run.pool}."
        lines = [run.description, run.message, *(summary.report or [played])]
        title = f"{run} {summary.verdict or what}: {summary.headline}"
        notifications.announce(title, "\n".join(filter(None, lines)), run)


def of(run: Run, wanted: int = 0) -> RunKind:
    """Return an instance of the `RunKind` subclass that handles `run`.

    `wanted` is how many of the run's games a waiting worker would like to find scheduled.
    """
    return class_of(run.kind)(run, wanted)


@cache
def class_of(name: str) -> type[RunKind]:
    """Return the class that handles runs of the kind `name`.

    An experiment without a module here gets `ExperimentRun`, and an unknown kind gets `RunKind`.
    """
    if name in Run.Kind.values:
        kind: type[RunKind] = import_module(f"{__name__}.{name}").KIND
    elif name in experiments.requests():
        kind = import_module("matches.services.runs.driver").ExperimentRun
    else:
        kind = RunKind
    return kind
