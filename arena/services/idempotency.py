"""Makes a request create its object only once, however often the request arrives."""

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
"""How long a key and its outcome are remembered."""
RESERVED_FOR = timedelta(minutes=15)
"""How long a key stays reserved for a request that has not recorded an outcome."""
_UNANSWERED = Q(subject="", body__isnull=True)

T = TypeVar("T")


@dataclass
class IdempotencyKey:
    """The idempotency key of one request, which is unique for each user.

    The transaction that creates the object calls `record`. So no object is created without its key,
    and of two racing requests the second is rolled back. No other work needs a lock.
    """

    user_id: int
    key: str
    digest: str = ""
    """A hash of the request, to detect the key's reuse for a different request."""
    reply: Reply | None = None
    """The row that this request has stored, or None until `record` is called."""

    def earlier(self) -> Reply | None:
        """Return the reply that another request stored under this key, or None.

        Expired replies and reservations of all users are deleted first.
        """
        now = timezone.now()
        stale = Reply.objects.filter(
            Q(at__lt=now - KEPT_FOR) | (Q(at__lt=now - RESERVED_FOR) & _UNANSWERED)
        )
        if stale.exists():
            stale.delete()
        found = Reply.objects.filter(user=self.user_id, key=self.key)
        return (found.exclude(pk=self.reply.pk) if self.reply else found).first()

    def record(self, subject: str = "", body: Any = None) -> None:
        """Store the key with the `subject` that was created, such as `run 7`, or a response `body`.

        With no arguments, reserve the key for work that must not run twice at the same time. Raise
        ConflictError if another request has stored the key.
        """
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
        """Call `create` and return its result, unless another request with this key came first.

        In that case, return the other request's `Reply`, which is only a reservation if that
        request is still at work. This method does not store the key, so `create` must call
        `record`.
        """
        if first := self.earlier():
            return first
        try:
            return create()
        except ArenaError:
            # The error may be due to the very object that a concurrent retry has just created.
            if first := self.earlier():
                return first
            raise

    def release(self) -> None:
        """Delete this request's reservation of the key, unless it has recorded an outcome."""
        if self.reply:
            Reply.objects.filter(_UNANSWERED, pk=self.reply.pk).delete()


def created(reply: Reply) -> models.Model:
    """Return the object that the request of `reply` created.

    Raise ConflictError if that object has been removed since.
    """
    if row := row_named(reply.subject):
        return row
    raise ConflictError(f"This request made {reply.subject} before, which was removed since.")
