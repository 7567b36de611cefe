"""The audit log."""

from collections.abc import Callable
from dataclasses import dataclass

from registry.models import Event, bulk
from registry.text import storable

INTERFACES = ("command", "admin", "api", "worker")


@dataclass(frozen=True)
class Actor:
    name: str
    interface: str
    on_action: Callable[[str], None] | None = None
    """Told each action's subject in the action's transaction, which it can undo by raising."""

    def log(self, action: str, subject: str, detail: str = "", *, reason: str = "") -> None:
        """Log an action. Call it in the action's transaction, so both happen or neither does."""
        event = Event(
            actor=self.name,
            interface=self.interface,
            action=action,
            subject=subject,
            detail=storable(detail),
            reason=storable(reason),
        )
        bulk(Event).insert_rows([event])
        if self.on_action:
            self.on_action(subject)


ARENA = Actor("arena", "worker")
"""Takes the steps that no operator asked for, such as a gate's verdict."""
