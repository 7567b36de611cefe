"""The `Run` model: an order to play games, with its status, its progress and its verdict."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar, Self

from django.db import models
from django.db.models import F, Q
from django.utils import timezone
from django.utils.functional import cached_property

from matches import experiments
from matches.experiments import base
from matches.experiments.screen import Screen
from matches.experiments.strength import StrengthTest
from matches.experiments.tuning import Tuner
from registry.conditions import Conditions
from registry.errors import ConflictError, Notice, Remedy
from registry.inputs.text import count, storable
from registry.models import Engine, Pool
from registry.models.compiled import compiled

from .bulk import unindexed
from .events import EventType
from .numbered import NumberedQuerySet
from .snapshot import snapshot

if TYPE_CHECKING:
    from .stage import Stage

_TURN_ORDER = ("-priority", F("last_wave_at").asc(nulls_first=True), "id")
"""Highest priority first, then the run that has waited longest for a wave, then the oldest."""


class RunQuerySet(NumberedQuerySet["Run"]):
    def unfinished(self) -> Self:
        """Keep the active, paused and interrupted runs. Broken runs are left out."""
        return self.filter(status__in=Run.UNFINISHED)

    def experiments(self) -> Self:
        """Keep the runs that are experiments, such as gates, comparisons, screens and tunings."""
        return self.filter(kind__in=experiments.requests())

    def with_stages(self) -> Self:
        """Preload each run's stages, pool and engines, in a fixed number of queries.

        An experiment's summary needs these. The stages' `trace` is deferred.
        """
        stages = Run.stage_set.field.model._default_manager.defer("trace")
        related = self.select_related(
            "pool", "gate__new__build", "gate__base__build", "tuning", "speed_test"
        )
        return related.prefetch_related(models.Prefetch("stage_set", stages, to_attr="stages"))

    def _fetch_all(self) -> None:
        """Read the runs and their prefetched stages as they were at one moment.

        Otherwise a stage could begin between the two queries, and a tuning would be read with its
        test's stage but without its `gate`.
        """
        if self._result_cache is None and self._prefetch_related_lookups:  # type: ignore[attr-defined]
            with snapshot():
                super()._fetch_all()
        else:
            super()._fetch_all()

    def latest_over(self) -> Self:
        """Keep the finished and aborted runs, with the most recently ended first."""
        # The other statuses are excluded, because a filter on the wanted ones would make SQLite use
        # the status index and then sort all history.
        others = [status for status in Run.Status if status not in Run.OVER]
        return self.exclude(status__in=others).order_by("-ended_at", "-id")

    def in_turn(self, pool_id: int, also: Collection[int]) -> Self:
        """Keep the pool's unfinished runs, and its runs whose IDs are in `also`.

        They are sorted by priority, highest first, and then by how long each has waited for a wave.
        """
        wanted = Q(status__in=Run.UNFINISHED) | Q(pk__in=also)
        return self.filter(unindexed("pool", pool_id), wanted).order_by(*_TURN_ORDER)

    def active_rated(self, pool_id: int) -> Self:
        """Keep the pool's active runs whose games change Elo."""
        return self.filter(unindexed("pool", pool_id), status=Run.Status.ACTIVE, rated=True)

    def waiting_for_rated_lock(self, pool_id: int, kinds: Collection[str]) -> Self:
        """Keep the pool's active rated runs of `kinds` that have games left to schedule.

        They are sorted as by `in_turn`, which is the order in which they get the rated lock: the
        right to have the pool's only open rated batch.
        """
        lacking = self.active_rated(pool_id).filter(scheduled__lt=F("games"), kind__in=kinds)
        return lacking.order_by(*_TURN_ORDER)


def kind_choices() -> list[tuple[str, Any]]:
    """Return the choices for `Run.kind`: the built-in kinds and every experiment.

    The field takes a function and not a list, so that a new kind needs no migration.
    """
    requests = experiments.requests().items()
    return list(
        (
            dict(Run.Kind.choices) | {kind: request.NOUN.title() for kind, request in requests}
        ).items()
    )


