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

if TYPE_CHECKING:
    from .stage import Stage

_IN_TURN = ("-priority", F("last_wave_at").asc(nulls_first=True), "id")


class RunQuerySet(NumberedQuerySet["Run"]):
    def unfinished(self) -> Self:
        return self.filter(status__in=Run.UNFINISHED)

    def experiments(self) -> Self:
        return self.filter(kind__in=experiments.requests())

    def with_stages(self) -> Self:
        """Load what an experiment's summary needs, in a fixed number of queries."""
        stages = Run.stage_set.field.model._default_manager.defer("trace")
        related = self.select_related(
            "pool", "gate__new__build", "gate__base__build", "tuning", "speed_test"
        )
        return related.prefetch_related(models.Prefetch("stage_set", stages, to_attr="stages"))

    def latest_over(self) -> Self:
        """Finished and aborted ones, the last to end first."""
        # Asked for these statuses, SQLite would take their index and sort all history.
        others = [status for status in Run.Status if status not in Run.OVER]
        return self.exclude(status__in=others).order_by("-ended_at", "-id")

    def in_turn(self, pool_id: int, also: Collection[int]) -> Self:
        """A pool's unfinished runs and those others, by priority and then by their wait."""
        wanted = Q(status__in=Run.UNFINISHED) | Q(pk__in=also)
        return self.filter(unindexed("pool", pool_id), wanted).order_by(*_IN_TURN)

    def active_rated(self, pool_id: int) -> Self:
        return self.filter(unindexed("pool", pool_id), status=Run.Status.ACTIVE, rated=True)

    def waiting_for_rated_lock(self, pool_id: int, kinds: Collection[str]) -> Self:
        """The active rated runs of these kinds that lack games, in the order of `in_turn`."""
        lacking = self.active_rated(pool_id).filter(scheduled__lt=F("games"), kind__in=kinds)
        return lacking.order_by(*_IN_TURN)


def kind_choices() -> list[tuple[str, Any]]:
    """Return every kind of run. It is a function, so that a new kind needs no migration."""
    requests = experiments.requests().items()
    return list((dict(Run.Kind.choices) | {k: one.NOUN.title() for k, one in requests}).items())


