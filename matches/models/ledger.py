"""The models that are derived from matches: Elo changes, tallies and positions in opening books.

A tally is a stored count of games, which saves scanning all matches. Each tally model names its
primary key's columns in `KEY`, and its counters in `COUNTS`. An ordered pair is two engines with
fixed colours.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, islice, repeat
from typing import Any, TypeVar

from django.db import connection, models
from django.utils import timezone

from registry.models import Book, Engine, Pool

from .batch import Batch, Ledger
from .bulk import MAX_PARAMETERS
from .run import Run

Tally = TypeVar("Tally", bound=models.Model)


class RatingChange(models.Model):
    """One change to an engine's Elo, usually from a finalized batch or a gate.

    The rows are append-only. An engine's rating is its initial rating plus all its changes.
    """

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

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(name="one_change_per_batch", fields=("batch", "engine")),
        )

    def __str__(self) -> str:
        return f"{self.engine_id} {self.delta:+.1f}"


class _JsonArray(models.Aggregate):
    """An aggregate that collects a column's values in a JSON array."""

    function, output_field = "JSON_GROUP_ARRAY", models.JSONField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="JSONB_AGG")


class TallyQuerySet(models.QuerySet[Tally]):
    def add_counts(self, changes: Mapping[tuple[Any, ...], Mapping[str, int]]) -> None:
        """Add `changes` to the tally's counters, and create the rows that are missing.

        `changes` maps a row's `KEY` values to the amount to add to each of its `COUNTS`. This is
        raw SQL because the ORM's upsert can only replace a value, and cannot add to it.
        """
        tally: Any = self.model
        table, columns = tally._meta.db_table, (*tally.KEY, *tally.COUNTS)
        sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in tally.COUNTS)
        marks = f"({', '.join(['%s'] * len(columns))})"
        rows: Iterator[tuple[Any, ...]] = (
            (*key, *map(counts.get, tally.COUNTS, repeat(0)))
            for key, counts in changes.items()
            if any(counts.values())
        )
        while some := list(islice(rows, MAX_PARAMETERS // len(columns))):
            values = ", ".join([marks] * len(some))
            with connection.cursor() as cursor:
                cursor.execute(
                    f"INSERT INTO {table} ({', '.join(columns)}) VALUES {values} "  # noqa: S608
                    f"ON CONFLICT ({', '.join(tally.KEY)}) DO UPDATE SET {sums}",
                    list(chain(*some)),
                )

    def columns(self, *names: str) -> list[list[Any]]:
        """Return one list of values for each field in `names`, all in the same row order.

        Each column is fetched as one JSON array, which is twice as fast when there are many rows.
        """
        arrays = self.aggregate(**{f"all_{name}": _JsonArray(name) for name in names})
        return [array or [] for array in arrays.values()]


class PairTally(models.Model):
    """How many games have been scheduled for one White and one Black engine, in one ledger."""

    KEY = ("ledger", "white_id", "black_id")
    COUNTS = ("scheduled",)

    pk = models.CompositePrimaryKey(*KEY)
    ledger = models.CharField(max_length=10, choices=Ledger)
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    scheduled = models.IntegerField(
        help_text="Matches not void or aborted, unplayed ones included."
    )

    objects = TallyQuerySet.as_manager()

    class Meta:
        indexes = (models.Index(name="tally_by_black", fields=("ledger", "black")),)

    def __str__(self) -> str:
        return f"{self.white_id} against {self.black_id}, {self.ledger}"


class ResultTally(models.Model):
    """The wins and draws between one White and one Black engine, in one ledger and rating list."""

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

    objects = TallyQuerySet.as_manager()

    class Meta:
        indexes = (models.Index(name="results_by_black", fields=("ledger", "black")),)

    def __str__(self) -> str:
        return f"{self.white_id} against {self.black_id}, {self.ledger} {self.rating_list}"


class DayTally(models.Model):
    """The results that the fit uses for one White and one Black engine, on one day.

    Subtracting the latest days from `ResultTally` gives the input for the fit of an earlier date.
    The players are not foreign keys, because deleting an engine would then need two more indexes.
    """

    KEY = ("pool_id", "day", "white", "black", "rating_list")
    COUNTS = ResultTally.COUNTS

    pk = models.CompositePrimaryKey(*KEY)
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    white = models.TextField()
    black = models.TextField()
    rating_list = models.TextField(blank=True)
    white_wins = models.IntegerField()
    draws = models.IntegerField()
    black_wins = models.IntegerField()

    objects = TallyQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.white} against {self.black} on {self.day}, {self.rating_list}"


class ControllerOutput(models.Model):
    """A hash of what a pool's controller reported for games that have no record.

    There is a row for each combination of players, colours, opening and seeds. Such games count as
    repeats while their output is always the same. See `controller_games.fingerprint`.
    """

    fingerprint = models.BigIntegerField(primary_key=True)
    digest = models.BigIntegerField(null=True, help_text="Empty once two outputs have differed.")

    def __str__(self) -> str:
        return f"Output of {self.fingerprint}"


class EngineTally(models.Model):
    """One engine's counts of games, results, forfeits and voids, in one ledger."""

    KEY = ("ledger", "engine_id")
    COUNTS = (
        "scheduled",
        "scheduled_white",
        "wins",
        "draws",
        "losses",
        "whites",
        "forfeits",
        "voids",
    )

    pk = models.CompositePrimaryKey(*KEY)
    ledger = models.CharField(max_length=10, choices=Ledger)
    engine = models.ForeignKey(Engine, models.PROTECT, related_name="tallies")
    scheduled = models.IntegerField(default=0)
    scheduled_white = models.IntegerField(default=0)
    wins = models.IntegerField(default=0)
    draws = models.IntegerField(default=0)
    losses = models.IntegerField(default=0)
    whites = models.IntegerField(default=0)
    """How many of its wins, draws and losses the engine played as White."""
    forfeits = models.IntegerField(default=0)
    voids = models.IntegerField(default=0, help_text="Leaves out those blamed on the opponent.")

    objects = TallyQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.engine_id}, {self.ledger}"

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses


class OpeningCursor(models.Model):
    """The next opening number for one White and one Black engine in one book.

    Without a book, the numbers select the seeds that the pool's controller gets.
    """

    book = models.ForeignKey(
        Book, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    white = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    black = models.ForeignKey(Engine, models.PROTECT, related_name="+", db_index=False)
    next = models.PositiveIntegerField(default=0)
    returned = models.JSONField(default=list, help_text="Numbers below `next` still to be played.")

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
        """Return the next opening number and use it up. The caller saves the cursor.

        Numbers that were given back come first, from the lowest.
        """
        if self.returned:
            return int(self.returned.pop())
        self.next += 1
        return self.next - 1

    def give_back(self, numbers: list[int]) -> None:
        """Make these opening numbers available to `take` again. The caller saves the cursor."""
        self.returned = sorted([*self.returned, *numbers], reverse=True)
