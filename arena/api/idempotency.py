"""Handles the Idempotency-Key header, which makes it safe to retry a request that creates."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from arena.models import Reply
from arena.services.idempotency import IdempotencyKey, created
from matches.models import Batch
from matches.services.runs import scheduling
from registry.errors import ConflictError, UnavailableError
from registry.inputs.text import require_line

_ABOUT = "Any text of your choosing. A repeat with the same key gets the first answer."
KEY = OpenApiParameter("Idempotency-Key", str, "header", description=_ABOUT)
"""The header's description in the OpenAPI schema."""
Output = type[Serializer[Any]]


def key_of(request: Request, data: object) -> IdempotencyKey | None:
    """Return the request's idempotency key, or None if it has no such header.

    The key includes a hash of the path and of `data`, to detect its reuse for another request.
    """
    if not (key := request.headers.get(KEY.name)):
        return None
    digest = hashlib.sha256(json.dumps([request.path, data], sort_keys=True).encode()).hexdigest()
    return IdempotencyKey(
        request.user.pk or 0, require_line(key, "The Idempotency-Key", 200), digest
    )


def answer(
    key: IdempotencyKey | None, create: Callable[[], Any], output: Output, *, slow: bool = False
) -> Any:
    """Call `create` at most once for `key`, and return its result serialized by `output`.

    A retry gets the first request's response body. Return None if `create` made nothing. Without a
    `key`, always call `create`. Raise ConflictError if `key` was used for a different request.

    Set `slow` if `create` hashes or copies files. The key is then reserved first, and a retry that
    arrives meanwhile gets UnavailableError.
    """

    def reserve_and_create() -> Any:
        if key and slow:
            key.record()
        made = create()
        return None if made is None else output(made).data

    if key is None:
        return reserve_and_create()
    try:
        outcome = key.attempt(reserve_and_create)
    except Exception:
        key.release()
        raise
    if outcome is None:
        # Nothing was left to claim, perhaps because a concurrent request with the same key took it.
        outcome = key.earlier()
    if isinstance(outcome, Reply):
        return _repeated(outcome, key, output)
    if outcome is None:
        return None
    # A call that returned an existing object created nothing, so its key is not recorded yet.
    if not key.reply and (first := key.attempt(lambda: key.record(body=outcome))):
        return _repeated(first, key, output)
    assert key.reply
    return _first_body(key.reply, outcome)


def _repeated(reply: Reply, key: IdempotencyKey, output: Output) -> Any:
    """Return the response body for a retry of the request that left `reply`.

    Raise ConflictError if `key` was used for a different request, and UnavailableError if the first
    request has not created anything yet.
    """
    if reply.request_digest != key.digest:
        raise ConflictError("This Idempotency-Key was used for another request. Use a new one.")
    if reply.body is not None:
        return reply.body
    if not reply.subject:
        raise UnavailableError("The first request with this key is still at work. Try again.")
    # The first request created its object, but has not stored its response yet or never will.
    row = created(reply)
    made = scheduling.plan_of(row) if isinstance(row, Batch) else row
    return _first_body(reply, output(made).data)


def _first_body(reply: Reply, body: Any) -> Any:
    """Store `body` in `reply` unless a body is stored already, and return the stored one."""
    if reply.body is not None:
        return reply.body
    own = Reply.objects.filter(pk=reply.pk)
    return body if own.filter(body__isnull=True).update(body=body) else own.get().body
