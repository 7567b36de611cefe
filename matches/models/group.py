from django.db import models

from registry.models import Book


class Group(models.Model):
    """The abstract base of `Batch` and `Stage`: matches played under one set of conditions."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        """The group waits for an earlier batch or stage to end."""
        OPEN = "open"
        FINALIZED = "finalized"
        CANCELLED = "cancelled"

    LIVE = (Status.OPEN, Status.QUEUED)
    """The statuses of a group that has not ended."""

    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN, db_index=True)
    book = models.ForeignKey(Book, models.PROTECT, null=True, blank=True, related_name="+")
    has_openings = models.BooleanField(default=False, help_text="Its matches have their openings.")

    class Meta:
        abstract = True
