"""The models for opening books, and for orders to generate them."""

from typing import Self

from django.db import models
from django.utils import timezone

from registry import games
from registry.book.request import BookRequest
from registry.errors import NotFoundError
from registry.inputs.text import count


class BookQuerySet(models.QuerySet["Book"]):
    def ready(self) -> Self:
        """Return the books that have been loaded completely."""
        return self.filter(size__isnull=False)


class Book(models.Model):
    """A set of validated openings, identified by its game and the hash of its source file.

    For a book that was cut to some plies or read for a variant, `sha256` covers those settings too,
    and so is not the file's own hash.
    """

    name = models.TextField()
    game = models.CharField(max_length=games.MAX_NAME)
    variant = models.CharField(max_length=20, blank=True)
    sha256 = models.CharField("SHA-256", max_length=64)
    size = models.PositiveIntegerField("openings", null=True, help_text="Empty while it loads.")
    chess960_line = models.PositiveIntegerField(
        null=True, blank=True, help_text="The first line that only Chess960 can play."
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = BookQuerySet.as_manager()

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint(name="book_once", fields=("sha256", "game")),)

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        """The name with the size and a short hash, which distinguish books of the same name."""
        return f"{self.name} ({count(self.size or 0, 'opening')}, {self.sha256[:6]})"

    @property
    def spec(self) -> games.GameSpec:
        return games.spec(self.game)


class BookPage(models.Model):
    """Up to `SIZE` consecutive openings of a book.

    Books are stored in pages so that loading a large one takes many short writes.
    """

    SIZE = 200

    book = models.ForeignKey(Book, models.CASCADE, related_name="pages")
    number = models.PositiveIntegerField()
    openings = models.JSONField()

    class Meta:
        constraints = (models.UniqueConstraint(name="page_once", fields=("book", "number")),)

    def __str__(self) -> str:
        return f"Page {self.number} of book {self.book_id}"


class BookOrderQuerySet(models.QuerySet["BookOrder"]):
    def unfinished(self) -> Self:
        return self.filter(status__in=BookOrder.UNFINISHED)

    def numbered(self, number: int) -> "BookOrder":
        """Return the book order with the ID `number`, or raise NotFoundError."""
        if not (found := self.filter(pk=number).first()):
            raise NotFoundError(f"There is no book order {number}.")
        return found


class BookOrder(models.Model):
    """An order for a worker to generate a book with an engine, and the order's progress."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"
        CANCELLED = "cancelled"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    request = models.JSONField(help_text="The fields of a BookRequest.")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    task = models.BigIntegerField(default=0, help_text="Its number in the workers' task queue.")
    found = models.PositiveIntegerField(default=0, help_text="The openings so far.")
    message = models.TextField(blank=True, help_text="Why it failed, if it did.")
    book = models.ForeignKey(Book, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    objects = BookOrderQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Book order {self.pk}"

    @property
    def asked(self) -> BookRequest:
        """The stored `request` as a `BookRequest`."""
        return BookRequest(**self.request)

    @property
    def is_unfinished(self) -> bool:
        return self.status in self.UNFINISHED
