from typing import Self

from django.db import models
from django.utils import timezone

from registry.conditions import Conditions
from registry.errors import ConflictError, Notice, Remedy
from registry.models import Engine, Pool
from registry.text import storable

from .numbered import NumberedQuerySet


class RunQuerySet(NumberedQuerySet["Run"]):
    def unfinished(self) -> Self:
        return self.filter(status__in=Run.UNFINISHED)


class Run(models.Model):
    """An order to play games. It is a row, so it outlives the terminal that gave it."""

    class Kind(models.TextChoices):
        WAVES = "waves", "Waves"
        BATCH = "batch", "One scheduled batch"
        GATE = "gate", "Gate"

    class Status(models.TextChoices):
        ACTIVE = "active"
        PAUSED = "paused"
        INTERRUPTED = "interrupted"
        FAILED = "failed"
        FINISHED = "finished"
        ABORTED = "aborted"

    UNFINISHED = (Status.ACTIVE, Status.PAUSED, Status.INTERRUPTED)
    OVER = (Status.FINISHED, Status.ABORTED)

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="runs")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.WAVES)
    status = models.CharField(max_length=12, choices=Status, default=Status.ACTIVE, db_index=True)
    message = models.TextField(blank=True, help_text="Why it stopped.")
    remedies = models.JSONField(default=list, blank=True, help_text="The ways out of that.")
    notes = models.JSONField(default=list, blank=True)

    rated = models.BooleanField()
    games = models.PositiveIntegerField()
    focus = models.ForeignKey(Engine, models.PROTECT, null=True, blank=True, related_name="+")
    strategy = models.CharField(max_length=10, blank=True)
    seed = models.BigIntegerField(default=0)
    k_factor = models.FloatField("K", null=True, blank=True)
    batch_size = models.PositiveIntegerField(default=1)
    overlap = models.BooleanField(default=False)
    conditions = models.JSONField()
    logs_dir = models.TextField(blank=True)

    manual = models.BooleanField(default=False, help_text="Played by outside controllers only.")
    owner = models.TextField(blank=True, help_text="The foreground command that plays it, if any.")
    owner_until = models.DateTimeField(null=True, blank=True)

    booked = models.IntegerField(default=0, help_text="Its matches that are not void or aborted.")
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

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def played_under(self) -> Conditions:
        return Conditions.from_stored(self.conditions)

    @property
    def goal(self) -> int:
        """The games it is to play. A gate can finish with fewer than it was allowed."""
        return self.played if self.status == self.Status.FINISHED else self.games

    @property
    def wants_wave(self) -> bool:
        active = self.status == self.Status.ACTIVE
        return active and self.kind == self.Kind.WAVES and self.booked < self.games

    def require_not_over(self) -> None:
        if self.status in self.OVER:
            raise ConflictError(f"{self} is {self.status} already. Start another with `run`.")

    def note(self, *notes: str) -> None:
        """Keep notices for whoever follows the run, each once."""
        if new := [note for note in notes if note not in self.notes]:
            self.notes += new
            self.save(update_fields=["notes"])

    def activate(self) -> None:
        """Undo `stop`. The caller says who plays it, and saves."""
        self.status, self.message, self.ended_at = self.Status.ACTIVE, "", None
        self.remedies = []

    @property
    def notice(self) -> Notice:
        return Notice(self.message, tuple(Remedy(**stored) for stored in self.remedies))

    def stop(self, status: Status, why: str | Notice = "") -> None:
        notice = why if isinstance(why, Notice) else Notice(why)
        self.status, self.message = status, storable(notice.text)
        self.remedies = [remedy.stored() for remedy in notice.remedies]
        self.owner, self.owner_until = "", None
        self.ended_at = timezone.now()
        self.save(
            update_fields=["status", "message", "remedies", "owner", "owner_until", "ended_at"]
        )
