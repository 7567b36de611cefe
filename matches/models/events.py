"""The endings that the arena writes to the audit log, beside what operators do."""

from enum import StrEnum

from django.db import models

from registry.services.audit import ARENA


class EventType(StrEnum):
    """An event's `action`. Its subject names the row: `run 7`."""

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
        """Never in an operator's name: that would take the request's idempotency key."""
        subject = row if isinstance(row, str) else str(row).lower()
        ARENA.log(self.value, subject, detail, reason=reason)


ROUTINE_EVENTS = (EventType.BATCH_FINALIZED, EventType.BATCH_CANCELLED)
"""Every wave has one, so they are no news."""