class Run(models.Model):
    """An order to play games. It is a row, so it outlives the terminal that gave it."""

    class Kind(models.TextChoices):
        """These have a module in `matches.services.runs.kinds`. An experiment needs none."""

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
        """A gate has the first two words for passing and for failing."""

        PROMOTED = "promoted"
        REJECTED = "rejected"
        INCONCLUSIVE = base.INCONCLUSIVE
        PASSED = base.PASSED
        FAILED = base.FAILED

    class Status(models.TextChoices):
        ACTIVE = "active"
        PAUSED = "paused"
        INTERRUPTED = "interrupted"
        FAILED = "failed", "Broken"
        FINISHED = "finished"
        ABORTED = "aborted"

    UNFINISHED = (Status.ACTIVE, Status.PAUSED, Status.INTERRUPTED)
    OVER = (Status.FINISHED, Status.ABORTED)
    MOVES_ELO = (Verdict.PROMOTED, Verdict.REJECTED)
    # An active run is activated anew when it changes hands. A stopped one finishes when the games
    # that were under way complete it.
    TRANSITIONS: ClassVar[dict[str, tuple[Status, ...]]] = {
        Status.ACTIVE: (Status.ACTIVE, Status.PAUSED, Status.INTERRUPTED, Status.FAILED, *OVER),
        Status.PAUSED: (Status.ACTIVE, *OVER),
        Status.INTERRUPTED: (Status.ACTIVE, *OVER),
        Status.FAILED: (Status.ACTIVE, *OVER),
        Status.FINISHED: (),
        Status.ABORTED: (),
    }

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
    focus = models.ForeignKey(Engine, models.PROTECT, null=True, blank=True, related_name="+")
    strategy = models.CharField(max_length=10, blank=True)
    seed = models.BigIntegerField(default=0)
    k_factor = models.FloatField("K", null=True, blank=True)
    batch_size = models.PositiveIntegerField(default=1)
    fits_workers = models.BooleanField(
        default=False, help_text="Its batch size follows the standing workers' slots."
    )
    overlap = models.BooleanField(default=False)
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

    started_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)

    asked_before = False
    """Set on a run that is given in answer to a request for the same one. It is not stored."""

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

    # `with_stages` can fill in Django's own kind of cached property, and no other.
    @cached_property
    def stages(self) -> list["Stage"]:
        """The stages of an experiment, in order. Any other run has none."""
        return self._read_stages() if self.is_experiment else []

    def _read_stages(self) -> list["Stage"]:
        stages = _stages_of(self.pk)
        for stage in stages:
            stage.run = self
        return stages

    @property
    def stage(self) -> "Stage":
        """The latest stage that has begun."""
        return [stage for stage in self.stages if stage.status != stage.Status.QUEUED][-1]

    @property
    def test(self) -> StrengthTest:
        """The latest experiment of a gate or a comparison."""
        experiment = self.stage.experiment
        assert isinstance(experiment, StrengthTest)
        return experiment

    @property
    def test_stages(self) -> list["Stage"]:
        """The stages that test one player against another. A screen or a tuning is no test."""
        return [one for one in self.stages if issubclass(one.experiment_class, StrengthTest)]

    @property
    def screen(self) -> Screen:
        """The experiment of a screen's first stage."""
        experiment = self.stages[0].experiment
        assert isinstance(experiment, Screen)
        return experiment

    @property
    def tuner(self) -> Tuner:
        """The experiment of a tuning's first stage."""
        experiment = self.stages[0].experiment
        assert isinstance(experiment, Tuner)
        return experiment

    @property
    def outcome(self) -> str:
        """The verdict as people are told it. Only a gate that won the title is "promoted"."""
        if self.verdict == self.Verdict.PROMOTED and not self.gate.crowned:
            return "overtaken" if self.gate.overtaken else self.Verdict.PASSED.value
        return self.verdict

    @property
    def is_aborted(self) -> bool:
        return self.status == self.Status.ABORTED

    @property
    def played_under(self) -> Conditions:
        return Conditions.from_stored(self.conditions)

    @property
    def goal(self) -> int:
        """The games it is to play. A gate can finish with fewer than it was allowed."""
        return self.played if self.ran_its_course else self.games

    @property
    def is_speed_test(self) -> bool:
        return self.kind == self.Kind.SPEED

    @property
    def is_selfplay(self) -> bool:
        return self.kind == self.Kind.SELFPLAY

    @property
    def has_matches(self) -> bool:
        """Whether its games are rows of the ledger. A speed test has none, and self-play shards."""
        return not (self.is_speed_test or self.is_selfplay)

    def done(self, unit: str = "game") -> str:
        """Return how many games it has played, in words. A speed test has rounds instead."""
        return self.speed_test.progress if self.is_speed_test else count(self.played, unit)

    @property
    def ran_its_course(self) -> bool:
        """Whether it has finished by itself, and not because somebody stopped it."""
        return self.status == self.Status.FINISHED and not self.stopped_early

    @property
    def is_active(self) -> bool:
        return self.status == self.Status.ACTIVE

    @property
    def is_fitted(self) -> bool:
        """Whether it is played for the fit. The fresh games after a gate are, and move no Elo."""
        return self.rated or self.kind == self.Kind.RATE

    @property
    def shown_status(self) -> str:
        """The status as people are told it. To them, "failed" is a test's verdict."""
        return "broken" if self.status == self.Status.FAILED else self.status

    @property
    def gave_up(self) -> bool:
        """Whether it is a rating run or a speed test that finished without reaching its goal."""
        if self.is_speed_test:
            return self.speed_test.unreachable
        plan = getattr(self, "rating_plan", None) if self.kind == self.Kind.RATE else None
        return bool(plan and plan.unreachable)

    @property
    def listed_status(self) -> str:
        """The status for a badge or a column, where "finished" would look like a success."""
        if self.status == self.Status.FINISHED and self.stopped_early:
            return "stopped"
        return "gave up" if self.gave_up else self.shown_status

    @property
    def notice(self) -> Notice:
        return Notice(self.message, tuple(Remedy(**stored) for stored in self.remedies))

    @notice.setter
    def notice(self, notice: Notice) -> None:
        self.message = storable(notice.text)
        self.remedies = [remedy.stored() for remedy in notice.remedies]

    def require_transition(self, status: Status) -> None:
        if status in self.TRANSITIONS[self.status]:
            return
        if status not in (self.Status.ACTIVE, *self.OVER):
            raise ConflictError(
                f"{self} is {self.shown_status}, and only an active run can be {status}."
            )
        raise ConflictError(f"{self} is {self.status} already.", *self.ways_to_another())

    def ways_to_another(self) -> list[Remedy]:
        """Return how to start another run of this kind, unless that takes a request of its own."""
        if self.is_selfplay:
            return [Remedy("start another", "selfplay")]
        if self.kind == self.Kind.RATE:
            return [Remedy("start another", "rate", pool=self.pool)]
        if self.kind in (self.Kind.WAVES, self.Kind.BATCH):
            return [Remedy("start another", "start_run")]
        return []

    def note(self, *notes: str) -> None:
        """Keep notices for whoever follows the run, each once."""
        if new := [note for note in notes if note not in self.notes]:
            self.notes += new
            self.save(update_fields=["notes"])

    def activate(self) -> None:
        """Undo `stop`. The caller says who plays it, and saves."""
        self.require_transition(self.Status.ACTIVE)
        self.status, self.notice, self.ended_at = self.Status.ACTIVE, Notice(""), None
        self.seconds_used, self.stopped_early = None, False

    def reopen(self, games: int) -> None:
        """Give a finished run more games. The caller says who plays it, and saves."""
        self.status, self.games = self.Status.PAUSED, self.scheduled + games
        self.void_streaks, self.left_out, self.verdict, self.reason = {}, [], "", ""
        self.activate()

    def stop(self, status: Status, why: str | Notice = "") -> None:
        """The caller holds the pool's lock, in the transaction that the event belongs to."""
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
