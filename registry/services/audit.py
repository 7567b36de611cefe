"""The audit log."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from registry.inputs.text import storable
from registry.models import Event

INTERFACES = ("command", "admin", "api", "worker")


@dataclass(frozen=True)
class Actor:
    name: str
    interface: str
    on_action: Callable[[str], None] | None = None
    """Told each action's subject in the action's transaction, which it can undo by raising."""

    def log(self, action: str, subject: str, detail: str = "", *, reason: str = "") -> None:
        """Log an action. Call it in the action's transaction, so both happen or neither does."""
        self.event(action, subject, detail, reason).save()
        if self.on_action:
            self.on_action(subject)

    def event(self, action: str, subject: str, detail: str = "", reason: str = "") -> Event:
        """Return an unsaved entry for the log."""
        return Event(
            actor=self.name,
            interface=self.interface,
            action=action,
            subject=subject,
            detail=storable(detail),
            reason=storable(reason),
        )


ARENA = Actor("arena", "worker")
"""Takes the steps that no operator asked for, such as a gate's verdict."""


def changes(before: Mapping[str, object], after: Mapping[str, object]) -> str:
    """`name from a to Alpha; cap from not set to 2`. Empty if nothing differs."""
    return "; ".join(
        f"{name.replace('_', ' ')} from {_in_words(before.get(name))} to "
        f"{_in_words(after.get(name))}"
        for name in {**before, **after}
        if _in_words(before.get(name)) != _in_words(after.get(name))
    )


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    return "not set" if value in (None, "") else str(value)
