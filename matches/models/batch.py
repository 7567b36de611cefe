from typing import Self

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from registry.errors import ConflictError, Remedy
from registry.models import Book, Engine, Pool, sql

from .events import EventType
from .numbered import NumberedQuerySet
from .run import Run


class Ledger(models.TextChoices):
    """The sets of games that tallies are kept for. `FIT` and `REPEATED` overlap the others."""

    RATED = "rated"
    UNRATED = "unrated"
    IMPORTED = "imported"
    FIT = "fit"
    REPEATED = "repeated"
    """The unrated games that repeat an earlier game."""


# With a parameter in its place, SQLite would plan the statement anew at each call.
_LIVE = "status IN ('open', 'queued')"


class BatchQuerySet(NumberedQuerySet["Batch"]):
    def live(self) -> Self:
        """Open or queued, oldest first."""
        # For an order by the plain ID, SQLite would take an index that goes through all history.
        return self.filter(status__in=Batch.LIVE).order_by(F("id") + 0)

    def live_in(self, pool_id: int) -> list["Batch"]:
        return sql.select(Batch, f"pool_id = %s AND {_LIVE} ORDER BY id + 0", pool_id)

    def live_rated_in(self, pool_id: int) -> list["Batch"]:
        where = f"pool_id = %s AND {_LIVE} AND rated ORDER BY id + 0"
        return sql.select(Batch, where, pool_id)

    def live_of(self, run_id: int) -> list["Batch"]:
        return sql.select(Batch, f"run_id = %s AND {_LIVE} ORDER BY id + 0", run_id)

    def rated_lock_holder(self, pool_id: int) -> "Batch | None":
        """The pool's open rated batch."""
        return next(iter(self.live_rated_in(pool_id)), None)

    def incomplete(self) -> list[int]:
        return [id for (id,) in sql.fetch("SELECT id FROM matches_batch WHERE completing")]


class Batch(models.Model):
    """Matches that are rated together, and the conditions they are played under."""

    MAX_MATCHES = 100_000

    class Kind(models.TextChoices):
        GAMES = "games"
        GATE = "gate"
        EXPERIMENT = "experiment"
        RATING = "rating"
        IMPORT = "import"

    class Status(models.TextChoices):
        QUEUED = "queued"
        OPEN = "open"
        FINALIZED = "finalized"
        CANCELLED = "cancelled"

    LIVE = (Status.OPEN, Status.QUEUED)
    _FEEDING_FIT = (Kind.GATE, Kind.RATING, Kind.IMPORT)

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="batches")
    run = models.ForeignKey(Run, models.PROTECT, null=True, blank=True, related_name="batches")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.GAMES)
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN, db_index=True)
    rated = models.BooleanField()
    held = models.BooleanField(default=False, help_text="Complete, and left for `finalize`.")
    keep_open = models.BooleanField(default=False, help_text="Only an operator finalizes it.")
    completing = models.BooleanField(
        default=False, help_text="It is finalized, and its many matches follow a part at a time."
    )
    passed = models.BooleanField(
        default=False, help_text="Its games passed a test, so they stay out of the fit."
    )
    k_factor = models.FloatField("K")
    seed = models.BigIntegerField(default=0)
    focus = models.ForeignKey(Engine, models.PROTECT, null=True, blank=True, related_name="+")
    strategy = models.CharField(max_length=10, blank=True)
    note = models.TextField(blank=True)
    conditions = models.JSONField(null=True, blank=True, help_text="Empty until it is played.")
    book = models.ForeignKey(Book, models.PROTECT, null=True, blank=True, related_name="+")
    dealt = models.BooleanField(default=False, help_text="Its matches have their openings.")
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True, blank=True)

    objects = BatchQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "batches"
        # Each game looks for the few live ones among all that its pool or its run ever had.
        indexes = (
            models.Index(name="batch_in_pool", fields=("pool", "status")),
            models.Index(name="batch_in_run", fields=("run", "status")),
            models.Index(name="batch_completing", fields=("id",), condition=Q(completing=True)),
            models.Index(name="batch_passed", fields=("pool",), condition=Q(passed=True)),
        )
        constraints = (
            models.UniqueConstraint(
                name="one_open_rated_batch",
                fields=("pool",),
                condition=Q(rated=True, status="open"),
            ),
            models.CheckConstraint(
                name="only_plain_batches_are_rated", condition=Q(rated=False) | Q(kind="games")
            ),
        )

    def __str__(self) -> str:
        return f"Batch {self.pk}"

    @property
    def ledger(self) -> str:
        if self.rated:
            return Ledger.RATED.value
        return Ledger.IMPORTED.value if self.kind == self.Kind.IMPORT else Ledger.UNRATED.value

    @property
    def feeds_fit(self) -> bool:
        return self.rated or (self.kind in self._FEEDING_FIT and not self.passed)

    @property
    def is_experiment(self) -> bool:
        """Its engines play otherwise than as they are registered, so it is in no tally or list."""
        return self.kind == self.Kind.EXPERIMENT

    @property
    def checks_files(self) -> bool:
        """Something is decided by its results, so a changed file voids a game."""
        return self.rated or self.kind != self.Kind.GAMES

    @property
    def closed_by_run(self) -> bool:
        """Its run decides when it is complete. Other batches are when nothing is left to play."""
        return self.kind in (self.Kind.GATE, self.Kind.EXPERIMENT)

    @property
    def closes_itself(self) -> bool:
        """It is settled as soon as nothing is left to play."""
        return not (self.held or self.keep_open or self.closed_by_run)

    def require_live(self) -> None:
        if self.status == self.Status.FINALIZED:
            raise ConflictError(
                f"{self} is finalized, and later ratings rest on it.",
                Remedy("take its games out of the fitted ratings", "exclude"),
            )
        if self.status == self.Status.CANCELLED:
            raise ConflictError(f"{self} is cancelled already. Schedule new games instead.")

    def close(self, status: Status) -> None:
        self.status, self.closed_at = status, timezone.now()
        Batch.objects.update_rows([self], "status", "closed_at")
        EventType(f"batch {status}").log(self, self.note)


class Import(models.Model):
    """Content that was imported, so that importing it again adds nothing."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=32)
    name = models.TextField()

    class Meta:
        constraints = (models.UniqueConstraint(name="import_once", fields=("digest", "pool")),)

    def __str__(self) -> str:
        return self.name
