"""What follows from the matches: rating changes, and the counts that spare scanning history."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from django.db import models
from django.utils import timezone

from registry.models import Book, Engine, sql
from registry.models.sql import BulkQuerySet

from .batch import Batch, Ledger
from .run import Run


class RatingChange(models.Model):
    """Append-only: an engine's rating is its initial rating plus its changes."""

    engine = models.ForeignKey(Engine, models.PROTECT, related_name="rating_changes")
    batch = models.ForeignKey(
        Batch,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="rating_changes",
        help_text="Empty for a gate, and for what an imported rating's games do not explain.",
    )
    gate = models.OneToOneField(Run, models.PROTECT, null=True, blank=True, related_name="+")
    delta = models.FloatField()
    rating_after = models.FloatField()
    at = models.DateTimeField(default=timezone.now)

    objects = BulkQuerySet.as_manager()

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(name="one_change_per_batch", fields=("batch", "engine")),
        )

    def __str__(self) -> str:
        return f"{self.engine_id} {self.delta:+.1f}"


class PairTallyQuerySet(BulkQuerySet["PairTally"]):
    def meetings(
        self, ledgers: Sequence[str], side: str, ids: Iterable[str]
    ) -> list[tuple[Any, ...]]:
        """White, Black and their games in one of the ledgers, where these engines have a side."""
        where = f"ledger IN ({sql.marks(len(ledgers))}) AND {side}_id IN ({{}})"
        statement = f"SELECT white_id, black_id, booked FROM matches_pairtally WHERE {where}"
        return sql.fetch_for_all(statement, ids, *ledgers)


class EngineTallyQuerySet(BulkQuerySet["EngineTally"]):
    def players(
        self, pool_id: int, ledgers: Sequence[str], *, rated: bool
    ) -> list[tuple[Any, ...]]:
        """Each eligible engine's ID, rating, games, games as White, and cap."""
        statement = f"""
            SELECT e.id, e.rating, COALESCE(SUM(t.booked), 0), COALESCE(SUM(t.booked_white), 0),
                e.max_parallel
            FROM registry_engine AS e LEFT JOIN matches_enginetally AS t
                ON t.engine_id = e.id AND t.ledger IN ({sql.marks(len(ledgers))})
            WHERE e.pool_id = %s AND e.enabled {"AND NOT e.training" if rated else ""}
            GROUP BY e.id"""
        return sql.fetch(statement, [*ledgers, pool_id])


class OpeningCursorQuerySet(BulkQuerySet["OpeningCursor"]):
    def of_pairs(self, book_id: int | None, pairs: Collection[tuple[str, str]]) -> list[Any]:
        """Those that exist, and maybe others of the same engines."""
        book = "book_id IS NULL" if book_id is None else f"book_id = {book_id:d}"
        found, remaining = [], iter(sorted(pairs))
        while some := list(islice(remaining, 50)):
            whites, blacks = {white for white, _ in some}, {black for _, black in some}
            sides = (
                f"white_id IN ({sql.marks(len(whites))}) AND black_id IN ({sql.marks(len(blacks))})"
            )
            found += sql.select(OpeningCursor, f"{book} AND {sides}", *whites, *blacks)
        return found


class PairTally(models.Model):
    """How often one ordered pair has been matched in one ledger."""

    KEY = ("ledger", "white_id", "black_id")
    COUNTS = ("booked",)

    pk = models.CompositePrimaryKey(*KEY)
    ledger = models.CharField(max_length=10, choices=Ledger)
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    booked = models.IntegerField(help_text="Matches not void or aborted, unplayed ones included.")

    objects = PairTallyQuerySet.as_manager()

    class Meta:
        indexes = (models.Index(name="tally_by_black", fields=("ledger", "black")),)

    def __str__(self) -> str:
        return f"{self.white_id} against {self.black_id}, {self.ledger}"


class ResultTally(models.Model):
    """One ordered pair's results in one ledger and one rating list."""

    KEY = ("ledger", "white_id", "black_id", "rating_list")
    COUNTS = ("white_wins", "draws", "black_wins")

    pk = models.CompositePrimaryKey(*KEY)
    ledger = models.CharField(max_length=10, choices=Ledger)
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    rating_list = models.TextField(blank=True)
    white_wins = models.IntegerField()
    draws = models.IntegerField()
    black_wins = models.IntegerField()

    objects = BulkQuerySet.as_manager()

    class Meta:
        indexes = (models.Index(name="results_by_black", fields=("ledger", "black")),)

    def __str__(self) -> str:
        return f"{self.white_id} against {self.black_id}, {self.ledger} {self.rating_list}"


class ControllerOutput(models.Model):
    """What a controller has said, without a record, of the same players, colours and opening."""

    fingerprint = models.BigIntegerField(primary_key=True)
    digest = models.BigIntegerField(null=True, help_text="Empty once two outputs have differed.")

    def __str__(self) -> str:
        return f"Output of {self.fingerprint}"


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

    objects = EngineTallyQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.engine_id}, {self.ledger}"

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses


class OpeningCursor(models.Model):
    """How far one ordered pair has gone through one book, or through a controller's seeds."""

    book = models.ForeignKey(
        Book, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    next = models.PositiveIntegerField(default=0)
    returned = models.JSONField(default=list, help_text="Numbers below `next` still to be played.")

    objects = OpeningCursorQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(name="one_cursor", fields=("book", "white", "black")),
            models.UniqueConstraint(
                name="one_cursor_without_book",
                fields=("white", "black"),
                condition=models.Q(book=None),
            ),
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
