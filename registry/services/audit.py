"""The audit log."""

from dataclasses import dataclass

from registry.models import Event
from registry.text import storable

DOORS = ("command", "admin", "api", "worker")


@dataclass(frozen=True)
class Actor:
    name: str
    door: str

    def did(self, action: str, subject: str, detail: str = "", *, reason: str = "") -> None:
        """Log an action. Call it in the action's transaction, so both happen or neither does."""
        Event.objects.create(
            actor=self.name,
            door=self.door,
            action=action,
            subject=subject,
            detail=storable(detail),
            reason=storable(reason),
        )


ARENA = Actor("arena", "worker")
"""Takes the steps that no operator asked for, such as a gate's verdict."""
