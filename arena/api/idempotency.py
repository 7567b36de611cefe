"""Create calls that can be repeated safely."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from rest_framework.request import Request

from arena.models import Reply
from arena.once import Once, created
from arena.shapes import Shape
from matches.models import Batch
from matches.services.ledger import scheduling
from registry.errors import ConflictError, UnavailableError
from registry.text import require_line


def key_of(request: Request, data: object) -> Once | None:
    if not (key := request.headers.get("Idempotency-Key")):
        return None
    digest = hashlib.sha256(json.dumps([request.path, data], sort_keys=True).encode()).hexdigest()
    return Once(request.user.pk or 0, require_line(key, "The Idempotency-Key", 200), digest)


def answer(once: Once, create: Callable[[], Any], shape: Shape, *, slow: bool) -> Any:
    """The body of the first call with this key.

    A `slow` creation hashes or copies files. It reserves its key, and a repeat that overtakes it
    is told to come back.
    """

    def reserve_and_create() -> Any:
        if slow:
            once.record()
        return create()

    try:
        outcome = once.attempt(reserve_and_create)
    except Exception:
        once.release()
        raise
    if outcome is None:
        # Nothing was left to claim, perhaps because a twin has just taken it.
        outcome = once.earlier()
    if isinstance(outcome, Reply):
        return _repeated(outcome, once, shape)
    if outcome is None:
        return None
    if not once.reply:
        once.record(body=outcome)
    assert once.reply
    return _first_body(once.reply, outcome)


def _repeated(reply: Reply, once: Once, shape: Shape) -> Any:
    if reply.request_digest != once.digest:
        raise ConflictError("This Idempotency-Key was used for another request. Use a new one.")
    if reply.body is not None:
        return reply.body
    if not reply.subject:
        raise UnavailableError("The first request with this key is still at work. Try again.")
    # The first call created, but has not answered yet or never will.
    row = created(reply)
    return _first_body(reply, shape(scheduling.plan_of(row) if isinstance(row, Batch) else row))


def _first_body(reply: Reply, body: Any) -> Any:
    """Keep this answer, unless a twin's was kept first."""
    if reply.body is not None:
        return reply.body
    own = Reply.objects.filter(pk=reply.pk)
    return body if own.filter(body__isnull=True).update(body=body) else own.get().body
