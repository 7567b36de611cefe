"""The events that the arena itself writes to the audit log, such as the end of a run or batch."""

from enum import StrEnum

from django.db import models

from registry.services.audit import ARENA


class EventType(StrEnum):
    """The `action` of an event that the arena logs. The event's subject names a row, as `run 7`."""

    RUN_PAUSED = "run paused"
    RUN_INTERRUPTED = "run interrupted"
    RUN_FAILED = "run failed"
    RUN_FINISHED = "run finished"
    RUN_ABORTED = "run aborted"
    VERDICT = "verdict"
    GATE_ABORTED = "gate aborted"
    WORKER_LOST = "worker lost"
    WORKER_PAUSED = "worker paused"
    BATCH_FINALIZED = "batch finalized"
    BATCH_CANCELLED = "batch cancelled"

    def log(self, row: models.Model | str, detail: str = "", *, reason: str = "") -> None:
        """Write an event of this type about `row`, which is a model or a subject such as `run 7`.

        The actor is always the arena. An event in an operator's name would use up the request's
        idempotency key.
        """
        subject = row if isinstance(row, str) else str(row).lower()
        ARENA.log(self.value, subject, detail, reason=reason)


ROUTINE_EVENTS = (EventType.BATCH_FINALIZED, EventType.BATCH_CANCELLED)
"""The events that every wave causes, which lists of notable events leave out."""
