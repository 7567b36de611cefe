"""What the site itself keeps."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class Reply(models.Model):
    """What came of a form or of an API call with an Idempotency-Key, kept for its repeats."""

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
