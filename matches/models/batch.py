"""The `Batch` and `Import` models, and the names of the ledgers that tallies are kept for."""

from collections.abc import Sequence
from typing import Self

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from registry.errors import ConflictError, Remedy
from registry.models import Engine, Event, Pool
from registry.services.audit import ARENA

from .events import EventType
from .group import Group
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


class BatchQuerySet(NumberedQuerySet["Batch"]):
    def live(self) -> Self:
        """Keep the open and the queued batches, oldest first."""
        # The `+ 0` keeps SQLite from sorting by an index that would scan all history.
        return self.filter(status__in=Batch.LIVE).order_by(F("id") + 0)

    def rated_lock_holder(self, pool_id: int) -> "Batch | None":
        """Return the batch that holds the pool's rated lock, or None if the lock is free.

        The holder is the pool's oldest rated batch that is open or queued. The pool's other rated
        batches wait for it, so that Elo changes apply in order.
        """
        return self.live().filter(pool=pool_id, rated=True).first()

    def close(self, batches: Sequence["Batch"], status: Group.Status) -> None:
        """Save `batches` as finalized or cancelled, and log an event for each.

        Their matches and the ratings are not changed. `services.ledger.closing` does that.
        """
        now, action = timezone.now(), EventType(f"batch {status}").value
        for batch in batches:
            batch.status, batch.closed_at = status, now
        self.filter(pk__in=[batch.pk for batch in batches]).update(status=status, closed_at=now)
        Event.objects.bulk_create(ARENA.event(action, f"batch {b.pk}", b.note) for b in batches)


class Batch(Group):
    """Matches that are paired together, and whose Elo changes are applied together.

    A pool has at most one open rated batch, so that Elo changes apply in order. This rule is called
    the rated lock. Later rated batches are queued behind the open one.
    """

    MAX_MATCHES = 100_000

    class Kind(models.TextChoices):
        GAMES = "games"
        RATING = "rating", "Fresh games for the fit"

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="batches")
    run = models.ForeignKey(Run, models.PROTECT, null=True, blank=True, related_name="batches")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.GAMES)
    rated = models.BooleanField()
    held = models.BooleanField(default=False, help_text="Complete, and left for `finalize`.")
    keep_open = models.BooleanField(default=False, help_text="Only an operator finalizes it.")
    k_factor = models.FloatField("K")
    seed = models.BigIntegerField(default=0)
    focus = models.ForeignKey(Engine, models.PROTECT, null=True, blank=True, related_name="+")
    strategy = models.CharField(max_length=10, blank=True)
    note = models.TextField(blank=True)
    conditions = models.JSONField(null=True, blank=True, help_text="Empty until it is played.")
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True, blank=True)

    objects = BatchQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "batches"
        # Each game looks for the few live ones among all that its pool or its run ever had.
        indexes = (
            models.Index(name="batch_in_pool", fields=("pool", "status")),
            models.Index(name="batch_in_run", fields=("run", "status")),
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
        """The name of the ledger that counts this batch's games: "rated" or "unrated"."""
        return Ledger.RATED.value if self.rated else Ledger.UNRATED.value

    @property
    def closes_automatically(self) -> bool:
        """Whether the batch is closed without an operator, once nothing is left to play."""
        return not (self.held or self.keep_open)

    def require_live(self) -> None:
        """Raise ConflictError if the batch is finalized or cancelled."""
        if self.status == self.Status.FINALIZED:
            raise ConflictError(
                f"{self} is finalized, and later ratings rest on it.",
                Remedy("take its games out of the fitted ratings", "exclude"),
            )
        if self.status == self.Status.CANCELLED:
            raise ConflictError(f"{self} is cancelled already. Schedule new games instead.")

    def close(self, status: Group.Status) -> None:
        """Save the batch as finalized or cancelled, and log an event.

        Its matches and the ratings are not changed. `services.ledger.closing` does that.
        """
        Batch.objects.close([self], status)


class Import(models.Model):
    """The digest of content imported into a pool, so that importing it again adds nothing."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=32)
    name = models.TextField()
    run = models.ForeignKey(Run, models.CASCADE, null=True, blank=True, related_name="imports")
    last_match = models.BigIntegerField(
        null=True, blank=True, help_text="The last game that was stored with this content."
    )
    extends = models.ForeignKey(
        Run,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="An earlier import that holds the bare results with which the file begins.",
    )

    class Meta:
        constraints = (models.UniqueConstraint(name="import_once", fields=("digest", "pool")),)

    def __str__(self) -> str:
        return self.name
