"""The models for the audit log, and for notifications and their recipients."""

from typing import Self

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from registry.errors import NotFoundError, Remedy


class Event(models.Model):
    """An entry in the audit log: an operator's action, or the end of a run, gate or batch."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    interface = models.CharField(max_length=20)
    action = models.CharField(max_length=40, db_index=True)
    subject = models.TextField()
    detail = models.TextField(blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ("-id",)
        indexes = (models.Index(fields=["actor"], name="event_actor"),)

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"


class RecipientQuerySet(models.QuerySet["Recipient"]):
    def numbered(self, number: int) -> "Recipient":
        """Return the recipient with the ID `number`, or raise NotFoundError."""
        if recipient := self.filter(pk=number).first():
            return recipient
        raise NotFoundError(
            f"There is no recipient {number}.", Remedy("see those there are", "list_recipients")
        )


class Recipient(models.Model):
    """An address that notifications go to."""

    address = models.TextField(help_text="An apprise URL. It holds secrets and is never shown.")
    name = models.TextField(blank=True)
    error = models.TextField(blank=True, help_text="Why the latest attempt failed, if it did.")
    delivered_at = models.DateTimeField("last delivery", null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = RecipientQuerySet.as_manager()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"Recipient {self.pk}"

    @property
    def masked(self) -> str:
        """The address with all but its scheme hidden, as in `discord://****`.

        Even the host part can be the secret, such as a topic's name or a bot's token.
        """
        return f"{self.address.partition('://')[0]}://****"


class NotificationQuerySet(models.QuerySet["Notification"]):
    def due(self) -> Self:
        """Return the notifications whose time for a delivery attempt has come."""
        return self.filter(due_at__lte=Now())


class Notification(models.Model):
    """A message that waits to be delivered to one recipient.

    It is created in the same transaction as the change that it reports.
    """

    recipient = models.ForeignKey(Recipient, models.CASCADE, related_name="waiting")
    title = models.TextField()
    body = models.TextField()
    page = models.TextField(help_text="The admin page that it is about, as `matches/run/7`.")
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(db_index=True)
    sending = models.BooleanField(default=False, help_text="An attempt has it until `due_at`.")
    queued_at = models.DateTimeField(null=True, help_text="When a task was made for it.")

    objects = NotificationQuerySet.as_manager()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.title
