"""The site's own models: idempotent replies, dismissed alerts, probe results and a test proxy."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from matches.models import Run
from registry.models import Engine


class Reply(models.Model):
    """The outcome of a form or an API call with an idempotency key, stored to answer its retries.

    A row without a `subject` or a `body` reserves the key for a request that is still at work.
    """

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.CharField(max_length=200)
    request_digest = models.CharField(max_length=64)
    subject = models.TextField(blank=True, help_text="What it made, as the audit log names it.")
    body = models.JSONField(null=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint(name="reply_once", fields=("user", "key")),)

    def __str__(self) -> str:
        return self.key


class Dismissal(models.Model):
    """A record that somebody dismissed the dashboard's alert about a run, a worker or an engine.

    `kind` and `key` identify that object. A problem that occurs after `at` raises the alert again.
    """

    kind = models.CharField(max_length=20, help_text="The name of the row's model.")
    key = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(name="dismissal_once", fields=("kind", "key")),)

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class Probe(models.Model):
    """The result of an engine's latest probe from the admin or the API."""

    engine = models.OneToOneField(Engine, models.CASCADE, primary_key=True, related_name="+")
    host = models.TextField()
    name = models.TextField(blank=True, help_text="As the engine gives it.")
    options = models.JSONField(default=list, blank=True, help_text="[name, what it takes] pairs.")
    problem = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Probe of {self.pk}"


class Test(Run):
    """A proxy for the runs that are experiments, which gives them their own admin pages."""

    class Meta:
        proxy = True
