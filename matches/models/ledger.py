"""What follows from the matches: rating changes, and the counts that spare scanning history."""

from django.db import models
from django.utils import timezone

from registry.models import Book, Engine

from .batch import Batch, Ledger


class RatingChange(models.Model):
    """Append-only: an engine's rating is its initial rating plus its changes."""

    engine = models.ForeignKey(Engine, models.PROTECT, related_name="rating_changes")
    batch = models.ForeignKey(
        Batch,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="rating_changes",
        help_text="Empty for the part of an imported rating that its games do not explain.",
    )
    delta = models.FloatField()
    rating_after = models.FloatField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(name="one_change_per_batch", fields=("batch", "engine")),
        )

    def __str__(self) -> str:
        return f"{self.engine_id} {self.delta:+.1f}"


class PairTally(models.Model):
    """Counts for one ordered pair in one ledger."""

    KEY = ("ledger", "white_id", "black_id")
    COUNTS = ("booked", "white_wins", "draws", "black_wins")

    pk = models.CompositePrimaryKey(*KEY)
    ledger = models.CharField(max_length=10, choices=Ledger)
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    booked = models.IntegerField(help_text="Matches not void or aborted, unplayed ones included.")
    white_wins = models.IntegerField()
    draws = models.IntegerField()
    black_wins = models.IntegerField()

    class Meta:
        indexes = (models.Index(name="tally_by_black", fields=("ledger", "black")),)

    def __str__(self) -> str:
        return f"{self.white_id} against {self.black_id}, {self.ledger}"


class EngineTally(models.Model):
    """Counts for one engine in one ledger."""

    KEY = ("ledger", "engine_id")
    COUNTS = ("booked", "booked_white", "wins", "draws", "losses", "whites", "forfeits", "voids")

    pk = models.CompositePrimaryKey(*KEY)
    ledger = models.CharField(max_length=10, choices=Ledger)
    engine = models.ForeignKey(Engine, models.PROTECT, related_name="tallies")
    booked = models.IntegerField(default=0)
    booked_white = models.IntegerField(default=0)
    wins = models.IntegerField(default=0)
    draws = models.IntegerField(default=0)
    losses = models.IntegerField(default=0)
    whites = models.IntegerField(default=0)
    forfeits = models.IntegerField(default=0)
    voids = models.IntegerField(default=0, help_text="Leaves out those blamed on the opponent.")

    def __str__(self) -> str:
        return f"{self.engine_id}, {self.ledger}"

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses


class OpeningCursor(models.Model):
    """How far one ordered pair has gone through one book."""

    book = models.ForeignKey(Book, models.PROTECT, related_name="+", db_index=False)
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    next = models.PositiveIntegerField(default=0)
    returned = models.JSONField(default=list, help_text="Numbers below `next` still to be played.")

    class Meta:
        constraints = (
            models.UniqueConstraint(name="one_cursor", fields=("book", "white", "black")),
        )

    def __str__(self) -> str:
        return f"{self.white_id} against {self.black_id} in book {self.book_id}"

    def take(self) -> int:
        if self.returned:
            return int(self.returned.pop())
        self.next += 1
        return self.next - 1

    def give_back(self, numbers: list[int]) -> None:
        self.returned = sorted([*self.returned, *numbers], reverse=True)
