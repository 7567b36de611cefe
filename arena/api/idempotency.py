"""Create calls that can be repeated safely."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from rest_framework.request import Request

from arena.models import Reply
from registry.errors import ConflictError
from registry.text import require_line

KEPT_FOR = timedelta(days=7)


def once(request: Request, data: object, create: Callable[[], Any], *, slow: bool) -> Any:
    """Create, unless this key has its answer already.

    The answer is stored in the transaction that creates, so there is never one without the other.
    A `slow` creation hashes or copies files, which no transaction may wait for. It makes a row
    with a name of the caller's choosing, so a repeat that overtakes it cannot make a second one.
    """
    key = require_line(request.headers["Idempotency-Key"], "The Idempotency-Key", 200)
    digest = hashlib.sha256(json.dumps([request.path, data], sort_keys=True).encode()).hexdigest()
    mine = {"user_id": request.user.pk, "key": key}
    known = Reply.objects.filter(**mine).exists()
    body = create() if slow and not known else None
    with transaction.atomic():
        reply, new = Reply.objects.get_or_create(**mine, defaults={"request_digest": digest})
        if reply.request_digest != digest:
            raise ConflictError("This Idempotency-Key was used for another request. Use a new one.")
        if new:
            reply.body = body if slow else create()
            reply.save()
            Reply.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
        if reply.body is None:
            # An empty answer created nothing, so a repeat may try again.
            reply.delete()
    return reply.body
