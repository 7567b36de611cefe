"""Create calls that can be repeated safely."""

import hashlib
import json
from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from rest_framework.request import Request

from arena.models import Reply
from registry.errors import ConflictError, UnavailableError
from registry.text import require_line

KEPT_FOR = timedelta(days=7)
RESERVED_FOR = timedelta(minutes=15)


def once(request: Request, data: object, create: Callable[[], Any], *, slow: bool) -> Any:
    """Create, unless this key has its answer already.

    The answer is stored in the transaction that creates, so there is never one without the other.
    A `slow` creation hashes or copies files, which no transaction may wait for. It reserves its
    key instead, and a repeat that overtakes it is told to come back.
    """
    key = require_line(request.headers["Idempotency-Key"], "The Idempotency-Key", 200)
    digest = hashlib.sha256(json.dumps([request.path, data], sort_keys=True).encode()).hexdigest()
    with nullcontext() if slow else transaction.atomic():
        now = timezone.now()
        Reply.objects.filter(
            Q(at__lt=now - KEPT_FOR) | Q(at__lt=now - RESERVED_FOR, body__isnull=True)
        ).delete()
        reply, new = Reply.objects.get_or_create(
            user_id=request.user.pk or 0, key=key, defaults={"request_digest": digest}
        )
        if reply.request_digest != digest:
            raise ConflictError("This Idempotency-Key was used for another request. Use a new one.")
        if not new and reply.body is None:
            raise UnavailableError("The first request with this key is still at work. Try again.")
        if new:
            reply.body = _undoing(reply, create) if slow else create()
            if reply.body is None:
                # An empty answer created nothing, so a repeat may try again.
                reply.delete()
            else:
                reply.save()
    return reply.body


def _undoing(reservation: Reply, create: Callable[[], Any]) -> Any:
    try:
        return create()
    except Exception:
        reservation.delete()
        raise
