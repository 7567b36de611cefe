from django.db import models

from registry.models import Book


class Group(models.Model):
    """Matches that are played under one set of conditions: a batch, or a stage of an experiment."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        OPEN = "open"
        FINALIZED = "finalized"
        CANCELLED = "cancelled"

    LIVE = (Status.OPEN, Status.QUEUED)

    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN, db_index=True)
    book = models.ForeignKey(Book, models.PROTECT, null=True, blank=True, related_name="+")
    has_openings = models.BooleanField(default=False, help_text="Its matches have their openings.")

    class Meta:
        abstract = True