class Run(models.Model):
    """An order to play games, such as 400 rated games, a gate or a tuning.

    A run is stored in the database, so it outlives the command that started it and can be paused
    and resumed. A PGN import is a run too.
    """

    class Kind(models.TextChoices):
        """The kinds of run that have a module in `matches.services.runs.kinds`.

        An experiment can be a kind of run without being listed here. See `kind_choices`.
        """

        WAVES = "waves", "Waves"
        BATCH = "batch", "One scheduled batch"
        GATE = "gate", "Gate"
        COMPARE = "compare", "Comparison"
        TUNE = "tune", "Tuning"
        SCREEN = "screen", "Screen"
        RATE = "rate", "Rating"
        TOURNAMENT = "tournament", "Tournament"
        IMPORT = "import", "Import"
        SPEED = "speed", "Speed test"
        SELFPLAY = "selfplay", "Self-play"

    class Verdict(models.TextChoices):
        """How an experiment ended. A gate has `PROMOTED` for a pass and `REJECTED` for a fail."""

        PROMOTED = "promoted"
        REJECTED = "rejected"
        INCONCLUSIVE = base.INCONCLUSIVE
        PASSED = base.PASSED
        FAILED = base.FAILED

    class Status(models.TextChoices):
        """Whether a run is being played, and if not, how it stopped."""

        ACTIVE = "active"
        PAUSED = "paused"
        INTERRUPTED = "interrupted"
        """The foreground command that played the run was interrupted or has died."""
        FAILED = "failed", "Broken"
        """The run could not continue. Users see "broken", and it can be resumed."""
        FINISHED = "finished"
        ABORTED = "aborted"

    UNFINISHED = (Status.ACTIVE, Status.PAUSED, Status.INTERRUPTED)
    OVER = (Status.FINISHED, Status.ABORTED)
    """The statuses of a run that has ended. A broken run is in neither this nor `UNFINISHED`."""
    MOVES_ELO = (Verdict.PROMOTED, Verdict.REJECTED)
    """The verdicts with which a gate changes its candidate's Elo."""
    # An active run is activated again when its owner changes. A run that is not active can still
    # finish, when the games that were under way complete it.
    TRANSITIONS: ClassVar[dict[str, tuple[Status, ...]]] = {
        Status.ACTIVE: (Status.ACTIVE, Status.PAUSED, Status.INTERRUPTED, Status.FAILED, *OVER),
        Status.PAUSED: (Status.ACTIVE, *OVER),
        Status.INTERRUPTED: (Status.ACTIVE, *OVER),
        Status.FAILED: (Status.ACTIVE, *OVER),
        Status.FINISHED: (),
        Status.ABORTED: (),
    }
    """For each status, the statuses that a run may change to."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="runs")
    kind = models.CharField(max_length=10, choices=kind_choices, default=Kind.WAVES)
    status = models.CharField(max_length=12, choices=Status, default=Status.ACTIVE)
    message = models.TextField(blank=True, help_text="Why it stopped.")
    stopped_early = models.BooleanField(default=False, help_text="Somebody ended it with `stop`.")
    remedies = models.JSONField(default=list, blank=True, help_text="The ways out of that.")
    notes = models.JSONField(default=list, blank=True)
    verdict = models.CharField(max_length=12, choices=Verdict, blank=True)
    reason = models.TextField(blank=True, help_text="Why its experiment ended as it did.")

    description = models.TextField("note", blank=True)
    priority = models.IntegerField(default=0, help_text="Standing workers play higher ones first.")
    seconds_used = models.FloatField(
        null=True, blank=True, help_text="Its share of the workers. Empty until it competes."
    )
    rated = models.BooleanField()
    games = models.PositiveIntegerField()
    """How many games were ordered. For an experiment, the most that it may play."""
    focus = models.ForeignKey(Engine, models.PROTECT, null=True, blank=True, related_name="+")
    """The engine that the run is about, such as a gate's candidate, if there is one."""
    strategy = models.CharField(max_length=10, blank=True)
    seed = models.BigIntegerField(default=0)
    k_factor = models.FloatField("K", null=True, blank=True)
    batch_size = models.PositiveIntegerField(default=1)
    fits_workers = models.BooleanField(
        default=False, help_text="Its batch size follows the standing workers' slots."
    )
    overlap = models.BooleanField(default=False)
    """Whether the next rated wave may begin while the one before it is still being played."""
    conditions = models.JSONField()
    logs_dir = models.TextField(blank=True)

    manual = models.BooleanField(default=False, help_text="Played by outside controllers only.")
    owner = models.TextField(blank=True, help_text="The foreground command that plays it, if any.")
    owner_until = models.DateTimeField(null=True, blank=True)

    scheduled = models.IntegerField(
        default=0, help_text="Its matches that are not void or aborted."
    )
    played = models.IntegerField(default=0, help_text="Its matches with a valid result.")
    waves = models.PositiveIntegerField(default=0)
    last_wave_at = models.DateTimeField(null=True, blank=True)
    void_streaks = models.JSONField(
        default=dict, blank=True, help_text="The latest voids in a row, by the engine at fault."
    )
    left_out = models.JSONField(default=list, blank=True)
    """The IDs of the engines that the run has stopped pairing."""

    started_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    asked_before = False
    """True if this existing run was returned for a repeated request. It is not stored."""

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)
        indexes = (
            models.Index(name="run_by_priority", fields=("status", "priority")),
            models.Index(name="run_by_kind", fields=("status", "kind")),
            models.Index(name="run_by_end", fields=("ended_at", "id")),
        )

    def __str__(self) -> str:
        if request := experiments.requests().get(self.kind):
            return f"{request.NOUN.capitalize()} {self.pk}"
        return f"{'Import' if self.kind == self.Kind.IMPORT else 'Run'} {self.pk}"

    @property
    def is_experiment(self) -> bool:
        return self.kind in experiments.requests()

    # This is Django's `cached_property`, because the prefetch in `with_stages` can fill no other.
    @cached_property
    def stages(self) -> list["Stage"]:
        """The stages of an experiment, in order. The list is empty for any other run."""
        return self._read_stages() if self.is_experiment else []

    def _read_stages(self) -> list["Stage"]:
        stages = _stages_of(self.pk)
        for stage in stages:
            stage.run = self
        return stages

    @property
    def stage(self) -> "Stage":
        """The current stage of an experiment: the last one that has begun.

        Any other run has no stages, and raises IndexError.
        """
        return [stage for stage in self.stages if stage.status != stage.Status.QUEUED][-1]

    @property
    def test(self) -> StrengthTest:
        """The `StrengthTest` of the current stage. Use it only for a gate or a comparison."""
        experiment = self.stage.experiment
        assert isinstance(experiment, StrengthTest)
        return experiment

    @property
    def test_stages(self) -> list["Stage"]:
        """The stages that test a new side against a base, without screening or tuning stages."""
        return [stage for stage in self.stages if issubclass(stage.experiment_class, StrengthTest)]

    @property
    def screen(self) -> Screen:
        """The `Screen` experiment of the first stage. Use it only for a screen."""
        experiment = self.stages[0].experiment
        assert isinstance(experiment, Screen)
        return experiment

    @property
    def tuner(self) -> Tuner:
        """The `Tuner` experiment of the first stage. Use it only for a tuning."""
        experiment = self.stages[0].experiment
        assert isinstance(experiment, Tuner)
        return experiment

    @property
    def outcome(self) -> str:
        """The verdict as it is shown to users.

        A gate that passed is "promoted" only if it made its candidate the champion. It is
        "overtaken" if another engine took the title meanwhile, and otherwise "passed".
        """
        if self.verdict == self.Verdict.PROMOTED and not self.gate.crowned:
            return "overtaken" if self.gate.overtaken else self.Verdict.PASSED.value
        return self.verdict

    @property
    def is_aborted(self) -> bool:
        return self.status == self.Status.ABORTED

    @property
    def played_under(self) -> Conditions:
        """The run's stored `conditions`, as a `Conditions` object."""
        return Conditions.from_stored(self.conditions)

    @property
    def goal(self) -> int:
        """The total number of games that progress is measured against.

        This is `games`, until the run finishes by itself. It is then `played`, because a gate can
        finish with fewer games than it was allowed.
        """
        return self.played if self.finished_by_itself else self.games

    @property
    def is_speed_test(self) -> bool:
        return self.kind == self.Kind.SPEED

    @property
    def is_selfplay(self) -> bool:
        return self.kind == self.Kind.SELFPLAY

    @property
    def has_matches(self) -> bool:
        """Whether the run's games are stored as `Match` rows.

        A speed test plays no games, and self-play stores its games in shards.
        """
        return not (self.is_speed_test or self.is_selfplay)

    def done(self, unit: str = "game") -> str:
        """Return the progress in words: "12 games", or "5 rounds" for a speed test.

        `unit` is the noun to use for a game.
        """
        return self.speed_test.progress if self.is_speed_test else count(self.played, unit)

    @property
    def finished_by_itself(self) -> bool:
        """Whether the run finished by itself, and not because somebody ended it with `stop`."""
        return self.status == self.Status.FINISHED and not self.stopped_early

    @property
    def is_active(self) -> bool:
        return self.status == self.Status.ACTIVE

    @property
    def is_fitted(self) -> bool:
        """Whether the run is played for the fitted ratings: a rated run or a rating run.

        The fresh games after a gate are a rating run that changes no Elo.
        """
        return self.rated or self.kind == self.Kind.RATE

    @property
    def shown_status(self) -> str:
        """The status as it is shown to users.

        "failed" is shown as "broken", because users know "failed" as a test's verdict.
        """
        return "broken" if self.status == self.Status.FAILED else self.status

    @property
    def gave_up(self) -> bool:
        """Whether this is a rating run or a speed test that could not reach its target error."""
        if self.is_speed_test:
            return self.speed_test.unreachable
        plan = getattr(self, "rating_plan", None) if self.kind == self.Kind.RATE else None
        return bool(plan and plan.unreachable)

    @property
    def listed_status(self) -> str:
        """The status for a badge or a table column.

        It is `shown_status`, but "stopped" or "gave up" where "finished" would look like a success.
        """
        if self.status == self.Status.FINISHED and self.stopped_early:
            return "stopped"
        return "gave up" if self.gave_up else self.shown_status

    @property
    def notice(self) -> Notice:
        """Why the run has stopped or is waiting, with the remedies that a user can try."""
        return Notice(self.message, tuple(Remedy(**stored) for stored in self.remedies))

    @notice.setter
    def notice(self, notice: Notice) -> None:
        self.message = storable(notice.text)
        self.remedies = [remedy.stored() for remedy in notice.remedies]

    def require_transition(self, status: Status) -> None:
        """Raise ConflictError unless the run may change from its current status to `status`."""
        if status in self.TRANSITIONS[self.status]:
            return
        if status not in (self.Status.ACTIVE, *self.OVER):
            raise ConflictError(
                f"{self} is {self.shown_status}, and only an active run can be {status}."
            )
        raise ConflictError(f"{self} is {self.status} already.", *self.restart_remedies())

    def restart_remedies(self) -> list[Remedy]:
        """Return the remedy that tells a user how to start another run of this kind.

        The list is empty except for waves, single batches, rating runs and self-play.
        """
        if self.is_selfplay:
            return [Remedy("start another", "selfplay")]
        if self.kind == self.Kind.RATE:
            return [Remedy("start another", "rate", pool=self.pool)]
        if self.kind in (self.Kind.WAVES, self.Kind.BATCH):
            return [Remedy("start another", "start_run")]
        return []

    def note(self, *notes: str) -> None:
        """Add `notes` for whoever follows the run, and save them. Known notes are skipped."""
        if new := [note for note in notes if note not in self.notes]:
            self.notes += new
            self.save(update_fields=["notes"])

    def activate(self) -> None:
        """Make the run active again, and clear why and when it stopped.

        This also resets `seconds_used`, by which runs share the workers. The caller sets `owner`
        and saves. Raise ConflictError if the run is finished or aborted.
        """
        self.require_transition(self.Status.ACTIVE)
        self.status, self.notice, self.ended_at = self.Status.ACTIVE, Notice(""), None
        self.seconds_used, self.stopped_early = None, False

    def reopen(self, games: int) -> None:
        """Make a finished run active again, with `games` more games to play.

        Its verdict, its void streaks and its left-out engines are cleared. The caller sets `owner`
        and saves.
        """
        self.status, self.games = self.Status.PAUSED, self.scheduled + games
        self.void_streaks, self.left_out, self.verdict, self.reason = {}, [], "", ""
        self.activate()

    def stop(self, status: Status, why: str | Notice = "") -> None:
        """Save the run as paused, interrupted, broken, finished or aborted, and log an event.

        `why` becomes the run's notice, and its owner is cleared. Its matches, batches and stages
        are not changed. The caller holds the pool's lock, in the transaction that the event belongs
        to. Raise ConflictError if the run cannot change to `status`.
        """
        self.require_transition(status)
        self.status, self.notice = status, why if isinstance(why, Notice) else Notice(why)
        self.owner, self.owner_until, self.ended_at = "", None, timezone.now()
        self.save(
            update_fields=["status", "message", "remedies", "owner", "owner_until", "ended_at"]
        )
        self.refresh_from_db(fields=["played"])
        played = self.done() if self.is_speed_test else f"{self.played} of {self.goal} games played"
        EventType(f"run {status}").log(f"run {self.pk}", played, reason=self.message)


@compiled
def _stages_of(run_id: int) -> "models.QuerySet[Stage]":
    stages: Any = Run.stage_set.field.model._default_manager
    found: models.QuerySet[Stage] = stages.filter(run=run_id).defer("trace")
    return found
