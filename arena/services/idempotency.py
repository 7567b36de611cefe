"""Makes a creation happen once, however often its request arrives."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from django.db import models
from django.db.models import Q
from django.utils import timezone

from arena.models import Reply
from arena.services.subjects import row_named
from registry.errors import ArenaError, ConflictError

KEPT_FOR = timedelta(days=7)
RESERVED_FOR = timedelta(minutes=15)
_UNANSWERED = Q(subject="", body__isnull=True)

T = TypeVar("T")


@dataclass
class IdempotencyKey:
    """One request's key.

    The transaction that creates calls `record`, so there is never a creation without its key, and
    of two requests that race the second is rolled back. All other work needs no lock.
    """

    user_id: int
    key: str
    digest: str = ""
    reply: Reply | None = None
    """This request's own row."""

    def earlier(self) -> Reply | None:
        """What another request with this key left."""
        now = timezone.now()
        stale = Reply.objects.filter(
            Q(at__lt=now - KEPT_FOR) | (Q(at__lt=now - RESERVED_FOR) & _UNANSWERED)
        )
        if stale.exists():
            stale.delete()
        found = Reply.objects.filter(user=self.user_id, key=self.key)
        return (found.exclude(pk=self.reply.pk) if self.reply else found).first()

    def record(self, subject: str = "", body: Any = None) -> None:
        """With no arguments it reserves the key for work that must not run twice at a time."""
        values = {"request_digest": self.digest, "subject": subject, "body": body}
        if self.reply and Reply.objects.filter(pk=self.reply.pk).update(**values):
            return
        reply, new = Reply.objects.get_or_create(
            user_id=self.user_id, key=self.key, defaults=values
        )
        if not new:
            raise ConflictError("The same request has just been carried out.")
        self.reply = reply

    def attempt(self, create: Callable[[], T]) -> T | Reply:
        """What `create` returns, or the row of a request with this key that was first."""
        if first := self.earlier():
            return first
        try:
            return create()
        except ArenaError:
            # What stands in the way may be the very thing that a twin has just made.
            if first := self.earlier():
                return first
            raise

    def release(self) -> None:
        """Give up a reservation that led to nothing."""
        if self.reply:
            Reply.objects.filter(_UNANSWERED, pk=self.reply.pk).delete()


def created(reply: Reply) -> models.Model:
    """The row that a request made."""
    if row := row_named(reply.subject):
        return row
    raise ConflictError(f"This request made {reply.subject} before, which was removed since.")
